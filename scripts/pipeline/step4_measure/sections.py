"""A muscle's section in a plane."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from ...core.contours import trace
from ...core.filters import blur
from ...core.geometry import Grid, affine_from, bounding_box, grow
from ...core.sample import Sampler, affine_indices
from ...core.segmentation import Segmentation
from ...core.structures import Muscle

PIXEL_MM = 0.5
_SMOOTHING_MM = 1.2
"""The thickness is averaged over about this far along the long axis, or one stray voxel would set it."""
_GAP_SHARE = 0.1
_MIN_AREA_MM2 = 2.0


@dataclass(frozen=True, eq=False)
class Section:
    share: np.ndarray
    """The share of each pixel that is muscle, as (x, y, 1)."""
    grid: Grid
    mean_intensity: float
    """Of the muscle's own voxels, even where the plane runs between one of them and another."""

    @property
    def area_mm2(self) -> float:
        return float(self.share.sum(dtype=float)) * PIXEL_MM**2

    @property
    def thickness_mm(self) -> float:
        return float(np.linalg.norm(np.subtract(*self.thickness_line_mm)))

    @cached_property
    def thickness_line_mm(self) -> np.ndarray:
        """The two ends of the longest unbroken path through muscle at right angles to the section's long axis."""
        indices = np.argwhere(self.share > 0.02)
        spread = np.cov(indices[:, :2].T, aweights=self.share[tuple(indices.T)], bias=True)
        turn = np.eye(4)
        turn[:2, :2] = np.linalg.eigh(spread)[1][:, ::-1]
        turned = Grid.around(indices, turn)
        sampler = Sampler(affine_indices(turned.affine, turned.shape), self.share.shape)
        share = sampler.linear(torch.from_numpy(self.share), fill=0).numpy()[:, :, 0]
        passed = share.cumsum(axis=1)
        runs = passed - np.maximum.accumulate(np.where(share < _GAP_SHARE, passed - share, 0), axis=1)
        chords = blur(torch.from_numpy(runs.max(axis=1))[:, None, None], _SMOOTHING_MM / PIXEL_MM).flatten().numpy()
        line = chords.argmax()
        last = runs[line].argmax()
        middle = np.interp(passed[line, last] - runs[line, last] / 2, passed[line], np.arange(share.shape[1]) + 0.5)
        ends = np.array([[line, middle + end * chords[line], 0] for end in (-0.5, 0.5)])
        return self.grid.to_patient(turned.to_patient(ends))

    @property
    def outlines_mm(self) -> list[np.ndarray]:
        smooth = blur(torch.from_numpy(self.share), 1.0).numpy()[:, :, 0]
        return [self.grid.to_patient(np.pad(ring, ((0, 0), (0, 1)))) for ring in trace(smooth, keyholes=False)]


def section_of(result: Segmentation, muscle: Muscle, point_mm: np.ndarray, axes: np.ndarray) -> Section | None:
    """A muscle in the plane through a point along the first two of some axes; None if it does not reach there."""
    labels, scan = result.labels, result.scan
    part = labels.grid.crop(labels.boxes[muscle])
    around = Grid.around(part.corners_mm(part.spacing_mm), affine_from(axes * PIXEL_MM, point_mm))
    level = round(around.to_index(point_mm)[2])
    if not 0 <= level < around.shape[2]:
        return None
    plane = around.crop(np.s_[:, :, level : level + 1])
    indices = affine_indices(np.linalg.solve(labels.grid.affine, plane.affine), plane.shape).numpy()
    share, total = np.zeros((2, *plane.shape))
    for voxels, weights in _neighbours(indices, labels.grid.shape):
        inside = labels.values[voxels] == muscle.value
        share += weights * inside
        total += weights * np.where(inside, scan.voxels[voxels], 0)
    if share.sum() * PIXEL_MM**2 < _MIN_AREA_MM2 or share.max() < 0.5:
        return None
    box = grow(bounding_box(share > 0), 3, plane.shape)
    mean = float(total.sum() / share.sum() * scan.slope + scan.intercept)
    return Section(share[box].astype(np.float32), plane.crop(box), mean)


def _neighbours(indices: np.ndarray, shape: tuple[int, ...]) -> Iterator[tuple[tuple[np.ndarray, ...], np.ndarray]]:
    """The eight voxels around places (3, ...), with their trilinear weights. No more of a large scan is touched."""
    sides = []
    for line, size in zip(indices, shape, strict=True):
        within, clipped = np.abs(line - (size - 1) / 2) <= size / 2, line.clip(0, size - 1)
        low = clipped.astype(np.intp)
        further = (clipped - low).astype(np.float32)
        sides.append([(low, (1 - further) * within), (np.minimum(low + 1, size - 1), further * within)])
    for (x, x_weight), (y, y_weight), (z, z_weight) in itertools.product(*sides):
        yield (x, y, z), x_weight * y_weight * z_weight
