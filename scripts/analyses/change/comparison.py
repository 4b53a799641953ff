"""How the muscles changed between two scans of one patient."""

from dataclasses import dataclass, replace

import numpy as np

from ...core.errors import InputError
from ...core.resample import resample
from ...core.segmentation import Segmentation
from ...core.structures import Muscle
from ...pipeline.step4_measure.morphology import morphology_of, principal_axes
from ...pipeline.step4_measure.shape import Shape
from ..registration.rigid import Fit, first_guess, fit_rigid
from .differences import EITHER, JAW, MUSCLE, Difference, differences_of
from .jaw import Jaw, Pull
from .surface_shifts import MovedSurface
from .visit import Figures, Visit

_SHARED_ML, _MIN_CORRELATIONS = (20, 50, 300), (0.93, 0.82, 0.75)
"""The less of the skull two scans share, the more alike two people look: over 20 ml, training heads reach 0.91."""
_MIN_SHARED_ML = 1.0


@dataclass(frozen=True)
class Change:
    """A muscle's row of change.csv. docs/change.md defines each column."""

    muscle: str
    region: str
    """``whole``, or ``shared`` if a field of view cuts the muscle and only the part in both scans is compared."""
    volume_before_ml: float
    volume_after_ml: float
    volume_change_ml: float
    volume_change_percent: float
    volume_noise_percent: float | None
    volume_explained_by: str | None
    thickness_before_mm: float
    thickness_after_mm: float
    thickness_change_mm: float
    thickness_noise_mm: float | None
    thickness_explained_by: str | None
    mean_surface_shift_mm: float
    jaw_shift_mm: float | None
    surface_distance_mm: float
    surface_distance_without_jaw_mm: float | None


@dataclass(frozen=True, eq=False)
class Comparison:
    before: Visit
    after: Visit
    fit: Fit
    jaw: Jaw
    alike: bool
    """Whether the two were scanned alike, which lessens the noise."""
    changes: list[Change]
    differences: list[Difference]
    surfaces: dict[Muscle, MovedSurface]

    @property
    def causes(self) -> dict[str, list[str]]:
        """For each cause, the muscles with a change beyond the noise that is put down to it."""
        found = {
            cause: list(dict.fromkeys(each.muscle for each in self.differences if each.explained_by == cause))
            for cause in (MUSCLE, JAW, EITHER)
        }
        return {cause: muscles for cause, muscles in found.items() if muscles}


def compare_scans(before: Segmentation, after: Segmentation) -> Comparison:
    return compare_visits(Visit("the earlier scan", before), Visit("the later scan", after))


def compare_visits(before: Visit, after: Visit) -> Comparison:
    """Register two visits on the bones that surgery leaves in place, and measure each muscle's change."""
    fit = _register(before, after)
    jaw, alike = Jaw.between(before, after, fit.matrix), before.scanned_like(after)
    differences: list[Difference] = []
    changes, surfaces = [], {}
    for muscle in (each for each in before.shapes if each in after.shapes):
        old, new, pull = before.shapes[muscle], after.shapes[muscle], jaw.pulls.get(muscle)
        new = replace(new, grid=new.grid.moved(np.linalg.inv(fit.matrix)))
        earlier, later = (visit.figures.get(muscle.name, {}) for visit in (before, after))
        cut = muscle in before.result.checks.cut | after.result.checks.cut
        if cut:
            old, new = (_shared_part(shape, before, after, fit) for shape in (old, new))
        compared = min(old.volume_ml, new.volume_ml) >= _MIN_SHARED_ML
        if cut and compared:
            axes = principal_axes(old)  # A cut muscle has no axes of its own, so both parts go by the same ones.
            earlier, later = _shared_sizes(old, axes) | earlier, _shared_sizes(new, axes) | later
        found = differences_of(muscle, earlier, later, pull, alike=alike)
        differences += found.values()
        if compared:
            surfaces[muscle] = MovedSurface.between(old, new, pull)
            changes.append(_change(found, surfaces[muscle], pull, cut=cut))
    if not changes:
        raise InputError("the two scans have no muscle in common that is not doubtful")
    return Comparison(before, after, fit, jaw, alike, changes, differences, surfaces)


def _register(before: Visit, after: Visit) -> Fit:
    fixed, moving = before.skull, after.skull
    x, y, z = fixed.head_mm.T
    cranial_base, zygomas = (z > 16) & (z < 70), (np.abs(x) > 32) & (y > 28) & (z > -2) & (z < 70)
    fit = fit_rigid(fixed, moving, first_guess(fixed, moving), fixed.points_mm[cranial_base | zygomas])
    needed = np.interp(fit.shared_ml, _SHARED_ML, _MIN_CORRELATIONS)
    if not fit.correlation >= needed:
        raise InputError(
            f"the cranial bases do not fit (correlation {fit.correlation:.2f}, under {needed:.2f}); "
            "the scans may be of two people"
        )
    return fit


def _shared_part(shape: Shape, before: Visit, after: Visit, fit: Fit) -> Shape:
    fixed, moving = before.skull, after.skull
    shown = resample(fixed.inside, fixed.grid, shape.grid) * moving.seen_on(moving.inside, shape.grid, fit.matrix)
    field = shape.field * shown
    return replace(shape, field=field, volume_ml=shape.volume_ml * float(field.sum() / shape.field.sum()))


def _shared_sizes(shape: Shape, axes: np.ndarray) -> Figures:
    return {"shared_volume_ml": shape.volume_ml, "shared_thickness_mm": morphology_of(shape, axes).thickness_mm}


def _change(found: dict[str, Difference], moved: MovedSurface, pull: Pull | None, *, cut: bool) -> Change:
    volume, thickness = (found["shared_" * cut + measure] for measure in ("volume_ml", "thickness_mm"))
    return Change(
        muscle=volume.muscle,
        region="shared" if cut else "whole",
        volume_before_ml=volume.before,
        volume_after_ml=volume.after,
        volume_change_ml=volume.change,
        volume_change_percent=100 * volume.change / volume.before,
        volume_noise_percent=volume.noise and 100 * volume.noise / volume.before,
        volume_explained_by=volume.explained_by,
        thickness_before_mm=thickness.before,
        thickness_after_mm=thickness.after,
        thickness_change_mm=thickness.change,
        thickness_noise_mm=thickness.noise,
        thickness_explained_by=thickness.explained_by,
        mean_surface_shift_mm=float(moved.shifts_mm.mean()),
        jaw_shift_mm=pull.shift_mm if pull else None,
        surface_distance_mm=float(np.abs(moved.shifts_mm).mean()),
        surface_distance_without_jaw_mm=float(np.abs(moved.own_shifts_mm).mean()) if pull else None,
    )
