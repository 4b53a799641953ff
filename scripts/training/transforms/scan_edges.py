"""Random ends to a scan, inside a patch."""

import numpy as np
import torch
from torch import Tensor

from ...pipeline.step1_locate.intensity import AIR_HU
from .base import Patch, RandChanged


class RandFieldOfViewd(RandChanged):
    """End the scan at a round or a flat edge, blank the face, or blank some slices. No label lies there."""

    def change(self, patch: Patch) -> None:
        extent_mm = patch.extent_mm
        x, y, z = (axis - size * self.R.uniform(0.3, 0.7) for axis, size in zip(patch.axes_mm, extent_mm, strict=True))
        reach_mm = self.R.uniform(0, 0.4, 2) * extent_mm[1:]
        beyond = torch.zeros_like(patch.label, dtype=torch.bool)
        kind = self.R.rand()
        if kind < 0.45:
            radius, bearing = self.R.choice([self.R.uniform(40, 120), 1000]), self.R.uniform(0, 2 * np.pi)
            offset = radius - reach_mm[0]
            beyond |= torch.hypot(x - offset * np.cos(bearing), y - offset * np.sin(bearing)) > radius
        if 0.25 < kind < 0.75:
            height = (z + y * self.R.normal(0, 0.2)) * self.R.choice([-1, 1]) - reach_mm[1]
            beyond |= (height > 0) | (height < -self.R.uniform(40, 300))
        elif 0.75 < kind < 0.92:
            face = y + z * self.R.normal(0, 0.3) + x**2 * self.R.uniform(-0.002, 0.006)
            beyond |= face + patch.field(20) * self.R.uniform(0, 3) > reach_mm[0]
        elif kind > 0.92:
            beyond |= (z + y * self.R.normal(0, 0.1)).abs() < self.R.uniform(1, 9)
        patch.image = torch.where(beyond, self._filling(patch.image), patch.image)
        patch.label = patch.label.masked_fill(beyond, 0)

    def _filling(self, image: Tensor) -> Tensor:
        """Mostly air; else the darkest value, which in a windowed scan is not air, or a flat grey."""
        kind = self.R.rand()
        return image.amin() if kind < 0.3 else image.new_full((), AIR_HU if kind < 0.92 else self.R.uniform(-200, 60))
