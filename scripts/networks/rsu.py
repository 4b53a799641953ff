"""A 3D U²-Net: a U of residual U-blocks (RSU), each of which is a small U itself."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ..core.errors import SettingError
from .block_head import BlockHead
from .layers import Unit, halve, join


class RSU(nn.Module):
    """A residual U-block over ``height`` resolutions, with a dilated convolution at the bottom."""

    def __init__(self, inputs: int, inner: int, outputs: int, height: int) -> None:
        super().__init__()
        self.entry = Unit(inputs, outputs)
        self.down = nn.ModuleList(Unit(inner if level else outputs, inner) for level in range(height))
        self.bottom = Unit(inner, inner, dilation=2)
        self.up = nn.ModuleList(Unit(2 * inner, inner if level else outputs) for level in range(height)[::-1])

    def forward(self, x: Tensor) -> Tensor:
        x = entered = self.entry(x)
        skips: list[Tensor] = []
        for level, unit in enumerate(self.down):
            x = unit(halve(x) if level > 0 else x)
            skips.append(x)
        x = self.bottom(x)
        for level, unit in enumerate(self.up):
            x = unit(join(x, skips.pop()) if level > 0 else torch.cat([x, skips.pop()], dim=1))
        return x + entered


class _Decoder(nn.Module):
    """One stage of the way up, with the side output of the coarser stage that feeds it."""

    def __init__(self, coarse: int, inner: int, width: int, height: int, outputs: int) -> None:
        super().__init__()
        self.side = nn.Conv3d(coarse, outputs, 1)
        self.narrow = Unit(coarse, width, kernel=1)
        self.block = RSU(2 * width, inner, width, height)

    def forward(self, coarse: Tensor, skip: Tensor) -> Tensor:
        return self.block(join(self.narrow(coarse), skip))


class RSUNet(nn.Module):
    """One RSU stage for each width, halving the resolution between stages.

    Each 2 x 2 x 2 block of the input becomes eight channels of one voxel, and the head undoes that.
    So the network sees and answers at full resolution for an eighth of the arithmetic.
    The input is (batch, 1, x, y, z) with even sizes.
    """

    def __init__(self, out_channels: int, widths: Sequence[int], inner_widths: Sequence[int]) -> None:
        super().__init__()
        if len(widths) != len(inner_widths) or len(widths) < 2:
            raise SettingError(f"widths and inner_widths need an entry for each stage, not {widths} and {inner_widths}")
        stages = len(widths)
        inputs = [8, *widths]
        self.encoders = nn.ModuleList(
            RSU(inputs[stage], inner_widths[stage], widths[stage], stages - stage) for stage in range(stages)
        )
        self.decoders = nn.ModuleList(
            _Decoder(widths[stage + 1], inner_widths[stage], widths[stage], stages - stage, out_channels)
            for stage in reversed(range(stages - 1))
        )
        self.head = BlockHead(2 * widths[0], out_channels)

    def forward(self, image: Tensor, corner: int | None = None) -> Tensor | list[Tensor]:
        """The output, or ``at_corner`` of it; in training, a list of it and the coarser stages' outputs."""
        n, _, a, b, c = image.shape
        blocks = image.reshape(n, a // 2, 2, b // 2, 2, c // 2, 2).permute(0, 1, 3, 5, 2, 4, 6)
        x = blocks.reshape(n, a // 2, b // 2, c // 2, 8).permute(0, 4, 1, 2, 3)
        skips: list[Tensor] = []
        for stage, encoder in enumerate(self.encoders):
            x = encoder(halve(x) if stage > 0 else x)
            skips.append(x)
        outputs: list[Tensor] = []
        for stage, decoder in enumerate(self.decoders):
            if self.training:
                outputs.insert(0, decoder.side(x))  # type: ignore[operator]
            x = decoder(x, skips[-2 - stage])
        output = self.head(x, skips[0], corner)
        if self.training:
            outputs.insert(0, output)
            return outputs
        return output
