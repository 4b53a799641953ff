"""The doses that a muscle's voxels get."""

from dataclasses import dataclass

import numpy as np

from ...core.errors import InputError
from ...core.label_map import LabelMap
from ...core.scan import frames_differ
from ...core.structures import Muscle
from .dose_grid import Dose

BIN_GY = 0.1
MIN_COVERED_PERCENT = 99
COMPARED_LEVELS = (98, 95, 50, 2)


@dataclass(frozen=True, eq=False)
class Histogram:
    volume_cm3: float
    sorted_gy: np.ndarray
    """The dose at the centre of each voxel that the dose grid covers, rising."""

    def percent_at_least(self, doses_gy: np.ndarray | float) -> np.ndarray:
        return 100 * (1 - np.searchsorted(self.sorted_gy, doses_gy) / len(self.sorted_gy))

    def least_of_hottest(self, percent: float) -> float:
        return float(np.percentile(self.sorted_gy, 100 - percent))


@dataclass(frozen=True, eq=False)
class MuscleDose:
    volume_cm3: float
    covered_percent: float
    histogram: Histogram | None
    """None if the muscle is withheld, or the dose of too much of it is unknown."""


def muscle_doses(labels: LabelMap, dose: Dose, withheld: frozenset[Muscle] = frozenset()) -> dict[Muscle, MuscleDose]:
    """The dose of each muscle. Those in ``withheld``, such as cut ones, get no figures."""
    if frames_differ(labels.frame_of_reference, dose.frame_of_reference):
        raise InputError("the dose is in another frame of reference than the contours")
    doses = {}
    for muscle, volume_cm3 in labels.volumes_ml.items():
        inside, grid = labels.part(muscle)
        gy = dose.at(grid.to_patient(np.argwhere(inside)))
        known_gy = np.sort(gy[np.isfinite(gy)])
        covered_percent = 1000 * len(known_gy) // len(gy) / 10
        usable = covered_percent >= MIN_COVERED_PERCENT and muscle not in withheld
        doses[muscle] = MuscleDose(volume_cm3, covered_percent, Histogram(volume_cm3, known_gy) if usable else None)
    if doses and not any(each.covered_percent for each in doses.values()):
        raise InputError("the dose grid covers none of the muscles")
    return doses


def relative_differences(reference: MuscleDose, other: MuscleDose | None) -> dict[str, float | None]:
    """|reference - other| / reference in per cent, for D98, D95, D50 and D2."""
    differences: dict[str, float | None] = {}
    for level in COMPARED_LEVELS:
        ours, theirs = (
            each.histogram.least_of_hottest(level) if each and each.histogram else None for each in (reference, other)
        )
        differences[f"d{level}_percent"] = 100 * abs(ours - theirs) / ours if ours and theirs is not None else None
    return differences
