"""How the muscles changed between two scans of one patient."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from scipy.spatial import KDTree

from ..check.result import Segmentation
from ..errors import InputError
from ..geometry import Grid
from ..locate.anatomy import upright_axes
from ..measure.morphology import morphology_of, principal_axes
from ..measure.shape import Shape, shapes_of
from ..measure.surface import surface_of
from ..muscles import Muscle
from ..report.pages import write_page
from ..report.surfaces import surface_pictures
from ..resample import resample
from ..write.tables import write_csv
from .rigid import Fit, Skull, first_guess, fit_rigid

MIN_CORRELATION = 0.75
MAP_LIMIT_MM = 3.0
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
class Comparison:
    before: Segmentation
    after: Segmentation
    fit: Fit
    changes: list[Change]
    shapes: dict[Muscle, tuple[Shape, Shape]]
    """Each muscle before and after, both in the earlier scan's patient space."""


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
    earlier, later = shapes_of(before.labels), shapes_of(after.labels)
    changes, shapes = [], {}
    for muscle in (each for each in earlier if each in later):
        old, new = earlier[muscle], later[muscle]
        new = replace(new, grid=Grid(new.grid.shape, np.linalg.inv(fit.matrix) @ new.grid.affine))
        cut = muscle in before.checks.cut | after.checks.cut
        if cut:
            old, new = (_part(shape, resample(shared, fixed.grid, shape.grid)) for shape in (old, new))
        if min(old.volume_ml, new.volume_ml) >= _MIN_SHARED_ML:
            shapes[muscle] = (old, new)
            changes.append(_change(old, new, "shared" if cut else "whole"))
    if not changes:
        raise InputError("the two scans have no muscle in common")
    return Comparison(before, after, fit, changes, shapes)


def write_change(comparison: Comparison, names: tuple[str, str], output: Path) -> None:
    """change.csv, and change.html with the map of where the surfaces moved."""
    shifts = {muscle: _surface_shifts(*pair) for muscle, pair in comparison.shapes.items()}
    colours = colormaps["coolwarm"]

    def colouring(shape: Shape, points_mm: np.ndarray) -> np.ndarray:
        vertices_mm, shift_mm = shifts[shape.muscle]
        nearby = KDTree(vertices_mm).query(points_mm, k=4, workers=-1)[1]
        return colours(0.5 + shift_mm[nearby].mean(axis=1) / (2 * MAP_LIMIT_MM), bytes=True)[:, :3]

    axes = upright_axes(comparison.before.scan.canonical().grid, comparison.before.to_head)
    write_csv(output / "change.csv", map(asdict, comparison.changes))
    write_page(
        output / "change.html",
        "change.html",
        names=names,
        comparison=comparison,
        views=surface_pictures([new for _, new in comparison.shapes.values()], axes, colouring),
        scale=[tuple(colour[:3]) for colour in colours(np.linspace(0, 1, 9), bytes=True).tolist()],
        limit_mm=MAP_LIMIT_MM,
    )


def _part(shape: Shape, share: np.ndarray) -> Shape:
    field = shape.field * share
    return replace(shape, field=field, volume_ml=shape.volume_ml * float(field.sum() / shape.field.sum()))


def _change(old: Shape, new: Shape, region: str) -> Change:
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
        mean_surface_shift_mm=float(_surface_shifts(old, new)[1].mean()),
    )


def _surface_shifts(old: Shape, new: Shape) -> tuple[np.ndarray, np.ndarray]:
    """The later surface's vertices, and how far each lies outside the earlier surface."""
    earlier, later = surface_of(old), surface_of(new)
    nearest = KDTree(earlier.vertices_mm).query(later.vertices_mm)[1]
    along = ((later.vertices_mm - earlier.vertices_mm[nearest]) * earlier.normals[nearest]).sum(axis=1)
    return later.vertices_mm, along
