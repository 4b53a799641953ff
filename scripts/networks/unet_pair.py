"""The rival method of the CT paper: two 3D U-Nets, one with dilated convolutions, averaged."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .layers import Unit, halve, join


class _UNet(nn.Module):
    def __init__(self, outputs: int, widths: Sequence[int], dilation: int) -> None:
        super().__init__()

        def block(inputs: int, width: int) -> nn.Module:
            return nn.Sequential(Unit(inputs, width), Unit(width, width, dilation=dilation))

        self.down = nn.ModuleList(map(block, [1, *widths], widths))
        self.up = nn.ModuleList(
            block(widths[level + 1] + widths[level], widths[level]) for level in range(len(widths) - 1)[::-1]
        )
        self.head = nn.Conv3d(widths[0], outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for level, block in enumerate(self.down):
            x = block(halve(x) if level > 0 else x)
            skips.append(x)
        for level, block in enumerate(self.up):
            x = block(join(x, skips[-2 - level]))
        return self.head(x)


class UNetPair(nn.Module):
    """In training each member has its own output; otherwise the output is the log of their mean probability."""

    def __init__(self, out_channels: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.plain = _UNet(out_channels, widths, dilation=1)
        self.dilated = _UNet(out_channels, widths, dilation=2)

    def forward(self, image: Tensor) -> Tensor | list[Tensor]:
        plain, dilated = self.plain(image), self.dilated(image)
        if self.training:
            return [plain, dilated]
        return torch.log((plain.float().softmax(1) + dilated.float().softmax(1)) / 2 + 1e-8)
