"""Random changes to how a patch looks, wide enough that any one scanner is just another draw.

All take and give ``image`` as a (1, x, y, z) tensor in HU, with z upwards.
"""

from functools import cache
from typing import Any

import numpy as np
import torch
from monai.transforms import RandomizableTransform
from torch import Tensor

from ...core.filters import blur, filter_axes, gaussian_rows
from ...pipeline.step1_locate.intensity import AIR_HU, SOFT_TISSUE_HU

_NOISE_STARTS = 1 << 21


@cache
def _stored_noise(count: int, device: torch.device) -> Tensor:
    return torch.randn(count, generator=torch.Generator().manual_seed(0)).to(device)


class _RandomLook(RandomizableTransform):
    """Changes ``image`` with the chance ``prob``; a simulated CBCT with the chance ``prob_simulated``."""

    def __init__(self, *, prob: float, prob_simulated: float | None = None, spacing_mm: float = 1.0) -> None:
        super().__init__(prob)
        self.prob_simulated = prob if prob_simulated is None else prob_simulated
        self.spacing_mm = spacing_mm

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        if self.R.rand() >= (self.prob_simulated if data.get("simulated") else self.prob):
            return data
        return {**data, "image": self.change(data["image"][0])[None]}

    def change(self, image: Tensor) -> Tensor:
        raise NotImplementedError

    def noise(self, like: Tensor) -> Tensor:
        """White noise of unit deviation, not to be changed in place: a random stretch of a long, stored run."""
        start = self.R.randint(_NOISE_STARTS)
        return _stored_noise(like.numel() + _NOISE_STARTS, like.device)[start : start + like.numel()].view(like.shape)

    def field(self, like: Tensor, scale_mm: Any) -> Tensor:
        """Random values of unit deviation that vary smoothly over about this distance along each axis."""
        matrices = []
        for size, scale in zip(like.shape, np.broadcast_to(scale_mm, 3) / self.spacing_mm, strict=True):
            rows = gaussian_rows(torch.arange(size) / scale + 1 + self.R.rand(), int(size / scale) + 4, 0.6)
            matrices.append(rows / rows.norm(dim=1, keepdim=True))
        knots = self.R.standard_normal([matrix.shape[1] for matrix in matrices]).astype(np.float32)
        return filter_axes(torch.from_numpy(knots).to(like.device), matrices)


class RandResolutiond(_RandomLook):
    """Thick slices in any plane, coarse voxels, or a sharper or softer reconstruction kernel."""

    def change(self, image: Tensor) -> Tensor:
        kind = self.R.rand()
        if kind < 0.45:
            return image + self.R.uniform(-0.8, 1.5) * (image - blur(image, 0.8 / self.spacing_mm))
        if kind < 0.8:
            voxel_mm = np.ones(3)
            voxel_mm[self.R.choice(3, p=[0.1, 0.1, 0.8])] = self.R.uniform(2, 5)
        else:
            voxel_mm = self.R.uniform([1.5, 1], [5.5, 3.5]).take([0, 0, 1])
        steps = voxel_mm / self.spacing_mm
        return filter_axes(image, [self._coarse(*axis) for axis in zip(image.shape, steps, strict=True)])

    def _coarse(self, size: int, step: float) -> Tensor | None:
        """Sample an axis at a coarse step, and interpolate it back as inference would."""
        if step <= 1:
            return None
        centres = torch.arange(-self.R.rand() * step, size + step, step)
        back = (1 - (torch.arange(size)[:, None] - centres).abs() / step).clamp(min=0)
        return back @ gaussian_rows(centres, size, step * self.R.uniform(0.15, 0.35))


class RandScannerIntensityd(_RandomLook):
    """What differs between CT scanners: a little gain, offset, shading and noise, and the density of bone."""

    def change(self, image: Tensor) -> Tensor:
        image = (image - SOFT_TISSUE_HU).mul_(np.exp(self.R.normal(0, 0.1)))
        image.add_((image - 150).clamp_(min=0), alpha=self.R.uniform(-0.35, 0.35))
        image.add_(self.field(image, self.R.uniform(20, 60)), alpha=self.R.uniform(0, 15))
        image.add_(self.noise(image), alpha=25 * self.R.rand() ** 2)
        return image.add_(SOFT_TISSUE_HU + self.R.normal(0, 12))


