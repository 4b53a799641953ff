"""Training the finder, which says of each coarse voxel whether it is near a muscle and where in the head."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from monai.losses import DiceLoss
from monai.transforms import Randomizable, Transform
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from ..core.filters import upload
from ..core.resample import resample
from ..io.read.labelled_case import LabelledCase
from ..networks.model import FINDER_UNIT_MM
from ..pipeline.segmenter import Segmenter
from ..pipeline.step1_locate.intensity import AIR_HU, estimate_intensity_scale
from ..pipeline.step1_locate.jaws import coarse_copy, find_jaws
from ..pipeline.step1_locate.pose import head_pose
from .data.prepare import Volume, whole_centroids_mm

_NEAR_SHARE = 0.06
_MUSCLES_FOR_A_POSE = 6


@dataclass(frozen=True, kw_only=True)
class CoarseScan:
    """Prepares a whole scan, labelled 1 near any muscle, with the pose of its head.

    Args:
        spacing_mm: finer than the finder's own, since reading a patch blurs once more.
    """

    spacing_mm: float = 4.5

    def __call__(self, case: LabelledCase) -> Volume:
        scan, labels = case.scan.canonical(), case.labels
        whole = whole_centroids_mm(case.scan, labels)
        # The centroids of cut muscles would tilt the pose, so with too few whole ones the shipped finder's is taken.
        enough = len(whole) >= _MUSCLES_FOR_A_POSE
        to_head = head_pose(whole) if enough else find_jaws(scan, Segmenter().model).to_head
        image, grid = coarse_copy(scan, estimate_intensity_scale(scan), self.spacing_mm)
        near = (resample(labels.values > 0, labels.grid, grid) > _NEAR_SHARE).astype(np.uint8)
        return replace(Volume.of(image, near, grid), to_head=to_head)


class RandDentalFieldd(Randomizable, Transform):
    """Keep only a small round field about the teeth or one ramus, with air and no ``label`` beyond it."""

    def __init__(self, *, prob: float) -> None:
        self.prob = prob

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        if self.R.rand() >= self.prob:
            return data
        centre_mm = self.R.uniform([-45, 0, -55], [45, 50, 0]) * [self.R.rand() < 0.5, 1, 1]
        x, y, z = (axis - centre for axis, centre in zip(data["head_mm"], centre_mm, strict=True))
        height = (z + y * self.R.normal(0, 0.15)).abs()
        beyond = (torch.hypot(x, y) > self.R.uniform(40, 85)) | (height > self.R.uniform(25, 65))
        return {
            **data,
            "image": data["image"].masked_fill(beyond, AIR_HU),
            "label": data["label"].masked_fill(beyond, 0),
        }


class FinderTargetd(Randomizable, Transform):
    """Mirror half of all patches, make some into decoys, and stack ``label`` and ``head_mm`` as ``target``.

    A decoy has its axes exchanged or reversed, or has MRI's intensities: the finder must see no jaws in it.
    """

    def __init__(self, *, decoy: float) -> None:
        self.decoy = decoy

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        image, target = data["image"], torch.cat([data["label"], data["head_mm"] / FINDER_UNIT_MM])
        if self.R.rand() < 0.5:
            image, target = image.flip(1), target.flip(1)
            target[1].neg_()
        if self.R.rand() < self.decoy:
            image = self._like_mri(image) if self.R.rand() < 0.2 else self._reoriented(image)
            target = torch.zeros_like(target)
        return {"image": image, "target": target}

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
        return upload(np.interp(image.cpu().numpy(), knots_hu, values).astype(np.float32), image.device)


class FinderLoss(nn.Module):
    """Dice and cross-entropy for the nearness, and smooth L1 for the coordinates where it is near."""

    def __init__(self) -> None:
        super().__init__()
        self.dice = DiceLoss(sigmoid=True, batch=True, smooth_nr=1, smooth_dr=1)

    def forward(self, output: Tensor, target: Tensor) -> Tensor:
        near = target[:, :1]
        errors = smooth_l1_loss(output[:, 1:], target[:, 1:], beta=0.05, reduction="none")
        coordinates = (errors * near).sum() / near.sum().clamp(min=100)
        nearness = self.dice(output[:, :1], near) + 10 * binary_cross_entropy_with_logits(output[:, :1], near)
        return nearness + coordinates
