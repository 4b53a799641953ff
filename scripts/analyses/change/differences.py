"""Each measure before and after, set against its noise and against what the mandible's movement can do."""

import math
from dataclasses import dataclass

from ...core.structures import Muscle
from .jaw import MIN_SHIFT_MM, Pull
from .noise import noise_of
from .visit import Figures

MUSCLE, JAW, EITHER = "muscle", "jaw", "muscle or jaw"
_TITLES = {"thickness": "Greatest thickness of the whole muscle"}
_UNITS = {"mm2": "mm²", "deg": "°", "hu": "HU", "percent": "%"}


@dataclass(frozen=True)
class Difference:
    muscle: str
    measure: str
    before: float
    after: float
    change: float
    change_percent: float | None
    noise: float | None
    beyond_noise: str | None
    explained_by: str | None
    """For a change beyond the noise: ``muscle``, ``jaw``, or ``muscle or jaw`` where they cannot be told apart."""

    @property
    def title(self) -> str:
        name, _, unit = self.measure.rpartition("_")
        return f"{_TITLES.get(name) or name.replace('_', ' ').capitalize()}, {_UNITS.get(unit, unit)}"


def is_size(measure: str) -> bool:
    return measure.endswith(("_ml", "_mm", "_mm2"))


def differences_of(
    muscle: Muscle, before: Figures, after: Figures, pull: Pull | None, *, alike: bool
) -> dict[str, Difference]:
    """For each measure that both visits have. ``pull`` is None if the ramus could not be followed."""
    changes = {measure: after[measure] - value for measure, value in before.items() if measure in after}
    noises = {measure: noise_of(muscle.kind, measure, before[measure], alike=alike) for measure in changes}
    excesses = {measure: abs(changes[measure]) - noise for measure, noise in noises.items() if noise is not None}
    kept_volume = excesses.get("volume_ml", math.inf) <= 0
    differences = {}
    for measure, change in changes.items():
        value, excess = before[measure], excesses.get(measure)
        differences[measure] = Difference(
            muscle=muscle.name,
            measure=measure,
            before=value,
            after=after[measure],
            change=change,
            change_percent=100 * change / value if is_size(measure) and value else None,
            noise=noises[measure],
            beyond_noise=None if excess is None else "yes" if excess > 0 else "no",
            explained_by=_cause(measure, value, excess, pull, kept_volume) if excess and excess > 0 else None,
        )
    return differences


def _cause(measure: str, value: float, excess: float, pull: Pull | None, kept_volume: bool) -> str:
    """A muscle that the jaw stretches or turns keeps its volume and its density, and changes its shape."""
    follows_jaw = measure != "volume_ml" and (is_size(measure) or measure.endswith("_deg"))
    if not follows_jaw or (pull and pull.shift_mm < MIN_SHIFT_MM):
        return MUSCLE
    if pull is None:
        return EITHER
    if not is_size(measure):
        return JAW if excess <= math.degrees(pull.strain) else EITHER
    return JAW if kept_volume and excess <= pull.strain * value else EITHER
