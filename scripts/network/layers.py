"""The pieces that the networks share."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, max_pool3d
from torch.nn.utils.fusion import fuse_conv_bn_eval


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

    def fold(self) -> None:
        """Move the normalisation into the convolution, for inference."""
        self[0], self[1] = fuse_conv_bn_eval(self[0], self[1]), nn.Identity()  # type: ignore[type-var, arg-type]


def halve(x: Tensor) -> Tensor:
    return max_pool3d(x, [2, 2, 2], ceil_mode=True)


def join(coarse: Tensor, fine: Tensor) -> Tensor:
    """The coarse features at twice their resolution, beside the fine ones."""
    doubled = interpolate(coarse, scale_factor=2.0)
    if doubled.shape[2:] != fine.shape[2:]:
        doubled = doubled[:, :, : fine.shape[2], : fine.shape[3], : fine.shape[4]]
    return torch.cat([doubled, fine], dim=1)
