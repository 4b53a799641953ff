"""A small network that finds a landmark in a patch around the place where it is expected."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from ..core.errors import SettingError
from .layers import Unit, halve

LANDMARK_PATCH_VOXELS = 24


class LandmarkNet(nn.Module):
    """For each kind of landmark, every cell of 4 x 4 x 4 voxels says where it lies, and the surest cells count most.

    The input is (batch, 1, x, y, z), with sizes that divide by 8, in the head's frame and mirrored to its right side.
    The output is (batch, kind, 4): the place in voxels from the patch's centre, and the logit that the scan shows it.
    In training it is a list of that and the cells' votes, (batch, kind, cell, 7): the place, the way to it from the
    cell's centre, and the logarithm of the vote's weight.
    """

    def __init__(self, kinds: int, widths: Sequence[int]) -> None:
        super().__init__()
        if len(widths) != 3:
            raise SettingError(f"widths needs three entries, not {widths}")
        fine, middle, coarse = widths
        self.cell_voxels = 4
        self.entry = Unit(8, fine)
        self.down = nn.Sequential(Unit(fine, middle), Unit(middle, middle))
        self.bottom = nn.Sequential(Unit(middle, coarse), Unit(coarse, coarse), Unit(coarse, middle, kernel=1))
        self.up = Unit(middle, middle)
        self.head = nn.Conv3d(middle, 5 * kinds, 1)

    def forward(self, image: Tensor) -> Tensor | list[Tensor]:
        n, _, a, b, c = image.shape
        blocks = image.reshape(n, a // 2, 2, b // 2, 2, c // 2, 2).permute(0, 1, 3, 5, 2, 4, 6)
        x = self.down(halve(self.entry(blocks.reshape(n, a // 2, b // 2, c // 2, 8).permute(0, 4, 1, 2, 3))))
        x = self.up(x + interpolate(self.bottom(halve(x)), scale_factor=2.0))
        cells = self.head(x).float().flatten(2).unflatten(1, (-1, 5)).transpose(2, 3)
        lines = [(torch.arange(size, device=x.device) - (size - 1) / 2) * self.cell_voxels for size in x.shape[2:]]
        ways = cells[..., :3] * self.cell_voxels
        places, log_weights = torch.cartesian_prod(lines[0], lines[1], lines[2]) + ways, cells[..., 4:].log_softmax(2)
        answer = (torch.cat([places, cells[..., 3:4]], dim=3) * log_weights.exp()).sum(2)
        if self.training:
            return [answer, torch.cat([places, ways, log_weights], dim=3)]
        return answer
