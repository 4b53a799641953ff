"""Multi-atlas segmentation, the rival method of the CT paper."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from scipy.ndimage import maximum_filter

from ...core.files import sha256
from ...core.filters import blur
from ...core.geometry import Grid, affine_from, fit_pose
from ...core.resample import resample
from ...core.sample import Sampler
from ...core.scan import Scan
from ...core.segmentation import Segmentation
from ...core.structures import MUSCLES, mirrored_classes, muscle_set
from ...io.read.datasets import AVERAGE_CASE, find_cases
from ...pipeline.segmenter import Segmenter
from ...pipeline.step1_locate.crop import crop_to_jaws
from ...pipeline.step2_outline.draw import draw
from ...pipeline.step3_check.conclusion import conclude
from ...training.settings import require_whole
from ..registration.deformable import elastix, register, warp, warped
from .heads import Head, read_head

_WINDOW_HU = (-200, 350)
_KNOT_MM = 10.0
_MUSCLE_HU = (-15.0, 220.0)
_MIRROR = np.diag([-1.0, 1, 1, 1])


class Atlas:
    """Registers every labelled head rigidly, the best few deformably, and fuses their labels.

    The shipped model only supplies the box around the jaws, a first guess of the pose, and the landmarks.

    Args:
        folder: a dataset of labelled scans; by default the average head alone.
        best: how many heads are registered deformably.
    """

    def __init__(self, folder: str | Path | None = None, *, best: int = 8, muscles: str | None = None) -> None:
        require_whole(least=1, best=best)
        elastix()
        self.records = find_cases(folder) if folder else [AVERAGE_CASE]
        self.best, self.muscles = best, muscle_set(muscles or "all")
        self.heads = [read_head(record, margin_mm=30) for record in self.records]
        self.heads += [_mirrored(head) for head in self.heads] if folder else []
        self.model = Segmenter(device="cpu").model

    @cached_property
    def settings(self) -> dict[str, object]:
        files = [Path(record["label"]) for record in self.records]
        atlases = [sha256(file)[:12] if file.is_file() else file.name for file in files]
        return {"atlases": atlases, "best": self.best, "muscles": [muscle.name for muscle in self.muscles]}

    def outline(self, scan: Scan) -> Segmentation:
        crop = crop_to_jaws(scan, self.model)
        shape = tuple(size * 2 // 3 for size in crop.grid.shape)
        stretch = (np.array(crop.grid.shape) - 1) / (np.array(shape) - 1)
        in_head = crop.grid.moved(crop.jaws.to_head)
        coarse = Grid(shape, in_head.affine @ affine_from(np.diag(stretch), 0))
        target = crop.image_hu.clip(*_WINDOW_HU)
        fixed = resample(target, in_head, coarse)
        near = np.zeros(shape, bool)
        near[*(crop.grid.to_index(crop.jaws.points_mm) / stretch).astype(int).T] = True
        near = maximum_filter(near, 11) & (resample(crop.image_hu, in_head, coarse) > -900)

        def moved(head: Head, steps_mm: np.ndarray, to_shape: tuple[int, ...]) -> tuple[np.ndarray, Sampler]:
            sampler = warp(steps_mm, coarse, to_shape, head.grid)
            return warped(head.image_hu.clip(*_WINDOW_HU), sampler, fill=_WINDOW_HU[0]), sampler

        rigid = []
        for head in self.heads:
            steps_mm = register(fixed, moved(head, np.zeros(3), shape)[0], coarse, near)
            posed = _posed(head, coarse, steps_mm)
            rigid.append((np.corrcoef(fixed[near], moved(posed, np.zeros(3), shape)[0][near])[0, 1], posed))
        votes = torch.zeros(len(MUSCLES) + 1, *crop.grid.shape)
        for _, head in sorted(rigid, key=lambda pair: -pair[0])[: self.best]:
            steps_mm = register(fixed, moved(head, np.zeros(3), shape)[0], coarse, near, knot_mm=_KNOT_MM)
            image, sampler = moved(head, steps_mm, crop.grid.shape)
            # A head counts for more where it looks like the scan.
            weight = (blur(torch.from_numpy(image - target) ** 2, 3.0) + 100) ** -1.5
            labels = sampler.nearest(torch.from_numpy(head.labels))
            votes.scatter_add_(0, labels.long()[None], weight[None])
        shares = torch.stack([blur(each, 1.0) for each in votes / votes.sum(0)])
        shares[1:] *= 1.5 * _looks_like_muscle(crop.image_hu)
        outline = draw((shares + 1e-3).log(), crop.grid, scan.grid, MUSCLES, self.muscles)
        # Shares of votes are not calibrated as the network's probabilities are, so they are not checked.
        result = conclude(scan, replace(outline, expected_dice={}), self.muscles, crop.jaws.to_head)
        return replace(result, landmarks=crop.landmarks)


def _posed(head: Head, grid: Grid, rigid_steps_mm: np.ndarray) -> Head:
    """A head moved by the rigid fit whose steps are given."""
    corners_mm = grid.corners_mm()
    reached_mm = corners_mm + rigid_steps_mm[np.ix_([0, -1], [0, -1], [0, -1])].reshape(8, 3)
    return replace(head, grid=head.grid.moved(fit_pose(reached_mm, corners_mm)))


def _mirrored(head: Head) -> Head:
    swapped = np.array(mirrored_classes(MUSCLES), np.uint8)[head.labels]
    return Head(head.image_hu, swapped, head.grid.moved(_MIRROR))


def _looks_like_muscle(image_hu: np.ndarray) -> torch.Tensor:
    smooth = blur(torch.from_numpy(image_hu), 0.6)
    return ((smooth - _MUSCLE_HU[0]) / 15).sigmoid() * ((_MUSCLE_HU[1] - smooth) / 30).sigmoid()
