"""What the random changes to a patch share.

None of them reads a value back from the patch, so on a GPU they never wait for it.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import torch
from monai.transforms import RandomizableTransform
from torch import Tensor

from ...core.filters import blur, filter_axes, gaussian_rows, upload
from .patches import whole_labels

_NOISE_STARTS = 1 << 21


@cache
def _stored_noise(count: int, device: torch.device) -> Tensor:
    return torch.randn(count, generator=torch.Generator().manual_seed(0)).to(device)


@dataclass
class Patch:
    """An image in HU and its label, both (x, y, z) along right, front and up, with the means to vary them."""

    image: Tensor
    label: Tensor
    spacing_mm: float
    random: np.random.RandomState

    @cached_property
    def axes_mm(self) -> tuple[Tensor, Tensor, Tensor]:
        """The voxels' positions from the first voxel, shaped to broadcast."""
        x, y, z = (torch.arange(size, device=self.image.device) * self.spacing_mm for size in self.image.shape)
        return x[:, None, None], y[:, None], z

    @property
    def extent_mm(self) -> np.ndarray:
        return np.multiply(self.image.shape, self.spacing_mm)

    def blurred(self, volume: Tensor, sigma_mm: Any) -> Tensor:
        return blur(volume.float(), np.divide(sigma_mm, self.spacing_mm))

    def noise(self) -> Tensor:
        """White noise of unit deviation, not to be changed in place: a random stretch of a long, stored run."""
        start, count = self.random.randint(_NOISE_STARTS), self.image.numel()
        return _stored_noise(count + _NOISE_STARTS, self.image.device)[start : start + count].view(self.image.shape)

    def field(self, scale_mm: Any) -> Tensor:
        """Random values of unit deviation that vary smoothly over about this distance along each axis."""
        matrices = []
        for size, scale in zip(self.image.shape, np.broadcast_to(scale_mm, 3) / self.spacing_mm, strict=True):
            rows = gaussian_rows(torch.arange(size) / scale + 1 + self.random.rand(), int(size / scale) + 4, 0.6)
            matrices.append(rows / rows.norm(dim=1, keepdim=True))
        knots = self.random.standard_normal([matrix.shape[1] for matrix in matrices]).astype(np.float32)
        return filter_axes(upload(knots, self.image.device), matrices)

    def pick(self, preference: Tensor) -> Tensor:
        """The flat index, as a tensor of one element, of a random voxel among those of the highest preference."""
        return self.noise().add(preference, alpha=100).argmax().view(1)

    def offsets_mm(self, index: Tensor) -> list[Tensor]:
        """The voxels' positions from the voxel at a flat index, shaped to broadcast."""
        _, rows, columns = self.image.shape
        place = (index // (rows * columns), index // columns % rows, index % columns)
        return [axis - at * self.spacing_mm for axis, at in zip(self.axes_mm, place, strict=True)]


class RandChanged(RandomizableTransform):
    """Changes a patch with the chance ``prob``; one of a simulated CBCT with the chance ``prob_simulated``."""

    def __init__(self, *, prob: float, prob_simulated: float | None = None) -> None:
        super().__init__(prob)
        self.prob_simulated = prob if prob_simulated is None else prob_simulated

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        if self.R.rand() >= (self.prob_simulated if data.get("simulated") else self.prob):
            return data
        patch = Patch(data["image"].as_subclass(Tensor)[0], whole_labels(data["label"])[0], data["spacing_mm"], self.R)
        self.change(patch)
        return {**data, "image": patch.image[None], "label": patch.label[None]}

    def change(self, patch: Patch) -> None:
        """Give the patch a new image, and a new label if need be. Its first tensors are not written to."""
        raise NotImplementedError
