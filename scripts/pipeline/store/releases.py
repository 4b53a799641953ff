"""Which recorded methods are the shipped model, of this release or an earlier one."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from ...core.files import SHIPPED_WEIGHTS, sha256

_EARLIER = ("e7d01911a8fdddb42453b1aa4692845c3bcec1849652a713d739e95dac4924ca",)
"""The hashes of the weights that earlier releases shipped."""


@cache
def _shipped_sha256() -> str:
    return sha256(SHIPPED_WEIGHTS)


def is_shipped(method: Mapping[str, Any] | None) -> bool:
    """Whether it ran the weights that are shipped now, whose limits the report then states."""
    return method is not None and method.get("weights_sha256") == _shipped_sha256()


def satisfies(recorded: Mapping[str, Any], asked: Mapping[str, Any]) -> bool:
    """Whether a stored result answers a run. An upgrade does not outdate the results of the shipped model."""
    if recorded.get("weights_sha256") in _EARLIER and is_shipped(asked):
        return {**recorded, "weights_sha256": asked["weights_sha256"]} == asked
    return recorded == asked
