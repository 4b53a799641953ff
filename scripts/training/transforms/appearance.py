"""Random changes to how a patch looks, wide enough that any one scanner is just another draw."""

import numpy as np
import torch
from torch import Tensor

from ...core.filters import filter_axes, gaussian_rows, upload
from ...pipeline.step1_locate.intensity import AIR_HU, SOFT_TISSUE_HU
from .base import Patch, RandChanged

_METAL_HU = 1500


class RandResolutiond(RandChanged):
    """Thick slices in any plane, coarse voxels, or a sharper or softer reconstruction kernel."""

    def change(self, patch: Patch) -> None:
        image, kind = patch.image, self.R.rand()
        if kind < 0.55:
            patch.image = image + self.R.uniform(-0.8, 1.8) * (image - patch.blurred(image, 0.8))
            return
        if kind < 0.87:
            voxel_mm = np.ones(3)
            voxel_mm[self.R.choice(3, p=[0.1, 0.1, 0.8])] = self.R.uniform(2, 5)
        else:
            voxel_mm = self.R.uniform([1.5, 1], [5.5, 3.5]).take([0, 0, 1])
        steps = voxel_mm / patch.spacing_mm
        patch.image = filter_axes(image, [self._coarse(*axis) for axis in zip(image.shape, steps, strict=True)])

    def _coarse(self, size: int, step: float) -> Tensor | None:
        """Sample an axis at a coarse step, and interpolate it back as inference would."""
        if step <= 1:
            return None
        centres = torch.arange(-self.R.rand() * step, size + step, step)
        back = (1 - (torch.arange(size)[:, None] - centres).abs() / step).clamp(min=0)
        return back @ gaussian_rows(centres, size, step * self.R.uniform(0.15, 0.35))


class RandScannerIntensityd(RandChanged):
    """What differs between CT scanners: a little gain, offset, shading and noise, and the density of bone."""

    def change(self, patch: Patch) -> None:
        image = (patch.image - SOFT_TISSUE_HU).mul_(np.exp(self.R.normal(0, 0.1)))
        image.add_((image - 150).clamp_(min=0), alpha=self.R.uniform(-0.35, 0.35))
        image.add_(patch.field(self.R.uniform(20, 60)), alpha=self.R.uniform(0, 15))
        image.add_(patch.noise(), alpha=35 * self.R.rand() ** 3)
        patch.image = image.add_(SOFT_TISSUE_HU + self.R.normal(0, 12))


class RandStreaksd(RandChanged):
    """Bright and dark rays that fan out from dental metal, from a faint trace to a slab that hides all."""

    def change(self, patch: Patch) -> None:
        x, y, z = patch.axes_mm
        strength_hu = 30 * 25 ** self.R.rand()
        rays = torch.zeros_like(x * y)
        for _ in range(self.R.randint(1, 4)):
            # The teeth are the densest thing in a head; a patch without them has its metal somewhere in front.
            across, along, height = patch.offsets_mm(patch.pick((patch.image > _METAL_HU) + y / y[-1] / 4))
            along = along - self.R.uniform(-25, 10)
            rays += self._fan(torch.atan2(across, along)) * 20 / (torch.hypot(across, along) + 15)
        height = height if self.R.rand() < 0.6 else z - self.R.rand() * patch.extent_mm[2]
        tilted = height + along * self.R.normal(0, 0.12)
        slab = torch.sigmoid((self.R.uniform(1, 11) - tilted.abs()) * self.R.uniform(0.7, 3))
        patch.image = patch.image.addcmul(rays, slab, value=strength_hu).clamp_(min=AIR_HU - 50)

    def _fan(self, angle: Tensor) -> Tensor:
        """Fine rays, on a few broad flares."""
        waves = np.stack([np.r_[self.R.uniform(4, 90, 9), self.R.uniform(0, 6, 3)], self.R.uniform(0, 7, 12)])
        frequency, phase = upload(waves.astype(np.float32), angle.device)
        return torch.sin(angle * frequency + phase).sum(-1, keepdim=True) / 2.5


class RandConeBeamLookd(RandChanged):
    """Dental CBCT: weak, uneven contrast between fat and muscle, glare, shading, rings, motion and noise."""

    def change(self, patch: Patch) -> None:
        uniform = self.R.uniform
        image = patch.image - SOFT_TISSUE_HU
        lost = patch.field(uniform(15, 50)).mul_(uniform(0, 0.25)).add_(uniform(0, 0.7)).clamp_(0, 0.9)
        image.addcmul_(image.clamp(-uniform(120, 200), uniform(30, 100)), lost, value=-1)
        if self.R.rand() < 0.15:
            image = image.lerp(image.roll(self.R.randint(-2, 3, 3).tolist(), (0, 1, 2)), uniform(0.15, 0.4))
        image = patch.blurred(image, uniform(0.1, 0.7))
        image.add_(patch.blurred(image.clamp(max=1500), uniform(2, 10)), alpha=uniform(-0.05, 0.3))
        tissue = (image / -AIR_HU).add_(1).clamp_(0.2, 1)
        shading = patch.field(uniform(25, 70)).mul_(uniform(10, 110))
        shading.add_(patch.field(uniform([6, 6, 2], [25, 25, 25])), alpha=uniform(0, 35))
        if self.R.rand() < 0.3:
            shading += self._rings(patch)
        noise = patch.blurred(patch.noise(), uniform(0.2, 0.9))
        image.addcmul_(tissue, shading.add_(noise.mul_(uniform(5, 45) / noise[::4].std())))
        patch.image = image.mul_(np.exp(uniform(-0.4, 0.3))).add_(SOFT_TISSUE_HU + self.R.normal(0, 25))

    def _rings(self, patch: Patch) -> Tensor:
        """Faint rings about the axis of rotation, and the step that an offset detector leaves."""
        x, y, _ = patch.axes_mm
        centre_mm = self.R.uniform(-0.2, 1.2, 2) * patch.extent_mm[:2]
        radius = torch.hypot(x - centre_mm[0], y - centre_mm[1])
        rings = torch.sin(radius * self.R.uniform(0.5, 2)) * torch.sin(radius * self.R.uniform(0.1, 0.5))
        return rings * self.R.uniform(0, 25) + torch.sigmoid(radius - self.R.uniform(15, 60)) * self.R.normal(0, 35)


class RandWindowd(RandChanged):
    """An export that was clipped to a display window, and whose scale is then only roughly recovered."""

    def change(self, patch: Patch) -> None:
        low, high = self.R.uniform(-330, -90), 130 * 6 ** self.R.rand()
        image = patch.image.clamp(low, high).sub_(SOFT_TISSUE_HU).mul_(np.exp(self.R.normal(0, 0.2)))
        patch.image = image.add_(SOFT_TISSUE_HU + self.R.normal(0, 12))
