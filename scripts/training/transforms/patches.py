"""Drawing a patch from a prepared case.

``LoadPreparedd`` maps the case's image and label. ``RandPatchd`` and MONAI's lazy spatial transforms (RandRotated,
RandZoomd, RandSpatialCropd) then only note how the patch lies, and ``ResamplePatchd`` reads it in one interpolation.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from monai.data import MetaTensor
from monai.transforms import LazyTransform, Randomizable, Transform
from monai.utils import LazyAttr, TraceKeys
from torch import Tensor

from ...core.errors import SettingError
from ...core.filters import spread, upload
from ...core.geometry import Grid, affine_from, transform
from ...core.sample import Sampler
from ...core.structures import MUSCLES
from ...networks.device import pick_device
from ...pipeline.step1_locate.intensity import AIR_HU
from ..data.dataset import PreparedCase
from ..data.prepare import Volume

_INWARDS_MM = 400.0
_NEAREST_MODES = {"nearest", "nearest-exact", "0"}
_LINEAR_MODES = {"linear", "bilinear", "trilinear", "area", "1"}


class LoadPreparedd(Randomizable, Transform):
    """Give a prepared case's ``image`` and ``label`` or, with the chance ``simulated``, those of a simulated CBCT."""

    def __init__(self, *, simulated: float = 0.0) -> None:
        self.simulated = simulated

    def __call__(self, case: PreparedCase) -> dict[str, Any]:
        simulated = bool(case.simulated) and self.R.rand() < self.simulated
        volume = case.simulated[self.R.randint(len(case.simulated))]() if simulated else case.real()
        image, label = (
            MetaTensor(torch.from_numpy(array)[None], torch.tensor(volume.grid.affine))
            for array in (volume.image, volume.label)
        )
        return {"image": image, "label": label, "volume": volume, "simulated": simulated}


class _Lazy(Randomizable, LazyTransform):
    def __init__(self) -> None:
        super().__init__(lazy=True)

    @property
    def requires_current_data(self) -> bool:
        return False


class RandPatchd(_Lazy):
    """Lazily crop ``image`` and ``label`` to an upright patch.

    Args:
        size: its size in voxels, along right, front and up.
        spacing_mm: its voxel size.
        near_muscle: the chance that it is drawn around a voxel of a muscle drawn at random.
    """

    def __init__(self, *, size: list[int], spacing_mm: float, near_muscle: float) -> None:
        super().__init__()
        self.size, self.spacing_mm, self.near_muscle = tuple(size), float(spacing_mm), near_muscle

    def __call__(self, data: dict[str, Any], lazy: bool | None = None) -> dict[str, Any]:
        volume: Volume = data["volume"]
        if len(volume.points_mm) and self.R.rand() < self.near_muscle:
            # A large patch about an outer muscle would be half air, so it is drawn towards the middle.
            inwards = np.minimum(np.multiply(self.size, self.spacing_mm) / _INWARDS_MM, 0.5)
            centre = volume.points_mm[self.R.randint(len(volume.points_mm))]
            centre = centre + inwards * (volume.points_mm.mean(axis=0) - centre)
        else:
            centre = volume.grid.to_patient(self.R.uniform(0.15, 0.85, 3) * volume.grid.shape)
        affine = affine_from(np.eye(3) * self.spacing_mm, centre - np.multiply(self.size, self.spacing_mm / 2))
        for key in ("image", "label"):
            step = torch.tensor(np.linalg.solve(data[key].peek_pending_affine().numpy(), affine))
            data[key].push_pending_operation({LazyAttr.AFFINE: step, LazyAttr.SHAPE: self.size})
        return {**data, "spacing_mm": self.spacing_mm}


class ResamplePatchd(_Lazy):
    """Apply the pending operations of ``image`` and ``label``, several times as fast as MONAI does.

    What lies beyond the scan is air. If the case knows its head's pose, ``head_mm`` (3, x, y, z) gives each voxel's
    place in the head.

    Args:
        warps: smooth random displacements, each as (distance between knots, greatest standard deviation) in mm.
        device: where the patch is made and augmented. A loader's workers always use the CPU.
    """

    def __init__(self, *, warps: list[tuple[float, float]] | None = None, device: str | torch.device = "cpu") -> None:
        super().__init__()
        self.warps, self.device = warps or [], pick_device(device)

    def __call__(self, data: dict[str, Any], lazy: bool | None = None) -> dict[str, Any]:
        image, label, volume = data["image"], data["label"], data["volume"]
        source, grid = Grid(tuple(image.shape[1:]), image.affine.numpy()), _pending_grid(image)
        if image.shape != label.shape or not grid.matches(_pending_grid(label)):
            raise SettingError("each spatial transform in train#place needs the keys image and label")
        _require_modes(label, "label", _NEAREST_MODES)
        _require_modes(image, "image", _NEAREST_MODES | _LINEAR_MODES)
        device = torch.device("cpu") if torch.utils.data.get_worker_info() else self.device

        knots_mm = self._knots_mm(grid)
        box = source.box_around(np.vstack([knots_mm.reshape(-1, 3), source.corners_mm().mean(axis=0)]))
        near = source.crop(box)
        sampler = Sampler(spread(near.to_index(knots_mm), grid.shape, device), near.shape)
        intensities, values = (upload(each.as_tensor()[0][box], device) for each in (image, label))
        read = sampler.nearest if _NEAREST_MODES & set(_modes(image)) else sampler.linear
        patch = {
            "image": read(intensities, fill=int(AIR_HU)).float()[None],
            "label": whole_labels(sampler.nearest(values))[None],
            "simulated": data["simulated"],
            "spacing_mm": data["spacing_mm"],
        }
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
        self.twins = np.arange(256, dtype=np.uint8)
        self.twins[[muscle.value for muscle in MUSCLES]] = [muscle.twin.value for muscle in MUSCLES]

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        if self.R.rand() >= self.prob:
            return data
        label = look_up(self.twins, whole_labels(data["label"]).flip(1))
        return {**data, "image": data["image"].flip(1), "label": label}


def whole_labels(label: Tensor) -> Tensor:
    """A label as a plain uint8 tensor. MONAI's transforms hand it on as floats."""
    label = label.as_subclass(Tensor)
    if label.is_floating_point() and not torch.equal(label, label.round()):
        raise SettingError("a transform in train#preprocessing blends the values of label; its mode must be nearest")
    return label.to(torch.uint8)


def look_up(table: np.ndarray, label: Tensor) -> Tensor:
    """``table[label]``, on the label's device."""
    return upload(table, label.device).index_select(0, label.flatten().int()).view(label.shape)


def _pending_grid(image: MetaTensor) -> Grid:
    return Grid(tuple(image.peek_pending_shape()), image.peek_pending_affine().numpy())


def _modes(image: MetaTensor) -> Iterator[str]:
    """The interpolation modes that were asked for. MONAI's random transforms nest their notes."""
    for notes in image.pending_operations:
        while notes := notes.get(TraceKeys.EXTRA_INFO) or {}:
            if notes.get("mode") is not None:
                yield str(notes["mode"])


def _require_modes(image: MetaTensor, key: str, allowed: set[str]) -> None:
    if others := set(_modes(image)) - allowed:
        choices = "nearest" if allowed == _NEAREST_MODES else "bilinear or nearest"
        raise SettingError(f"the mode of {key} in train#place must be {choices}, not {min(others)}")
