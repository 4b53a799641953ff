"""What the field of view holds: which muscles it cuts, and which places it leaves out."""

import numpy as np

from ...core.geometry import canonical, grow
from ...core.label_map import LabelMap
from ...core.scan import Scan
from ...core.structures import Muscle
from ..step1_locate.padding import is_padding, padding_value

MIN_CUT_MM2 = 30.0
"""A muscle is cut if this much of its surface lies on the edge of the field."""

_REACH_MM = 2.0
_COARSE_MM = 2.5
"""Voxels coarser than this put the air beyond the skin right beside a muscle; only blank slices count there."""


def cut_muscles(scan: Scan, labels: LabelMap) -> frozenset[Muscle]:
    """The muscles that end at the array's edge, or at padding inside it. Both share one grid."""
    padding = padding_value(scan.canonical())
    cut = set()
    for muscle, tight in labels.boxes.items():
        steps = np.maximum(1 / scan.grid.spacing_mm, 1).astype(int)
        outer = grow(tight, _REACH_MM / scan.grid.spacing_mm + steps, scan.grid.shape)
        # Stepping from the far end, where the muscle reaches it, keeps the last slice in the sample.
        box = tuple(
            slice(side.start + (side.stop - 1 - side.start) % step * (side.stop == size), side.stop, step)
            for side, step, size in zip(outer, steps, scan.grid.shape, strict=True)
        )
        inside, grid = canonical(labels.values[box] == muscle.value, scan.grid.crop(box))
        empty = (
            canonical(is_padding(scan.voxels[box], padding), scan.grid.crop(box))[0] if padding is not None else None
        )
        if empty is not None and np.logical_and(*_ends(inside, empty, 0, 1)).sum() > 0.8 * inside.any(0).sum():
            empty = None  # An even background all round, as in a phantom, is no edge.
        edge_mm2 = sum(
            np.logical_or(*_ends(inside, empty, axis, spacing_mm)).sum() * grid.voxel_ml * 1000 / spacing_mm
            for axis, spacing_mm in enumerate(grid.spacing_mm)
        )
        if edge_mm2 >= MIN_CUT_MM2:
            cut.add(muscle)
    return frozenset(cut)


def _ends(inside: np.ndarray, empty: np.ndarray | None, axis: int, spacing_mm: float) -> list[np.ndarray]:
    """For each direction along an axis, the lines of voxels that run from the muscle straight out of the field."""
    inside = np.moveaxis(inside, axis, 0)
    reach = max(int(_REACH_MM / spacing_mm), 1)
    beyond = np.ones_like(inside, shape=(len(inside) + 2 * reach, *inside.shape[1:]))
    beyond[reach:-reach] = False
    if empty is not None:
        empty = np.moveaxis(empty, axis, 0)
        beyond[reach:-reach] = empty.all(axis=(1, 2), keepdims=True) if spacing_mm > _COARSE_MM else empty
    return [(inside & shifted).any(axis=0) for shifted in (beyond[: len(inside)], beyond[2 * reach :])]


def in_field(scan: Scan, point_mm: np.ndarray, margin_mm: float) -> bool:
    """Whether the scan measured everything within a margin of a point."""
    around = scan.grid.to_index(point_mm + margin_mm * np.vstack([np.eye(3), -np.eye(3)])).round().astype(int)
    if (around < 0).any() or (around >= scan.grid.shape).any():
        return False
    return not (scan.voxels[tuple(around.T)] == padding_value(scan.canonical())).any()
