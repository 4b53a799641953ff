"""A muscle's surface as a smooth, watertight mesh with the mask's volume."""

from dataclasses import dataclass

import numpy as np
import skimage
import torch

from ...core.filters import blur
from .shape import Shape

_SMOOTHING_VOXELS = 0.7
_VOLUME_TOLERANCE = 0.005


@dataclass(frozen=True, eq=False)
class Surface:
    vertices_mm: np.ndarray
    faces: np.ndarray
    """Triples of vertices, anticlockwise from outside."""
    normals: np.ndarray
    """The outward unit vector at each vertex."""


def surface_of(shape: Shape) -> Surface:
    """The surface at the level that keeps the shape's volume; at 0.5, smoothing would shrink its thin parts."""
    field = np.pad(blur(torch.from_numpy(shape.field), _SMOOTHING_VOXELS).numpy(), 1)
    ordered = np.sort(field[field > 1e-3])[::-1]
    voxels = shape.volume_ml / shape.grid.voxel_ml
    high, level, low = np.interp(np.multiply(voxels, [0.8, 1, 1.2]), np.arange(len(ordered)) + 0.5, ordered)
    for _ in range(8):
        offsets = field - np.float32(level)
        # A value right at the level would put several vertices in one place, and pinch the surface.
        offsets += np.copysign(np.float32(1e-3) * ordered[0], offsets)
        vertices, faces, normals, _ = skimage.measure.marching_cubes(offsets, 0.0)
        vertices_mm = shape.grid.to_patient(vertices - 1)
        corners = (vertices_mm - vertices_mm[0])[faces]
        volume_ml = (corners[:, 0] * np.cross(corners[:, 1], corners[:, 2])).sum() / 6000
        excess = abs(volume_ml) / shape.volume_ml - 1
        if abs(excess) < _VOLUME_TOLERANCE:
            break
        level = np.clip(level + excess * (high - low) / 0.4, 0.01 * ordered[0], 0.99 * ordered[0])
    return Surface(vertices_mm, faces if volume_ml > 0 else faces[:, ::-1], normals @ shape.grid.axes.T)
