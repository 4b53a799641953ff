"""Training the landmarker, which says of each block of voxels whether a landmark is near, and where."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from monai.transforms import Randomizable, Transform
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from ..core.errors import InputError
from ..core.filters import upload
from ..core.landmarks import LANDMARKS, MIRRORED_LANDMARKS
from ..io.read.datasets import Record
from ..io.read.labelled_case import LabelledCase
from ..networks.model import LANDMARK_PRIOR_LOGIT, LANDMARK_UNIT_MM
from .data.prepare import Volume, intensity_scale_at, muscle_corners_mm

_NEAR_MM = 4.0
"""The standard deviation of the bell around a landmark that counts as near it."""
_FAR_AWAY = 1e4


def with_landmarks(records: list[Record]) -> list[Record]:
    """The cases that have landmarks."""
    if marked := [record for record in records if "landmarks" in record]:
        return marked
    raise InputError("no case has landmarks; they go in the dataset's folder landmarks, as <case>.json")


@dataclass(frozen=True, kw_only=True)
class AroundSkull:
    """Prepares the skull around the muscles. Its label is 1 throughout, until a transform ends the scan."""

    spacing_mm: float = 1.0
    margin_mm: float = 75.0

    def __call__(self, case: LabelledCase) -> Volume:
        scan = case.scan.canonical()
        kept = scan.grid.crop(scan.grid.box_around(muscle_corners_mm(case.labels, self.margin_mm)))
        grid = kept.with_spacing(self.spacing_mm)
        image = intensity_scale_at(scan, case.labels, calibrate=True).resample(scan, grid)
        landmarks_mm = np.full((len(LANDMARKS), 3), np.nan) if case.landmarks_mm is None else case.landmarks_mm
        shown_mm = landmarks_mm[~np.isnan(landmarks_mm[:, 0])]
        return Volume(
            image.round().astype(np.int16, order="C"), np.ones(grid.shape, np.uint8), grid, shown_mm, None, landmarks_mm
        )


class LandmarkTargetd(Randomizable, Transform):
    """Mirror half of all patches, and make ``target`` the landmarks' places in mm from the first voxel.

    A landmark that the patch does not show is put far away.
    """

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        image, in_scan, indices = data["image"], data["label"][0], np.nan_to_num(data["landmarks"], nan=-_FAR_AWAY)
        nearest = np.ravel_multi_index(tuple(indices.round().astype(int).T), in_scan.shape, mode="clip")
        if self.R.rand() < 0.5:
            order = list(MIRRORED_LANDMARKS)
            image, nearest, indices = image.flip(1), nearest[order], indices[order]
            indices[:, 0] = in_scan.shape[0] - 1 - indices[:, 0]
        shown = in_scan.flatten().index_select(0, upload(nearest, image.device)) > 0
        places_mm = upload((indices * data["spacing_mm"]).astype(np.float32), image.device)
        return {"image": image, "target": places_mm.masked_fill(~shown[:, None], -_FAR_AWAY)}


class LandmarkLoss(nn.Module):
    """Cross-entropy for the nearness of each landmark, and smooth L1 for the way to it from the blocks near it."""

    def __init__(self, *, spacing_mm: float) -> None:
        super().__init__()
        self.spacing_mm = spacing_mm

    def forward(self, output: Tensor, places_mm: Tensor) -> Tensor:
        logits, *ways = output.unflatten(1, (4, len(LANDMARKS))).unbind(1)
        x, y, z = ((2 * torch.arange(size, device=output.device) + 0.5) * self.spacing_mm for size in output.shape[2:])
        centres_mm = (x[:, None, None], y[:, None], z)
        true_mm = [places_mm[:, :, axis, None, None, None] - centres for axis, centres in enumerate(centres_mm)]
        bells = [torch.exp(-0.5 * (way / _NEAR_MM) ** 2) for way in true_mm]
        near = bells[0] * bells[1] * bells[2]
        errors = sum(
            smooth_l1_loss(way, (true / LANDMARK_UNIT_MM).clamp(-3, 3).expand_as(way), beta=0.05, reduction="none")
            for way, true in zip(ways, true_mm, strict=True)
        )
        nearness = binary_cross_entropy_with_logits(logits + LANDMARK_PRIOR_LOGIT, near, reduction="sum")
        return (0.3 * nearness + (errors * near).sum()) / near.sum().clamp(min=200)
