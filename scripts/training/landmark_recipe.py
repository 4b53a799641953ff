"""Training the landmarker on small patches around each landmark."""

from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np
import torch
from monai.transforms import Randomizable, Transform
from scipy.spatial.transform import Rotation
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from ..core.errors import InputError, SettingError
from ..core.geometry import transform
from ..core.landmark_table import LANDMARK_KINDS, LANDMARKS, kind_of
from ..core.landmarks import skull_pose
from ..core.sample import Sampler
from ..io.read.datasets import Record
from ..io.read.labelled_case import LabelledCase
from ..networks.landmark_net import LANDMARK_PATCH_VOXELS
from ..pipeline.step1_locate.intensity import AIR_HU
from ..pipeline.step1_locate.skull import skull_volume
from .data.dataset import PreparedCase
from .data.prepare import Volume

_DECOY_MM = (28.0, 40.0)
_NEAR_VOXELS = 3.5
"""The standard deviation of the bell around a landmark within which cells must vote for it."""


def with_landmarks(records: list[Record]) -> list[Record]:
    """The cases that have landmarks."""
    if marked := [record for record in records if "landmarks" in record]:
        return marked
    raise InputError("no case has landmarks; they go in the dataset's folder landmarks, as <case>.json or .mrk.json")


@dataclass(frozen=True)
class AroundSkull:
    """Prepares the skull as inference does. Its ``points_mm`` are the landmarks in order, and NaN where it has none."""

    def __call__(self, case: LabelledCase) -> Volume:
        to_head = skull_pose(case.landmarks_mm)
        image, grid = skull_volume(case.scan.canonical(), to_head)
        points_mm = np.array([case.landmarks_mm.get(name, np.full(3, np.nan)) for name in LANDMARKS])
        return Volume(image.round().astype(np.int16, order="C"), np.zeros(0, np.uint8), grid, points_mm, to_head)


@lru_cache(maxsize=64)
def _loaded(load: Any) -> Volume:
    """Mapping a case's files takes longer than drawing so small a patch."""
    return load()


@cache
def _voxel_offsets() -> Tensor:
    """Each voxel's place from the centre of a patch, as (3, x, y, z)."""
    return torch.tensor(np.indices((LANDMARK_PATCH_VOXELS,) * 3) - (LANDMARK_PATCH_VOXELS - 1) / 2).float()


