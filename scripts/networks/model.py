"""The one module that a checkpoint holds: both networks, and all that is needed to feed them."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ..core.errors import SettingError
from ..core.structures import muscle_set
from .rsu import RSUNet
from .unet_pair import UNetPair

FORMAT_VERSION = 1
ARCHITECTURES = ("rsu", "unet_pair")

FINDER_SPACING_MM = 6.0
FINDER_CLIP_HU = (-1000.0, 1000.0)
FINDER_UNIT_MM = 50.0
"""The finder gives the score of being near a muscle, then head coordinates in this unit."""


class MuscleNet(nn.Module):
    """Scores each voxel of a (batch, 1, x, y, z) image whose ``clip_hu`` range was scaled to -1..1.

    Args:
        muscles: the head, ``all`` (9 classes) or ``masseter`` (3 classes).
        spacing_mm: the voxel size that the network works at.
        clip_hu: the grey values that it sees.
        calibrate: whether grey values are first brought to one scale from the scan's content.
        architecture: ``rsu`` or ``unet_pair``.
        widths: the channels of each stage.
        inner_widths: the channels inside each stage's RSU block.
    """

    format_version: Tensor
    classes: Tensor
    spacing_mm: Tensor
    clip_hu: Tensor
    calibrate: Tensor
    architecture: Tensor
    widths: Tensor
    inner_widths: Tensor

    def __init__(
        self,
        *,
        muscles: str = "all",
        spacing_mm: float = 1.0,
        clip_hu: Sequence[float] = (-500.0, 600.0),
        calibrate: bool = True,
        architecture: str = "rsu",
        widths: Sequence[int] = (16, 32, 64, 96),
        inner_widths: Sequence[int] = (16, 32, 32, 48),
    ) -> None:
        super().__init__()
        if architecture not in ARCHITECTURES:
            raise SettingError(f"architecture must be one of {', '.join(ARCHITECTURES)}, not {architecture!r}")
        if len(clip_hu) != 2 or not clip_hu[0] < clip_hu[1]:
            raise SettingError(f"clip_hu must be a lower and a higher value, not {clip_hu!r}")
        classes = len(muscle_set(muscles)) + 1
        self.register_buffer("format_version", torch.tensor(FORMAT_VERSION))
        self.register_buffer("classes", torch.tensor(classes))
        self.register_buffer("spacing_mm", torch.tensor(float(spacing_mm)))
        self.register_buffer("clip_hu", torch.tensor(clip_hu, dtype=torch.float32))
        self.register_buffer("calibrate", torch.tensor(int(calibrate)))
        self.register_buffer("architecture", torch.tensor(ARCHITECTURES.index(architecture)))
        self.register_buffer("widths", torch.tensor(widths))
        self.register_buffer("inner_widths", torch.tensor(inner_widths))
        self.finder = RSUNet(4, (16, 32, 32), (16, 16, 32))
        self.outliner = RSUNet(classes, widths, inner_widths) if architecture == "rsu" else UNetPair(classes, widths)
        self.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]

    def forward(self, image: Tensor, corner: int | None = None) -> Tensor | list[Tensor]:
        """Logits; in training, a list of them with one entry for each supervised output.

        With ``corner``, only that voxel of each 2 x 2 x 2 block is scored.
        """
        outputs = self.outliner(image, corner)
        if self.training:
            return outputs
        return outputs[0]


def scale_intensity(image_hu: Tensor, clip_hu: Sequence[float]) -> Tensor:
    """Clip an image and scale the range to -1..1, as ScaleIntensityRange does in the recipes."""
    low, high = clip_hu
    return image_hu.clamp(low, high).sub_((low + high) / 2).div_((high - low) / 2)
