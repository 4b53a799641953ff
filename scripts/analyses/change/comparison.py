"""How the muscles changed between two scans of one patient."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from ...core.errors import InputError
from ...core.resample import resample
from ...core.segmentation import Segmentation
from ...core.structures import Muscle
from ...pipeline.step4_measure.morphology import morphology_of, principal_axes
from ...pipeline.step4_measure.shape import Shape, shapes_of
from ...pipeline.step4_measure.surface import surface_of
from ..registration.rigid import Fit, Skull, first_guess, fit_rigid

MIN_CORRELATION = 0.75
_MIN_SHARED_ML = 1.0


@dataclass(frozen=True)
class Change:
    muscle: str
    region: str
    """``whole``, or ``shared`` if a field of view cuts the muscle and only the part in both scans is compared."""
    volume_before_ml: float
    volume_after_ml: float
    volume_change_ml: float
    volume_change_percent: float
    thickness_before_mm: float
    thickness_after_mm: float
    thickness_change_mm: float
    mean_surface_shift_mm: float


@dataclass(frozen=True, eq=False)
class MovedSurface:
    """A muscle's later shape in the earlier scan's patient space."""

    shape: Shape
    vertices_mm: np.ndarray
    shifts_mm: np.ndarray
    """How far each vertex lies outside the earlier surface."""


@dataclass(frozen=True, eq=False)
class Comparison:
    before: Segmentation
    after: Segmentation
    fit: Fit
    changes: list[Change]
    surfaces: dict[Muscle, MovedSurface]


def compare_scans(before: Segmentation, after: Segmentation) -> Comparison:
    """Register two segmented scans on the bones that surgery leaves in place, and measure each muscle's change."""
    if before.to_head is None or after.to_head is None:
        raise InputError("no jaws were found in one of the scans, so they cannot be registered")
    fixed, moving = Skull.of(before.scan, before.to_head), Skull.of(after.scan, after.to_head)
    x, y, z = fixed.head_mm()
    cranial_base, zygomas = (z > 16) & (z < 70), (np.abs(x) > 32) & (y > 28) & (z > -2) & (z < 70)
    fit = fit_rigid(fixed, moving, first_guess(fixed, moving), cranial_base | zygomas)
    if fit.correlation < MIN_CORRELATION:
        raise InputError(
            f"the cranial bases do not fit (correlation {fit.correlation:.2f}, under {MIN_CORRELATION}); "
            "the scans may be of two people"
        )
    shared = fixed.inside * moving.seen_from(moving.inside, fixed, fit.matrix)
    earlier, later = shapes_of(before.trusted), shapes_of(after.trusted)
    changes, surfaces = [], {}
    for muscle in (each for each in earlier if each in later):
        old, new = earlier[muscle], later[muscle]
        new = replace(new, grid=new.grid.moved(np.linalg.inv(fit.matrix)))
        cut = muscle in before.checks.cut | after.checks.cut
        if cut:
            old, new = (_part(shape, resample(shared, fixed.grid, shape.grid)) for shape in (old, new))
        if min(old.volume_ml, new.volume_ml) >= _MIN_SHARED_ML:
            surfaces[muscle] = _moved_surface(old, new)
            changes.append(_change(old, surfaces[muscle], "shared" if cut else "whole"))
    if not changes:
        raise InputError("the two scans have no muscle in common that is not doubtful")
    return Comparison(before, after, fit, changes, surfaces)


def _part(shape: Shape, share: np.ndarray) -> Shape:
    field = shape.field * share
    return replace(shape, field=field, volume_ml=shape.volume_ml * float(field.sum() / shape.field.sum()))


def _change(old: Shape, moved: MovedSurface, region: str) -> Change:
    new = moved.shape
    # A cut muscle has no axes of its own, so both parts are measured along the same ones.
    axes = principal_axes(old) if region == "shared" else None
    before_mm, after_mm = (morphology_of(shape, axes).thickness_mm for shape in (old, new))
    gained_ml = new.volume_ml - old.volume_ml
    return Change(
        muscle=old.muscle.name,
        region=region,
        volume_before_ml=old.volume_ml,
        volume_after_ml=new.volume_ml,
        volume_change_ml=gained_ml,
        volume_change_percent=100 * gained_ml / old.volume_ml,
        thickness_before_mm=before_mm,
        thickness_after_mm=after_mm,
        thickness_change_mm=after_mm - before_mm,
        mean_surface_shift_mm=float(moved.shifts_mm.mean()),
    )


def _moved_surface(old: Shape, new: Shape) -> MovedSurface:
    earlier, later = surface_of(old), surface_of(new)
    nearest = KDTree(earlier.vertices_mm).query(later.vertices_mm)[1]
    along = ((later.vertices_mm - earlier.vertices_mm[nearest]) * earlier.normals[nearest]).sum(axis=1)
    return MovedSurface(new, later.vertices_mm, along)
