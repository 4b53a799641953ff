"""Filling structures' polygons, so that each keeps its own volume."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import chain

import numpy as np

from ....core.contours import fill
from ....core.errors import InputError
from ....core.geometry import Box, Grid, affine_from
from ....core.label_map import LabelMap
from ....core.scan import Scan, require_usable_grid
from ....core.structures import Muscle
from .frames import usual_steps
from .structure_sets import Structure

MAX_CONTOUR_STEP_MM = 15.0
"""Contours further apart than this are separate pieces."""

_PIXEL_MM = 0.5
"""The pixel size for filling polygons when there is no scan whose slices they lie in."""
_SAME_PLANE_MM = 0.1
_NEGLIGIBLE_SHARE = 0.02
_MAX_SPAN_MM = 400.0


def rasterise(structures: Mapping[Muscle, Structure], scan: Scan | None) -> LabelMap:
    """The structures on the scan's grid if they lie in its slices, and otherwise on a fine grid of their own."""
    polygons = list(chain.from_iterable(structure.polygons_mm for structure in structures.values()))
    normal = _normal(polygons)
    axis = _axis_across(scan.grid, normal) if scan else None
    if scan and axis is not None:
        origins = [plane.affine[:3, 3] for plane in scan.series.planes] if scan.series and axis == 2 else []
        slices_mm = np.sort(np.dot(origins, normal) if origins else _heights(scan.grid, axis, normal))
    else:
        slices_mm = _planes(polygons, normal)
    slabs = {muscle: _slabs(each, normal, slices_mm, axis is not None) for muscle, each in structures.items()}
    if scan and axis is not None:
        grid = scan.grid
    else:
        grid, axis = _own_grid(np.vstack(polygons), normal, np.vstack(list(slabs.values()))), 2
    return LabelMap.from_parts(grid, {m: _filled(each, slabs[m], normal, grid, axis) for m, each in structures.items()})


def _normal(polygons: list[np.ndarray]) -> np.ndarray:
    spans = np.vstack([polygon - polygon.mean(axis=0) for polygon in polygons])
    normal = np.linalg.eigh(spans.T @ spans)[1][:, 0]
    if np.abs(spans @ normal).max() > 5 * _SAME_PLANE_MM:
        raise InputError("its contours do not lie in parallel planes")
    return normal * np.sign(normal[np.abs(normal).argmax()])


def _axis_across(grid: Grid, normal: np.ndarray) -> int | None:
    across = np.abs(normal @ grid.axes)
    return int(across.argmax()) if np.sort(across)[1] < 2e-3 and across.max() > 0.9999 else None


def _heights(grid: Grid, axis: int, normal: np.ndarray) -> np.ndarray:
    return grid.to_patient(np.outer(np.arange(grid.shape[axis]), np.eye(3)[axis])) @ normal


def _planes(polygons: list[np.ndarray], normal: np.ndarray) -> np.ndarray:
    heights_mm = np.sort([polygon[0] @ normal for polygon in polygons])
    return heights_mm[np.diff(heights_mm, prepend=-np.inf) > _SAME_PLANE_MM]


def _slabs(structure: Structure, normal: np.ndarray, slices_mm: np.ndarray, of_scan: bool) -> np.ndarray:
    """For each of a structure's planes: its height, and the bottom and top of the slab that it stands for.

    ``slices_mm`` are the heights of the scan's slices or, without one, of all structures' planes.
    """
    planes_mm, usual = _planes(structure.polygons_mm, normal), usual_steps(slices_mm)
    middles_mm = np.r_[
        planes_mm[0] - _SAME_PLANE_MM, (planes_mm[:-1] + planes_mm[1:]) / 2, planes_mm[-1] + _SAME_PLANE_MM
    ]
    local = usual[(np.searchsorted(slices_mm, middles_mm) - 1).clip(0, usual.size - 1)] if usual.size else np.inf
    local = np.where(local > MAX_CONTOUR_STEP_MM, 1.0, local) * np.ones(len(middles_mm))
    if structure.step_mm:
        steps = np.maximum(structure.step_mm, local * (of_scan and not structure.step_is_exact))
        steps = np.minimum(steps, np.pad(np.diff(planes_mm), 1, "edge") if len(planes_mm) > 1 else steps)
    else:
        steps = np.pad(usual_steps(planes_mm), 1, "edge") if len(planes_mm) > 1 else local
        steps = np.where(steps > MAX_CONTOUR_STEP_MM, local, steps)
    return np.column_stack([planes_mm, planes_mm - steps[:-1] / 2, planes_mm + steps[1:] / 2])