class RandStreaksd(_RandomLook):
    """Bright and dark rays that fan out from dental metal through a few axial slices."""

    def change(self, image: Tensor) -> Tensor:
        x, y, z = (torch.arange(size, device=image.device) * self.spacing_mm for size in image.shape)
        across = (x - self.R.uniform(-0.3, 1.3) * x[-1])[:, None]
        along = y - self.R.uniform(0.6, 1.5) * y[-1]
        angle, distance = torch.atan2(across, along), torch.hypot(across, along)
        rays = sum(torch.sin(angle * self.R.uniform(4, 90) + self.R.uniform(0, 7)) for _ in range(8)) / 2
        slices = torch.sigmoid(self.R.uniform(1, 7) - (z - self.R.rand() * z[-1]).abs())
        return image + (rays * self.R.uniform(30, 250) * 30 / (distance + 20))[..., None] * slices


class RandConeBeamLookd(_RandomLook):
    """Dental CBCT: weak contrast between fat and muscle, glare near bone and air, shading and noise."""

    def change(self, image: Tensor) -> Tensor:
        uniform = self.R.uniform
        image = image - SOFT_TISSUE_HU
        image.sub_(image.clamp(-uniform(120, 200), uniform(30, 100)), alpha=uniform(0, 0.65))
        image = blur(image, uniform(0.2, 0.9) / self.spacing_mm)
        image.add_(blur(image.clamp(max=1500), uniform(2, 10) / self.spacing_mm), alpha=uniform(-0.05, 0.3))
        tissue = (image / -AIR_HU).add_(1).clamp_(0.2, 1)
        shading = self.field(image, uniform(25, 70)).mul_(uniform(10, 100))
        shading.add_(self.field(image, uniform([8, 8, 4], [25, 25, 25])), alpha=uniform(0, 30))
        noise = blur(self.noise(image), uniform(0.2, 0.9) / self.spacing_mm)
        image.addcmul_(tissue, shading.add_(noise.mul_(uniform(5, 40) / noise[::4].std())))
        return image.mul_(np.exp(uniform(-0.4, 0.3))).add_(SOFT_TISSUE_HU + self.R.normal(0, 25))


class RandFieldOfViewd(RandomizableTransform):
    """End the scan inside the patch, at a flat or a round edge: air, and no ``label``, lie beyond."""

    def __init__(self, *, prob: float, spacing_mm: float = 1.0) -> None:
        super().__init__(prob)
        self.spacing_mm = spacing_mm

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        if self.R.rand() >= self.prob:
            return data
        image = data["image"]
        x, y, z = (
            (torch.arange(size, device=image.device) - size * self.R.uniform(0.3, 0.7)) * self.spacing_mm
            for size in image.shape[1:]
        )
        half_mm = image.shape[-1] * self.spacing_mm / 2
        beyond = torch.zeros(image.shape[1:], dtype=torch.bool, device=image.device)
        kind = self.R.rand()
        if kind < 0.6:
            radius, turn = self.R.choice([self.R.uniform(40, 120), 1000]), self.R.uniform(0, 2 * np.pi)
            offset = radius - self.R.uniform(0, 0.8) * half_mm
            rim = torch.hypot((x - offset * np.cos(turn))[:, None], y - offset * np.sin(turn)) > radius
            beyond |= rim[..., None]
        if kind > 0.35:
            height = (z + y[:, None] * self.R.normal(0, 0.15)) * self.R.choice([-1, 1])
            height -= self.R.uniform(0, 0.8) * half_mm
            beyond |= (height > 0) | (height < -self.R.uniform(70, 300))
        return emptied(data, beyond)


def emptied(data: dict[str, Any], beyond: Tensor) -> dict[str, Any]:
    """A patch with air and no label in some voxels."""
    return {**data, "image": data["image"].masked_fill(beyond, AIR_HU), "label": data["label"].masked_fill(beyond, 0)}