class RandLandmarkPatchd(Randomizable, Transform):
    """Draw a patch near one landmark of a prepared case, in the head's frame and mirrored to its right side.

    ``target`` is the landmark's place in voxels from the centre, 1 if it is shown, and the number of its kind.

    Args:
        shift_mm: the greatest standard deviation, along each axis, of the landmark's distance from the centre.
        degrees: the standard deviation of the rotation about each axis.
        stretch: that of the stretch and the shear.
        bend_mm: that of each term of a quadratic warp, at 20 mm from the landmark.
        decoy: the chance that the patch misses the landmark, which then counts as not shown.
        simulated: the chance that it comes from a simulated CBCT, if the case has any.
    """

    def __init__(
        self,
        *,
        size: list[int],
        spacing_mm: float,
        shift_mm: float,
        degrees: float,
        stretch: float,
        bend_mm: float,
        decoy: float,
        simulated: float = 0.0,
    ) -> None:
        if list(size) != [LANDMARK_PATCH_VOXELS] * 3:
            raise SettingError(f"the landmarker's patch_size is {LANDMARK_PATCH_VOXELS} a side; change spacing_mm")
        self.spacing_mm, self.shift_mm, self.degrees, self.stretch = float(spacing_mm), shift_mm, degrees, stretch
        self.bend_mm, self.decoy, self.simulated = bend_mm, decoy, simulated

    def __call__(self, case: PreparedCase) -> dict[str, Any]:
        simulated = bool(case.simulated) and self.R.rand() < self.simulated
        volume = _loaded(case.simulated[self.R.randint(len(case.simulated))] if simulated else case.real)
        number = self.R.choice(np.flatnonzero(~np.isnan(volume.points_mm[:, 0])))
        name, decoy = LANDMARKS[number], self.R.rand() < self.decoy
        shift_mm = self.R.normal(0, self.shift_mm * self.R.uniform(0.25, 1), 3)
        if decoy:
            shift_mm *= self.R.uniform(*_DECOY_MM) / np.linalg.norm(shift_mm)
        place = shift_mm / self.spacing_mm
        mirrored = name.endswith("_left") or (name == kind_of(name) and self.R.rand() < 0.5)
        image = self._read(volume, volume.points_mm[number], place, mirrored)
        return {
            "image": image[None],
            "label": torch.ones(1, *image.shape, dtype=torch.uint8),
            "target": torch.tensor([*place, not decoy, LANDMARK_KINDS.index(kind_of(name))], dtype=torch.float32),
            "simulated": simulated,
            "spacing_mm": self.spacing_mm,
        }

    def _read(self, volume: Volume, point_mm: np.ndarray, place: np.ndarray, mirrored: bool) -> Tensor:
        """The warp is about the landmark, which therefore stays at its place."""
        assert volume.to_head is not None
        rotation = Rotation.from_rotvec(self.R.normal(0, self.degrees, 3), degrees=True).as_matrix()
        linear = rotation @ (np.eye(3) * self.R.normal(1, self.stretch) + self.R.normal(0, self.stretch, (3, 3)))
        bend = self.R.normal(0, self.bend_mm * self.spacing_mm / 20**2, (3, 6))
        to_index = np.linalg.inv(volume.to_head @ volume.grid.affine)[:3, :3] * [-1 if mirrored else 1, 1, 1]
        terms = torch.tensor(to_index @ np.hstack([linear, bend]) * self.spacing_mm, dtype=torch.float32)
        way = _voxel_offsets().flatten(1) - torch.tensor(place, dtype=torch.float32)[:, None]
        indices = terms @ torch.cat([way, way * way, way * way.roll(1, 0)])
        indices += torch.tensor(transform(np.linalg.inv(volume.grid.affine), point_mm), dtype=torch.float32)[:, None]
        last = np.array(volume.image.shape) - 1
        low, high = (np.clip(end.numpy().astype(int), 0, last) for end in (indices.amin(1), indices.amax(1) + 1))
        near = volume.image[tuple(map(slice, low, high + 1))].astype(np.float32)
        indices = (indices - torch.tensor(low)[:, None]).view(_voxel_offsets().shape)
        return Sampler(indices, near.shape).linear(torch.from_numpy(near), fill=AIR_HU)


class RandEndNearLandmarkd(Randomizable, Transform):
    """End the scan at a plane within ``reach_mm`` of the landmark, which is not shown if it lies beyond."""

    def __init__(self, *, prob: float, reach_mm: float) -> None:
        self.prob, self.reach_mm = prob, reach_mm

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        if self.R.rand() >= self.prob:
            return data
        image, target = data["image"], data["target"].clone()
        normal = self.R.normal(0, [0.1, 0.25, 1] if self.R.rand() < 0.55 else [1, 1, 0.15])
        outwards = torch.tensor(normal / np.linalg.norm(normal), dtype=torch.float32)
        inside_mm = self.R.uniform(-self.reach_mm, self.reach_mm)
        end = target[:3] @ outwards + inside_mm / data["spacing_mm"]
        beyond = torch.tensordot(outwards, _voxel_offsets(), dims=1) > end
        target[3] *= inside_mm > 0
        fill_hu = AIR_HU if self.R.rand() < 0.8 else self.R.uniform(-600, 40)
        return {**data, "image": image.masked_fill(beyond, fill_hu), "target": target}


class LandmarkLoss(nn.Module):
    """The distance of the answer and of the near cells' votes from the landmark, and whether it is shown."""

    def forward(self, outputs: list[Tensor], target: Tensor) -> Tensor:
        own = (torch.arange(len(target), device=target.device), target[:, 4].long())
        answer, votes = (output[own] for output in outputs)
        place, shown = target[:, :3], target[:, 3]
        places, centres = votes[..., :3], (votes[..., :3] - votes[..., 3:6]).detach()
        near = (-0.5 * ((centres - place[:, None]) / _NEAR_VOXELS).square().sum(2)).softmax(1)
        misses = _length(answer[:, :3] - place) + (near * (_length(places - place[:, None]) - 0.3 * votes[..., 6])).sum(
            1
        )
        # A point just beyond the scan's end is still placed, so that inference can see that it lies there.
        weights = (place.norm(dim=1) < LANDMARK_PATCH_VOXELS * 0.65) * (0.3 + 0.7 * shown)
        return (misses * weights).mean() + 1.5 * binary_cross_entropy_with_logits(answer[:, 3], shown)


def _length(vectors: Tensor) -> Tensor:
    return (vectors.square().sum(-1) + 0.05).sqrt()
