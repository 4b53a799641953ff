"""Drawing a patch from a prepared case.

``StartPatchd`` opens a patch; MONAI's lazy spatial transforms (RandRotated, RandZoomd,
RandSpatialCropd) then only move it; ``ReadPatchd`` reads image and label there, in one interpolation.
"""

from typing import Any

import numpy as np
import torch
from monai.data import MetaTensor
from monai.transforms import LazyTransform, Randomizable, Transform

from ...core.filters import spread
from ...core.geometry import Grid, affine_from, transform
from ...core.sample import Sampler
from ...core.structures import MUSCLES, mirrored_classes
from ...pipeline.step1_locate.intensity import AIR_HU
from ..data.prepare import PreparedCase, Volume


class StartPatchd(Randomizable, Transform):
    """Turn a prepared case into an ``image`` that has a place in the head but no voxels yet.

    Args:
        size: its size in voxels, along right, front and up.
        spacing_mm: its voxel size.
        near_muscle: the chance that it is centred on a voxel of a muscle drawn at random.
        simulated: the chance that it is read from a simulated CBCT of the case, if there is one.
    """

    def __init__(self, *, size: list[int], spacing_mm: float, near_muscle: float, simulated: float = 0) -> None:
        self.size, self.spacing_mm, self.near_muscle, self.simulated = size, spacing_mm, near_muscle, simulated

    def __call__(self, case: PreparedCase) -> dict[str, Any]:
        simulated = bool(case.simulated) and self.R.rand() < self.simulated
        volume = case.simulated[self.R.randint(len(case.simulated))] if simulated else case.volume
        if volume.points_mm and self.R.rand() < self.near_muscle:
            points = volume.points_mm[self.R.randint(len(volume.points_mm))]
            centre = points[self.R.randint(len(points))]
        else:
            centre = volume.grid.to_patient(self.R.uniform(0.15, 0.85, 3) * volume.grid.shape)
        affine = affine_from(np.eye(3) * self.spacing_mm, centre - np.multiply(self.size, self.spacing_mm / 2))
        placeholder = MetaTensor(torch.zeros((), dtype=torch.uint8).expand(1, *self.size), torch.tensor(affine))
        return {"image": placeholder, "volume": volume, "simulated": simulated}


class ReadPatchd(Randomizable, LazyTransform):
    """Read ``image`` (HU) and ``label`` where the lazy transforms have left the patch.

    Args:
        warps: smooth random displacements, each as (distance between knots, standard deviation) in mm.

    If the case knows its head's pose, ``head_mm`` (3, x, y, z) gives each voxel's place in the head.
    """

    def __init__(self, *, warps: list[tuple[float, float]] | None = None) -> None:
        super().__init__(lazy=True)
        self.warps = warps or []

    @property
    def requires_current_data(self) -> bool:
        return False

    def __call__(self, data: dict[str, Any], lazy: bool | None = None) -> dict[str, Any]:
        volume: Volume = data["volume"]
        grid = Grid(tuple(data["image"].peek_pending_shape()), data["image"].peek_pending_affine().numpy())
        knots_mm = self._knots_mm(grid)
        box = volume.grid.box_around(np.vstack([knots_mm.reshape(-1, 3), volume.centre_mm]))
        near, device = volume.grid.crop(box), volume.image.device
        sampler = Sampler(spread(near.to_index(knots_mm), grid.shape, device), near.shape)
        image, label = sampler.linear(volume.image[box], fill=AIR_HU), sampler.nearest(volume.label[box])
        patch = {"image": image[None], "label": label[None], "simulated": data["simulated"]}
        if volume.to_head is not None:
            patch["head_mm"] = spread(transform(volume.to_head, knots_mm), grid.shape, device)
        return patch

    def _knots_mm(self, grid: Grid) -> np.ndarray:
        """The patient positions of a coarse lattice that spans the patch, warped."""
        counts = [size // 6 + 2 for size in grid.shape]
        lines = [np.linspace(0, size - 1, count) for size, count in zip(grid.shape, counts, strict=True)]
        knots = grid.to_patient(np.stack(np.meshgrid(*lines, indexing="ij"), -1))
        for distance_mm, deviation_mm in self.warps:
            shape = (grid.spacing_mm * grid.shape / distance_mm + self.R.uniform(1, 2, 3)).astype(int)
            shifts = self.R.normal(0, deviation_mm * self.R.rand(), (*shape, 3))
            knots += spread(shifts, tuple(counts)).movedim(0, -1).numpy()
        return knots


class RandMirrord(Randomizable, Transform):
    """Mirror ``image`` and ``label`` from left to right, and swap the labels of the two sides."""

    def __init__(self, *, prob: float = 0.5) -> None:
        self.prob = prob

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        if self.R.rand() >= self.prob:
            return data
        label = data["label"].flip(1)
        swapped = label.new_tensor(mirrored_classes(MUSCLES)).index_select(0, label.flatten().int()).view(label.shape)
        return {**data, "image": data["image"].flip(1), "label": swapped}
