"""The Dice that a model's outline is expected to have, from signs of error that cost little to see."""

from dataclasses import astuple, dataclass

import numpy as np

_FAINTEST_EDGE_HU = 10.0
_LARGEST_LOG_RATIO = 1.5


@dataclass(frozen=True)
class Look:
    """One outline."""

    expected_dice: float
    """By the network's own probabilities, which are softer where its mirrored passes disagree."""
    whole: bool
    volume_ml: float
    edge_hu: float


@dataclass(frozen=True)
class Signs:
    """Each grows with the error. A comparison that cannot be made is 0."""

    constant: float
    log_expected_error: float
    unlike_twins_volume: float
    fainter_edge_than_twin: float


WEIGHTS = Signs(constant=1.66, log_expected_error=1.37, unlike_twins_volume=0.26, fainter_edge_than_twin=0.38)
"""From the signs to the logarithm of 1 - Dice, as ``benchmarks/certainty.py`` fits them."""


def signs_of(own: Look, twin: Look) -> Signs:
    """``twin`` is ``own`` if the other side has no outline."""
    volumes_ml = sorted([own.volume_ml, twin.volume_ml], reverse=True)
    return Signs(
        constant=1.0,
        log_expected_error=float(np.log(max(1 - own.expected_dice, 1e-3))),
        unlike_twins_volume=_excess(*volumes_ml) if own.whole and twin.whole else 0.0,
        fainter_edge_than_twin=_excess(*(max(look.edge_hu, _FAINTEST_EDGE_HU) for look in (twin, own))),
    )


def certainty_of(signs: Signs) -> float:
    return max(1 - float(np.exp(np.dot(astuple(signs), astuple(WEIGHTS)))), 0.0)


def _excess(value: float, other: float) -> float:
    return float(np.clip(np.log(value / other), 0, _LARGEST_LOG_RATIO))
