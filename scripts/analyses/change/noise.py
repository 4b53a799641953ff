"""The change that a measure shows when nothing has changed. ``benchmarks/noise.py`` measures it."""

from functools import cache
from pathlib import Path
from statistics import median_high

from ...core.levels import LEVELS
from ...io.read.from_json import read_json
from .visit import AT_A_LEVEL

NOISE_FILE = Path(__file__).with_name("noise.json")


def is_relative(measure: str) -> bool:
    """Whether its noise grows with the muscle, and so is kept in per cent."""
    return measure.endswith(("_ml", "_mm2"))


def noise_of(kind: str, measure: str, value: float, *, alike: bool) -> float | None:
    """The difference, in the measure's unit, within which 95% of pairs of scans of an unchanged muscle lie.

    A level that has no figure of its own gets the median of the muscle's other levels.
    """
    limits = _limits()["alike" if alike else "unlike"].get(kind, {})
    limit = limits.get(measure.removeprefix("shared_"))
    if limit is None and (quantity := next((name for name in AT_A_LEVEL if measure.endswith(f"_{name}")), None)):
        at_levels = [limits[name] for level in LEVELS if (name := f"{level.name}_{quantity}") in limits]
        limit = median_high(at_levels) if at_levels else None
    return limit * value / 100 if limit is not None and is_relative(measure) else limit


@cache
def _limits() -> dict[str, dict[str, dict[str, float]]]:
    return read_json(NOISE_FILE)
