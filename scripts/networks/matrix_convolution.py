"""A 3D convolution as matrix products, for CPUs without oneDNN, where PyTorch's own is many times slower."""

from itertools import product

import torch
from torch import Tensor
from torch.nn.functional import pad

_ROWS_AT_ONCE = 4096
"""So many voxels' sums stay in the cache while all their terms are added."""


def convolve(x: Tensor, weight: Tensor, bias: Tensor, dilation: int) -> Tensor:
    """What ``conv3d`` gives for a cubic kernel of odd size, with the padding that keeps the shape.

    With a row of channels for each voxel, a step in space is a step of so many rows. Each place of the kernel in the
    first two axes is then one product of shifted rows, in which the third axis lies side by side.
    """
    size = weight.shape[-1]
    reach, shape = dilation * (size // 2), x.shape[2:]
    padded = pad(x.movedim(1, -1), (0, 0, *[reach] * 6))
    rows, (_, _, line, step, _) = padded.flatten(0, 3), padded.shape
    count = len(rows) - 2 * reach * (line * step + step + 1)
    wide = torch.cat([rows[place * dilation : len(rows) - 2 * reach + place * dilation] for place in range(size)], 1)
    kernels = weight.permute(2, 3, 4, 1, 0).flatten(2, 3).contiguous()
    sums = bias.repeat(len(rows), 1)
    for start in range(0, count, _ROWS_AT_ONCE):
        part = sums[start : min(start + _ROWS_AT_ONCE, count)]
        for i, j in product(range(size), repeat=2):
            first = start + dilation * (i * line + j) * step
            part.addmm_(wide[first : first + len(part)], kernels[i, j])
    return sums.view(*padded.shape[:4], -1)[:, : shape[0], : shape[1], : shape[2]].movedim(-1, 1)
