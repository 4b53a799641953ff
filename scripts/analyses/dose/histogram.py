"""Dose-volume histograms, and the figures read from them."""

from dataclasses import dataclass

import numpy as np

from ...core.errors import InputError
from ...core.label_map import LabelMap
from ...core.scan import frames_differ
from ...core.structures import Muscle
from .dose_grid import Dose

BIN_GY = 0.1
COMPARED_LEVELS = (98, 95, 50, 2)
_V68_MARK = "V68 < 10 cm³"


@dataclass(frozen=True)
class DoseFigures:
    """Dn is the least dose of the hottest n% of the muscle; Vn is the volume that gets n Gy or more."""

    muscle: str
    volume_cm3: float
    covered_percent: float
    mean_gy: float | None = None
    max_gy: float | None = None
    d98_gy: float | None = None
    d95_gy: float | None = None
    d50_gy: float | None = None
    d2_gy: float | None = None
    v20_cm3: float | None = None
    v40_cm3: float | None = None
    v60_cm3: float | None = None
    v68_cm3: float | None = None
    published_mark: str | None = None


@dataclass(frozen=True, eq=False)
class MuscleDose:
    figures: DoseFigures
    sorted_gy: np.ndarray | None
    """The dose at each voxel's centre, rising; None if the dose of a part of the muscle is unknown."""

    def percent_at_least(self, doses_gy: np.ndarray) -> np.ndarray:
        assert self.sorted_gy is not None
        return 100 * (1 - np.searchsorted(self.sorted_gy, doses_gy) / len(self.sorted_gy))


def muscle_doses(labels: LabelMap, dose: Dose, withheld: frozenset[Muscle] = frozenset()) -> dict[Muscle, MuscleDose]:
    """The dose of each muscle. Those in ``withheld``, such as cut ones, get no figures."""
    if frames_differ(labels.frame_of_reference, dose.frame_of_reference):
        raise InputError("the dose is in another frame of reference than the contours")
    doses = {}
    for muscle, volume_cm3 in labels.volumes_ml.items():
        inside, grid = labels.part(muscle)
        gy = np.sort(dose.at(grid.to_patient(np.argwhere(inside))))
        covered = float(np.isfinite(gy).mean())
        known = covered == 1 and muscle not in withheld
        figures = {"mean_gy": gy.mean(), "max_gy": gy[-1]}
        figures |= {f"d{level}_gy": np.percentile(gy, 100 - level) for level in COMPARED_LEVELS}
        figures |= {f"v{level}_cm3": (gy >= level).mean() * volume_cm3 for level in (20, 40, 60, 68)}
        row = DoseFigures(
            muscle.name,
            volume_cm3,
            np.floor(1000 * covered).item() / 10,
            **{name: float(value) for name, value in figures.items() if known},
            published_mark=_V68_MARK if muscle.kind == "medial_pterygoid" else None,
        )
        doses[muscle] = MuscleDose(row, gy if known else None)
    if doses and not any(each.figures.covered_percent for each in doses.values()):
        raise InputError("the dose grid covers none of the muscles")
    return doses


def relative_differences(reference: DoseFigures, other: DoseFigures | None) -> dict[str, float | None]:
    """|reference - other| / reference in per cent, for D98, D95, D50 and D2."""
    differences: dict[str, float | None] = {}
    for level in COMPARED_LEVELS:
        ours, theirs = (getattr(each, f"d{level}_gy", None) for each in (reference, other))
        differences[f"d{level}_percent"] = 100 * abs(ours - theirs) / ours if ours and theirs is not None else None
    return differences
