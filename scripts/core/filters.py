"""Separable filters as matrix products, which is the fastest form for small volumes on any device."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.functional import interpolate


def upload(values: Tensor | np.ndarray, device: torch.device | None) -> Tensor:
    """Values on a device. A plain copy to a GPU would wait until all work that is queued there has been done."""
    tensor = torch.as_tensor(values)
    if tensor.is_cpu and device is not None and device.type == "cuda":
        pinned = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu", pin_memory=True)
        return pinned.copy_(tensor).to(device, non_blocking=True)
    return tensor.to(device)


def filter_axes(volume: Tensor, matrices: Sequence[Tensor | None]) -> Tensor:
    """Multiply a volume by one matrix along each of its last three axes; None leaves an axis alone."""
    x, y, z = (None if matrix is None else upload(matrix, volume.device) for matrix in matrices)
    volume = volume if z is None else volume @ z.T
    volume = volume if y is None else y @ volume
    return volume if x is None else (x @ volume.flatten(-2)).unflatten(-1, volume.shape[-2:])


def gaussian_rows(positions: Tensor, size: int, sigma: float) -> Tensor:
    """A matrix that averages an axis around each position."""
    rows = (-0.5 * ((positions[:, None] - torch.arange(size)) / max(sigma, 0.1)) ** 2).softmax(dim=1)
    return rows.masked_fill_(rows < 1e-6, 0)  # Denormal weights would slow a CPU many times over.


def blur(volume: Tensor, sigmas: ArrayLike) -> Tensor:
    """Gaussian blur of a 3D volume, with the standard deviation in voxels along each axis."""
    pairs = zip(volume.shape, np.broadcast_to(sigmas, 3), strict=True)
    return filter_axes(volume, [gaussian_rows(torch.arange(size), size, sigma) for size, sigma in pairs])


def spread(knots: np.ndarray, shape: tuple[int, ...], device: torch.device | None = None) -> Tensor:
    """Vectors on a lattice (x, y, z, 3), interpolated to a finer one with the same corners, as (3, x, y, z)."""
    matrices = [_stretching(count, size, device) for count, size in zip(knots.shape, shape, strict=False)]
    vectors = upload(np.moveaxis(knots, -1, 0).astype(np.float32, order="C"), device)
    return filter_axes(vectors, matrices)


@lru_cache(maxsize=64)
def _stretching(count: int, size: int, device: torch.device | None) -> Tensor:
    return interpolate(torch.eye(count, device=device)[None], size, mode="linear", align_corners=True)[0].T.contiguous()
