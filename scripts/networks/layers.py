"""The pieces that the networks share."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, max_pool3d, pad
from torch.nn.utils.fusion import fuse_conv_bn_eval

from .device import has_onednn
from .matrix_convolution import convolve


class Unit(nn.Sequential):
    """Convolution, batch normalisation and LeakyReLU."""

    frozen = False
    """Whether it normalises with its running statistics in training too."""

    def __init__(self, inputs: int, outputs: int, *, kernel: int = 3, dilation: int = 1) -> None:
        padding = dilation * (kernel // 2)
        super().__init__(
            nn.Conv3d(inputs, outputs, kernel, padding=padding, dilation=dilation, bias=False),
            nn.BatchNorm3d(outputs, momentum=0.03),
            nn.LeakyReLU(inplace=True),
        )

    def train(self, mode: bool = True) -> "Unit":
        return super().train(mode and not self.frozen)

    def folded(self) -> "FoldedUnit":
        return FoldedUnit(self)


class FoldedUnit(nn.Module):
    """A trained Unit with its normalisation moved into its convolution, for inference."""

    def __init__(self, unit: Unit) -> None:
        super().__init__()
        convolution, normalisation, self.activation = unit
        self.convolution: Any = fuse_conv_bn_eval(convolution, normalisation)  # type: ignore[type-var, arg-type]

    def forward(self, x: Tensor) -> Tensor:
        layer = self.convolution
        if x.is_cpu and not has_onednn():
            return self.activation(convolve(x, layer.weight, layer.bias, layer.dilation[0]))
        if not (x.is_cpu and hasattr(torch.ops.mkldnn, "_convolution_pointwise")):
            return self.activation(layer(x))
        # Left to choose, PyTorch gives the coarser float32 layers to a kernel that is many times slower than oneDNN's.
        activation = ("leaky_relu", [self.activation.negative_slope], "")
        shape = (layer.padding, layer.stride, layer.dilation, layer.groups)
        return torch.ops.mkldnn._convolution_pointwise(x, layer.weight, layer.bias, *shape, *activation)


def halve(x: Tensor) -> Tensor:
    if x.dtype != torch.uint8:
        return max_pool3d(x, [2, 2, 2], ceil_mode=True)
    # PyTorch cannot pool bytes whose channels lie last.
    x = x.movedim(1, -1)
    if x.shape[1] % 2 + x.shape[2] % 2 + x.shape[3] % 2 > 0:
        x = pad(x, [0, 0, 0, x.shape[3] % 2, 0, x.shape[2] % 2, 0, x.shape[1] % 2])
    x = torch.maximum(x[:, ::2], x[:, 1::2])
    x = torch.maximum(x[:, :, ::2], x[:, :, 1::2])
    return torch.maximum(x[:, :, :, ::2], x[:, :, :, 1::2]).movedim(-1, 1)


def at_corner(x: Tensor, corner: int) -> Tensor:
    """One voxel of each 2 x 2 x 2 block. The three bits of ``corner`` say which, with x first."""
    return x[:, :, corner // 4 :: 2, corner // 2 % 2 :: 2, corner % 2 :: 2]


def join(coarse: Tensor, fine: Tensor) -> Tensor:
    """The coarse features at twice their resolution, beside the fine ones."""
    doubled = interpolate(coarse, scale_factor=2.0)
    if doubled.shape[2:] != fine.shape[2:]:
        doubled = doubled[:, :, : fine.shape[2], : fine.shape[3], : fine.shape[4]]
    return torch.cat([doubled, fine], dim=1)
