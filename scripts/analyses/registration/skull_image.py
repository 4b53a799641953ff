"""The face and skull base of a scan, in a form that does not depend on its origin, field or intensity scale."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy.ndimage import binary_fill_holes, map_coordinates, minimum_filter

from ...core.filters import blur, filter_axes, gaussian_rows
from ...core.geometry import Grid, affine_from, transform
from ...core.resample import resample
from ...core.scan import Scan
from ...pipeline.step1_locate.intensity import estimate_intensity_scale
from ...pipeline.step1_locate.padding import with_dark_padding
from ...pipeline.step1_locate.pose import upright_axes

SPACING_MM = 1.5
SHRINKS = (4, 2, 1)
"""The levels of detail, from rough to fine, as multiples of the spacing."""
_SAMPLED_SHARE = 0.25

_HEAD_BOX = Grid((2, 2, 2), affine_from(np.diag([180, 160, 185]), (-90, -70, -95)))
_EDGE_VOXELS = 2
_NOISE_MM, _SHADING_MM = 1.25, 6.25
_BONE_HU, _NEAR_BONE_MM = 220, 3.0


@dataclass(frozen=True, eq=False)
class Skull:
    image_hu: np.ndarray
    details: dict[int, np.ndarray]
    """For each of ``SHRINKS``, the image without its slow variations, so that a CBCT's shading does not count."""
    inside: np.ndarray
    """Where it is well within both the body and the field of view."""
    grid: Grid
    to_head: np.ndarray

    @classmethod
    def of(cls, scan: Scan, to_head: np.ndarray) -> "Skull":
        corners_mm = transform(np.linalg.inv(to_head), _HEAD_BOX.corners_mm())
        scan = with_dark_padding(scan.canonical())
        scan = scan.crop(scan.grid.box_around(corners_mm))
        grid = Grid.around(corners_mm, affine_from(upright_axes(scan.grid, to_head) * SPACING_MM, corners_mm[0]))
        image = np.ascontiguousarray(estimate_intensity_scale(scan).resample(scan, grid))
        body = binary_fill_holes(image > -500, np.ones((3, 3, 1)))
        values, weight = torch.from_numpy(image.clip(-600, 1300)), torch.from_numpy(body.astype(np.float32))
        sums, weights = (_shrunk(each, 3, _SHADING_MM / SPACING_MM) for each in (values * weight, weight))
        rows = [gaussian_rows(torch.arange(n) / 3, few, 0.5) for n, few in zip(grid.shape, sums.shape, strict=True)]
        detail = blur((values - filter_axes(sums / weights.clamp(min=1e-3), rows)) * weight, _NOISE_MM / SPACING_MM)
        details = {n: (_shrunk(detail, n, 0.6 * (n - 1)) if n > 1 else detail).numpy() for n in SHRINKS}
        return cls(image, details, minimum_filter(body, 2 * _EDGE_VOXELS + 1, mode="constant"), grid, to_head)

    @cached_property
    def points_mm(self) -> np.ndarray:
        """A fixed random share of the voxels that are inside, in random order."""
        inside = np.flatnonzero(self.inside)
        chosen = np.random.default_rng(0).choice(inside, int(_SAMPLED_SHARE * len(inside)), replace=False)
        return self.grid.to_patient(np.column_stack(np.unravel_index(chosen, self.grid.shape)))

    @property
    def point_ml(self) -> float:
        """The volume that each of those points stands for."""
        return self.grid.voxel_ml / _SAMPLED_SHARE

    @cached_property
    def head_mm(self) -> np.ndarray:
        """The same points in the head's own frame."""
        return transform(self.to_head, self.points_mm)

    def detail_at(self, points_mm: np.ndarray, shrink: int = 1) -> np.ndarray:
        return map_coordinates(self.details[shrink], self.grid.to_index(points_mm).T / shrink, order=1)

    def holds(self, points_mm: np.ndarray) -> np.ndarray:
        return map_coordinates(self.inside, self.grid.to_index(points_mm).T, order=0)

    def near_bone(self, points_mm: np.ndarray) -> np.ndarray:
        """Those of the points that lie in bone or beside it."""
        steps_mm = _NEAR_BONE_MM * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
        indices = np.moveaxis(self.grid.to_index(points_mm + steps_mm[:, None]), -1, 0)
        return points_mm[(map_coordinates(self.image_hu, indices, order=0) > _BONE_HU).any(axis=0)]

    def seen_on(self, values: np.ndarray, grid: Grid, to_self: np.ndarray, fill: float = 0) -> np.ndarray:
        """One of this skull's arrays on a grid in another patient space, given the matrix from that space."""
        return resample(values, self.grid, grid.moved(to_self), fill=fill, average=False)


def _shrunk(volume: torch.Tensor, step: int, sigma: float) -> torch.Tensor:
    """Every n-th voxel of a blurred volume."""
    return filter_axes(volume, [gaussian_rows(torch.arange(0, size, step), size, sigma) for size in volume.shape])
