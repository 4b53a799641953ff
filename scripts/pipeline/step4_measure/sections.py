"""A muscle's section in a plane."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from ...core.contours import trace
from ...core.filters import blur
from ...core.geometry import Grid, affine_from
from ...core.label_map import LabelMap
from ...core.resample import resample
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
        points_mm = self.grid.to_patient(indices)
        spread = np.cov(indices[:, :2].T, aweights=self.share[tuple(indices.T)], bias=True)
        along, across = (self.grid.axes[:, :2] @ np.linalg.eigh(spread)[1]).T[::-1]
        lattice = affine_from(np.column_stack([along, across, self.grid.axes[:, 2]]) * PIXEL_MM, points_mm[0])
        grid = Grid.around(points_mm, lattice)
        share = resample(self.share, self.grid, grid, average=False)[:, :, 0]
        passed = share.cumsum(axis=1)
        runs = passed - np.maximum.accumulate(np.where(share < _GAP_SHARE, passed - share, 0), axis=1)
        chords = blur(torch.from_numpy(runs.max(axis=1))[:, None, None], _SMOOTHING_MM / PIXEL_MM).flatten().numpy()
        line = chords.argmax()
        last = runs[line].argmax()
        own = np.diff(np.maximum(passed[line, : last + 1], passed[line, last] - runs[line, last]), prepend=0)
        own[0] = min(own[0], share[line, 0])
        middle = np.average(np.arange(last + 1), weights=own + 1e-9)
        return grid.to_patient([[line, middle + side * chords[line] / 2, 0] for side in (-1, 1)])

    @property
    def outlines_mm(self) -> list[np.ndarray]:
        smooth = blur(torch.from_numpy(self.share), 1.0).numpy()[:, :, 0]
        return [self.grid.to_patient(np.pad(ring, ((0, 0), (0, 1)))) for ring in trace(smooth, keyholes=False)]


def section_of(labels: LabelMap, muscle: Muscle, point_mm: np.ndarray, axes: np.ndarray) -> Section | None:
    """A muscle in the plane through a point along the first two of some axes; None if it does not reach there."""
    part = labels.grid.crop(labels.box(muscle, 2))
    around = Grid.around(part.corners_mm(), affine_from(axes * PIXEL_MM, point_mm))
    level = round(around.to_index(point_mm)[2])
    if not 0 <= level < around.shape[2]:
        return None
    plane = around.crop(np.s_[:, :, level : level + 1])
    box = labels.grid.box_around(plane.corners_mm(PIXEL_MM))
    share = resample(labels.values[box] == muscle.value, labels.grid.crop(box), plane, average=False)
    section = Section(share, plane)
    return section if section.area_mm2 >= _MIN_AREA_MM2 and share.max() >= 0.5 else None
