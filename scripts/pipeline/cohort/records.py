"""Reading what a case's record says of its method and its muscles, whichever release wrote it."""

from dataclasses import replace
from functools import cache
from typing import Any

from ...core.files import SHIPPED_WEIGHTS, sha256
from ...core.segmentation import Checks, Segmentation, Verdict
from ...core.structures import MUSCLES, Muscle

_SHIPPED_IN_FORMAT_1 = "e7d01911a8fdddb42453b1aa4692845c3bcec1849652a713d739e95dac4924ca"
"""The hash that records of 0.2.0 give for the weights that are still shipped, now in format 2."""


@cache
def _shipped_sha256() -> str:
    return sha256(SHIPPED_WEIGHTS)


def is_shipped(method: dict[str, object]) -> bool:
    """Whether a method's settings are those of the shipped weights, whose limits the report then states."""
    return method.get("weights_sha256") in (_SHIPPED_IN_FORMAT_1, _shipped_sha256())


def same_method(recorded: dict[str, object] | None, method: dict[str, object]) -> bool:
    if recorded and is_shipped(recorded) and is_shipped(method):
        return {**recorded, "weights_sha256": method["weights_sha256"]} == method
    return recorded == method


def verdicts_of(record: dict[str, Any]) -> dict[Muscle, Verdict]:
    """The verdicts in a case's record. 0.2.0 judged a case as a whole, so its muscles share that outcome."""
    checks = record["checks"]
    if "verdicts" in checks:
        return {
            muscle: Verdict(**checks["verdicts"][muscle.name])
            for muscle in MUSCLES
            if muscle.name in checks["verdicts"]
        }
    outlined = record.get("certainty") or {row["muscle"] for row in record["measurements"] if row["visible_volume_ml"]}
    looked_for = {*outlined, *(row["muscle"] for row in record["measurements"])}
    verdicts = {}
    for muscle in (each for each in MUSCLES if each.name in looked_for):
        if checks["failures"] and not record.get("given_masks"):  # It measured a given mask in any case.
            verdicts[muscle] = Verdict("doubtful", "the case failed its checks")
        elif muscle.name in checks["cut"]:
            verdicts[muscle] = Verdict("cut", "cut by the field of view", "cut")
        else:
            verdicts[muscle] = (
                Verdict("measured")
                if muscle.name in outlined
                else Verdict("absent", "outside the field of view", "outside")
            )
    return verdicts


def as_recorded(result: Segmentation, record: dict[str, Any]) -> Segmentation:
    """The result of a model's stored mask, with what the record knows and the file does not."""
    verdicts = verdicts_of(record)
    certainty = {muscle: record["certainty"][muscle.name] for muscle in verdicts if muscle.name in record["certainty"]}
    return replace(result, checks=Checks(verdicts, result.checks.remarks), certainty=certainty, automatic=True)
