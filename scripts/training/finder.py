"""Training the finder, which says of each coarse voxel whether it is near a muscle and where in the head."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from monai.losses import DiceLoss
from monai.transforms import Randomizable, Transform
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from ..core.errors import InputError
from ..core.label_map import LabelMap
from ..core.resample import resample
from ..core.scan import Scan
from ..networks.model import FINDER_UNIT_MM
from ..pipeline.step1_locate.intensity import AIR_HU, estimate_intensity_scale
from ..pipeline.step1_locate.jaws import coarse_copy
from ..pipeline.step1_locate.pose import centroids_mm, head_pose
from .data.dataset import PatchDataset
from .data.prepare import Volume
from .transforms.appearance import emptied

_SPACING_MM = 4.5
"""Finer than the finder's own, since reading a patch blurs once more."""
_NEAR_SHARE = 0.06


class FinderDataset(PatchDataset):
    """Whole scans, coarse, labelled 1 near any muscle, with the pose of each head."""

    def prepare(self, scan: Scan, labels: LabelMap) -> Volume:
        centroids = centroids_mm(labels)
        whole = {
            muscle: centroids[muscle]
            for muscle, box in labels.boxes.items()
            if all(side.start > 0 and side.stop < size for side, size in zip(box, labels.grid.shape, strict=True))
        }
        if len(centroids) < 4:
            raise InputError("training the finder needs four muscles or more in every case")
        image, grid = coarse_copy(scan.canonical(), estimate_intensity_scale(scan), _SPACING_MM)
        near = (resample(labels.values > 0, labels.grid, grid) > _NEAR_SHARE).astype(np.uint8)
        return replace(Volume.of(image, near, grid), to_head=head_pose(whole if len(whole) >= 4 else centroids))


class RandDentalFieldd(Randomizable, Transform):
    """Keep only a small round field about the teeth or one ramus, with air and no ``label`` beyond it."""

    def __init__(self, *, prob: float) -> None:
        self.prob = prob

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        if self.R.rand() >= self.prob:
            return data
        centre_mm = self.R.uniform([-45, 0, -55], [45, 50, 0]) * [self.R.rand() < 0.5, 1, 1]
        x, y, z = data["head_mm"] - data["image"].new_tensor(centre_mm).view(3, 1, 1, 1)
        height = (z + y * self.R.normal(0, 0.15)).abs()
        beyond = (torch.hypot(x, y) > self.R.uniform(40, 85)) | (height > self.R.uniform(25, 65))
        return emptied(data, beyond)


class FinderTargetd(Randomizable, Transform):
    """Mirror half of all patches, make some into decoys, and stack ``label`` with ``head_mm``.

    A decoy is a patch turned over, or given MRI's grey values: the finder must see no jaws in it.
    """

    def __init__(self, *, decoy: float) -> None:
        self.decoy = decoy

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        image, target = data["image"], torch.cat([data["label"], data["head_mm"] / FINDER_UNIT_MM])
        if self.R.rand() < 0.5:
            image, target = image.flip(1), target.flip(1) * target.new_tensor([1, -1, 1, 1]).view(4, 1, 1, 1)
        if self.R.rand() < self.decoy:
            image = self._like_mri(image) if self.R.rand() < 0.2 else self._reoriented(image)
            target = torch.zeros_like(target)
        return {"image": image, "label": target}

    def _reoriented(self, image: Tensor) -> Tensor:
        while True:
            order, flipped = self.R.permutation(3) + 1, np.flatnonzero(self.R.rand(3) < 0.5) + 1
            if self.R.rand() < 0.5:
                order = np.array([1, 2, 3])
            if order.tolist() != [1, 2, 3] or set(flipped) - {1}:
                return image.permute(0, *order.tolist()).flip(flipped.tolist())

    def _like_mri(self, image: Tensor) -> Tensor:
        uniform = self.R.uniform
        knots_hu = [AIR_HU, -500, -100, 30, 80, 250, 1000]
        values = [AIR_HU, -300, uniform(0, 1500), 0, uniform(-200, 200), uniform(-800, -200), uniform(-1000, -600)]
        return image.new_tensor(np.interp(image.cpu().numpy(), knots_hu, values))


class FinderLoss(nn.Module):
    """Dice and cross-entropy for the nearness, and smooth L1 for the coordinates where it is near."""

    def __init__(self) -> None:
        super().__init__()
        self.dice = DiceLoss(sigmoid=True, batch=True, smooth_nr=1, smooth_dr=1)

    def forward(self, outputs: list[Tensor], target: Tensor) -> Tensor:
        output, near = outputs[0].float(), target[:, :1]
        errors = smooth_l1_loss(output[:, 1:], target[:, 1:], beta=0.05, reduction="none")
        coordinates = (errors * near).sum() / near.sum().clamp(min=100)
        nearness = self.dice(output[:, :1], near) + 10 * binary_cross_entropy_with_logits(output[:, :1], near)
        return nearness + coordinates
