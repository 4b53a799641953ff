"""Reading volumes at any positions between their voxels."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample


def affine_indices(matrix: np.ndarray, shape: tuple[int, ...], device: torch.device | None = None) -> Tensor:
    """Where a 4 x 4 matrix takes each index of an array, as (3, x, y, z)."""
    steps = torch.tensor(matrix[:3], dtype=torch.float32, device=device)
    x, y, z = (steps[:, axis, None] * torch.arange(size, device=device) for axis, size in enumerate(shape))
    return (x + steps[:, 3:])[:, :, None, None] + (y[:, :, None] + z[:, None])[:, None]


class Sampler:
    """Reads volumes of one shape at ``indices`` (3, x, y, z), on their device.

    A volume's outer voxels reach half a voxel beyond their centres; ``fill`` stands past that.
    """

    def __init__(self, indices: Tensor, shape: tuple[int, ...]) -> None:
        self.shape, self.result_shape = shape, indices.shape[1:]
        self.indices = list(indices.flatten(1))
        self._beyond: Tensor | None = None
        for axis, (line, size) in enumerate(zip(self.indices, shape, strict=True)):
            if line.is_cpu and line.min() >= 0 and line.max() <= size - 1:  # On a GPU, asking would cost more.
                continue
            self.indices[axis] = line.clamp(0, size - 1)
            beyond = (line - self.indices[axis]).abs_() > 0.5
            self._beyond = beyond if self._beyond is None else beyond.logical_or_(self._beyond)

    def nearest(self, volume: Tensor, *, fill: int = 0) -> Tensor:
        """The value of the nearest voxel, in the volume's own type."""
        x, y, z = (line.round().int() for line in self.indices)
        flat = z.add_(y.add_(x, alpha=self.shape[1]), alpha=self.shape[2])
        return self._filled(volume.reshape(-1).index_select(0, flat), fill)

    def linear(self, volume: Tensor, *, fill: float | None = None) -> Tensor:
        """Trilinear values as float32; without ``fill``, the outer voxels reach on for ever.

        Positions are kept to 0.03 voxel in volumes of up to 400³.
        """
        # A CPU runs grid_sample three times as fast in 2D. So the planes are laid end to end as one tall picture,
        # whose second channel is the next plane, and the two channels are blended afterwards.
        slow, middle, fast = sorted(range(3), key=volume.stride, reverse=True)
        volume = volume.permute(slow, middle, fast).to(torch.float32).contiguous()
        planes, rows, columns = volume.shape
        height = max(planes - 1, 1) * rows
        plane = self.indices[slow].floor().clamp_(max=max(planes - 2, 0))
        across = self.indices[fast].mul(2 / columns).add_(1 / columns - 1)
        down = self.indices[middle].add(plane, alpha=rows).mul_(2 / height).add_(1 / height - 1)
        parts = 2 if len(plane) % 2 == 0 else 1  # Threads share the work by batch entry only.
        picture = volume.as_strided((parts, 2, height, columns), (0, rows * columns * (planes > 1), columns, 1))
        places = torch.view_as_real(torch.complex(across, down)).view(parts, 1, -1, 2)
        here, further = grid_sample(picture, places, padding_mode="border", align_corners=False)[:, :, 0].unbind(1)
        return self._filled(here.lerp(further, (self.indices[slow] - plane).view(parts, -1)).view(-1), fill)

    def _filled(self, values: Tensor, fill: float | None) -> Tensor:
        if fill is not None and self._beyond is not None:
            values.masked_fill_(self._beyond, fill)
        return values.view(self.result_shape)
