"""A muscle as a smooth field on an even grid, so that nothing measured on it depends on the scan's voxels."""

from dataclasses import dataclass

import numpy as np
import torch

from ...core.filters import blur
from ...core.geometry import Grid, affine_from
from ...core.label_map import LabelMap
from ...core.resample import resample
from ...core.structures import Muscle

SPACING_MM = 1.0
_MARGIN_MM = 3.0
_STAIR_SMOOTHING = 0.3
"""The blur that takes out the stairs of thick slices, as a share of their spacing."""


@dataclass(frozen=True, eq=False)
class Shape:
    muscle: Muscle
    field: np.ndarray
    """The share of each voxel that is muscle. It is 0 all along the grid's faces."""
    grid: Grid
    volume_ml: float
    mask_spacing_mm: np.ndarray
    """The spacing, along the grid's axes, of the mask that it was made from."""

    @property
    def points_mm(self) -> np.ndarray:
        """The centres of the voxels that are mostly muscle."""
        return self.grid.to_patient(np.argwhere(self.field >= min(0.5, self.field.max())))

    def on(self, grid: Grid) -> np.ndarray:
        return resample(self.field, self.grid, grid, average=False)


def shapes_of(labels: LabelMap) -> dict[Muscle, Shape]:
    """The shape of each muscle that is present."""
    shapes = {}
    for muscle in labels.boxes:
        inside, part = labels.part(muscle)
        padded = Grid(tuple(size + 2 for size in part.shape), part.affine @ affine_from(np.eye(3), [-1, -1, -1]))
        lattice = affine_from(_squared(part.axes) * SPACING_MM, part.affine[:3, 3])
        grid = Grid.around(padded.corners_mm(_MARGIN_MM), lattice)
        field = torch.from_numpy(resample(np.pad(inside, 1), padded, grid))
        smooth = blur(field, _STAIR_SMOOTHING * part.spacing_mm / SPACING_MM).numpy()
        shapes[muscle] = Shape(muscle, smooth, grid, labels.volumes_ml[muscle], part.spacing_mm)
    return shapes


def _squared(axes: np.ndarray) -> np.ndarray:
    """The nearest orthogonal axes, which differ only for a sheared grid."""
    left, _, right = np.linalg.svd(axes)
    return left @ right