def _own_grid(points_mm: np.ndarray, normal: np.ndarray, slabs: np.ndarray) -> Grid:
    thicknesses_mm = slabs[:, 2] - slabs[:, 1]
    if (span_mm := np.ptp(points_mm, axis=0).max() + thicknesses_mm.max()) > _MAX_SPAN_MM:
        raise InputError(f"its muscles span {span_mm:,.0f} mm, which no head does; check its units")
    first = np.cross(np.roll(np.eye(3)[np.abs(normal).argmax()], -1), normal)
    first /= np.linalg.norm(first)
    axes = np.column_stack([first, np.cross(normal, first), normal])
    step_mm = max(np.percentile(thicknesses_mm, 10, method="lower"), _SAME_PLANE_MM)
    spacing_mm = np.array([_PIXEL_MM, _PIXEL_MM, step_mm])
    # Odd offsets keep centres off the edges, and one structure's pixels do not depend on the others.
    lattice = affine_from(axes * spacing_mm, axes @ [0.123, 0.311, points_mm[0] @ normal])
    grid = Grid.around(points_mm, lattice).widened(2 * spacing_mm + [0, 0, thicknesses_mm.max() / 2])
    require_usable_grid(grid)
    return grid


def _filled(
    structure: Structure, slabs: np.ndarray, normal: np.ndarray, grid: Grid, axis: int
) -> tuple[Box, np.ndarray]:
    """A box of the grid, and the structure's mask over it."""
    reach = np.outer([-1, 1], normal) * (slabs[:, 2] - slabs[:, 1]).max()
    box = grid.box_around((np.vstack(structure.polygons_mm)[:, None] + reach).reshape(-1, 3))
    grid = grid.crop(box)
    mask = np.zeros(grid.shape, bool, order="F")
    if not grid.size:
        return box, mask
    slices, rings = np.moveaxis(mask, axis, 0), defaultdict(list)
    for polygon in structure.polygons_mm:
        rings[np.abs(slabs[:, 0] - polygon[0] @ normal).argmin()].append(
            np.delete(grid.to_index(polygon), axis, axis=1)
        )
    half_mm = grid.spacing_mm[axis] / 2
    for level, height_mm in enumerate(_heights(grid, axis, normal)):
        shares = np.diff(slabs[:, 1:].clip(height_mm - half_mm, height_mm + half_mm))[:, 0] / (2 * half_mm)
        planes = [plane for plane in np.flatnonzero(shares > _NEGLIGIBLE_SHARE) if plane in rings]
        if planes:
            slices[level] = _blend([fill(rings[plane], slices.shape[1:]) for plane in planes], shares[planes])
    return box, mask


def _blend(masks: list[np.ndarray], shares: np.ndarray) -> np.ndarray:
    """The slice that holds these shares of several planes: their mean shape, with the area that they add up to."""
    if shares.max() > 1 - 2 * _NEGLIGIBLE_SHARE:
        return masks[shares.argmax()]
    from scipy.ndimage import distance_transform_edt as distance

    depth = np.zeros(masks[0].shape)
    for share, mask in zip(shares, masks, strict=True):
        if mask.any():
            depth += share * (distance(np.pad(mask, 1))[1:-1, 1:-1] - distance(~mask))
    area = round(shares @ [np.count_nonzero(mask) for mask in masks])
    blend = np.zeros(depth.size, bool)
    blend[np.argsort(-depth, axis=None, kind="stable")[:area]] = True
    return blend.reshape(depth.shape)
