"""The Dice that a model's outline is expected to have, from signs of error that cost little to see."""

from dataclasses import astuple, dataclass

import numpy as np

from ...core.structures import Muscle

_FAINTEST_EDGE_HU = 10.0
_USUAL_SIZE_FACTOR = 1.5
_LARGEST_LOG_RATIO = 1.5


@dataclass(frozen=True)
class Look:
    """One outline. Volume and place are in the head's own frame, and so are those of a skull of average size."""

    expected_dice: float
    """By the network's own probabilities, which are softer where its mirrored passes disagree."""
    whole: bool
    volume_ml: float
    sprawl: float
    """Its surface area over its volume to the power of two thirds."""
    place_mm: np.ndarray
    edge_hu: float


@dataclass(frozen=True)
class Signs:
    """Each grows with the error. A comparison that cannot be made is 0."""

    constant: float
    log_expected_error: float
    cut: float
    smaller_than_twin: float
    larger_than_twin: float
    odd_size: float
    sprawls_more_than_twin: float
    off_its_twins_place: float
    fainter_edge_than_twin: float


WEIGHTS = Signs(0, 1, 0, 0, 0, 0, 0, 0, 0)
"""From the signs to the logarithm of 1 - Dice, as ``benchmarks/certainty.py`` fits them."""


def signs_of(muscle: Muscle, own: Look, twin: Look) -> Signs:
    """``twin`` is ``own`` if the other side has no outline."""
    alike = twin if own.whole and twin.whole else own
    usual_ml = np.sqrt(np.prod(muscle.plausible_ml))
    size = max(own.volume_ml / usual_ml, usual_ml / own.volume_ml) if own.whole else 1
    return Signs(
        constant=1.0,
        log_expected_error=float(np.log(max(1 - own.expected_dice, 1e-3))),
        cut=float(not own.whole),
        smaller_than_twin=_excess(alike.volume_ml, own.volume_ml),
        larger_than_twin=_excess(own.volume_ml, alike.volume_ml),
        odd_size=_excess(size, _USUAL_SIZE_FACTOR),
        sprawls_more_than_twin=_excess(own.sprawl, alike.sprawl),
        off_its_twins_place=float(np.log1p(np.linalg.norm(np.abs(own.place_mm) - np.abs(alike.place_mm)) / 10)),
        fainter_edge_than_twin=_excess(*(max(look.edge_hu, _FAINTEST_EDGE_HU) for look in (twin, own))),
    )


def certainty_of(signs: Signs, weights: Signs = WEIGHTS) -> float:
    return max(1 - float(np.exp(np.dot(astuple(signs), astuple(weights)))), 0.0)


def _excess(value: float, other: float) -> float:
    return float(np.clip(np.log(value / other), 0, _LARGEST_LOG_RATIO))
