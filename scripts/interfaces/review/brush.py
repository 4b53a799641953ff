"""Applying a stroke to a mask, on the scan's own grid."""

from itertools import pairwise

import numpy as np
import torch

from ...core.filters import blur
from ...core.geometry import Box, Grid, grow
from ...core.scan import Scan
from ...pipeline.step1_locate.intensity import IntensityScale
from ...pipeline.step5_report.viewer.view_volume import BONE_HU
from .edits import MUSCLE_NAMED, Stroke

_NOISE_SMOOTHING_MM = 0.4
"""On fine voxels, noise alone would pass for specks of bone, and leave holes in the stroke."""


def painted(values: np.ndarray, scan: Scan, scale: IntensityScale, stroke: Stroke) -> tuple[Box, np.ndarray]:
    """The box that a stroke reaches, and the labels in it afterwards. ``values`` is left as it is."""
    points_mm, value = np.array(stroke.points_mm, float), MUSCLE_NAMED[stroke.muscle].value
    box = _box_within(scan.grid, points_mm, stroke.radius_mm)
    after = values[box].copy()
    if not after.size:
        return box, after
    reached = swept(scan.grid.crop(box), points_mm, stroke.radius_mm)
    if stroke.spare_muscles:
        reached &= after == (value if stroke.erase else 0)
    if stroke.spare_bone and not stroke.erase:
        hu = torch.from_numpy(scale.resample(scan, scan.grid.crop(box)))
        reached &= blur(hu, _NOISE_SMOOTHING_MM / scan.grid.spacing_mm).numpy() < BONE_HU
    after[reached] = 0 if stroke.erase else value
    return box, after


def swept(grid: Grid, points_mm: np.ndarray, radius_mm: float) -> np.ndarray:
    """The voxels whose centres lie within a distance of the path through some points."""
    inside = np.zeros(grid.shape, bool)
    for start, end in pairwise([points_mm[0], *points_mm]):
        box = _box_within(grid, np.array([start, end]), radius_mm)
        part, along = grid.crop(box), (end - start).astype(np.float32)
        indices = np.ix_(*(np.arange(size, dtype=np.float32) for size in part.shape))
        matrix = np.column_stack([part.affine[:3, :3], part.affine[:3, 3] - start]).astype(np.float32)
        offsets = [row[3] + row[0] * indices[0] + row[1] * indices[1] + row[2] * indices[2] for row in matrix]
        share = np.clip(sum(map(np.multiply, offsets, along)) / max(float(along @ along), 1e-12), 0, 1)
        squares = sum((offset - share * step) ** 2 for offset, step in zip(offsets, along, strict=True))
        inside[box] |= squares <= radius_mm**2
    return inside


def box_of_both(one: Box, other: Box) -> Box:
    return tuple(slice(min(a.start, b.start), max(a.stop, b.stop)) for a, b in zip(one, other, strict=True))


def _box_within(grid: Grid, points_mm: np.ndarray, radius_mm: float) -> Box:
    reach_voxels = radius_mm * np.linalg.norm(np.linalg.inv(grid.affine)[:3, :3], axis=1)
    return grow(grid.box_around(points_mm), reach_voxels, grid.shape)
