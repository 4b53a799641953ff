"""The last layer of the RSU network, which answers for each 2 x 2 x 2 block at once."""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv3d

_BLOCKS_AT_ONCE = 8192
"""So many blocks' answers stay in a CPU's cache until they are put in their places."""


class BlockHead(nn.Conv3d):
    """From two sets of features at half the resolution to ``outputs`` channels at the full one."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, 8 * outputs, 1)

    def forward(self, one: Tensor, other: Tensor, corner: int | None = None) -> Tensor:  # type: ignore[override]
        """With ``corner``, only that voxel of each block."""
        features, bias = torch.cat([one, other], dim=1), self.bias
        assert bias is not None
        if corner is not None:
            return conv3d(features, self.weight.chunk(8)[corner], bias.chunk(8)[corner])
        n, _, a, b, c = features.shape
        blocks = _interleaved(conv3d(features, self.weight, bias).permute(0, 2, 3, 4, 1))
        return blocks.reshape(n, 2 * a, 2 * b, 2 * c, -1).permute(0, 4, 1, 2, 3)

    def folded(self) -> "FoldedHead":
        return FoldedHead(self)


class FoldedHead(nn.Module):
    """A BlockHead for inference. Its output is the network's largest array, and is written only once."""

    def __init__(self, head: BlockHead) -> None:
        super().__init__()
        self.head = head

    def forward(self, one: Tensor, other: Tensor, corner: int | None = None) -> Tensor:
        if not one.is_cpu:
            return self.head(one, other)
        n, _, a, b, c = one.shape
        weight, planes = self.head.weight.flatten(1), max(_BLOCKS_AT_ONCE // (b * c), 1)
        output = weight.new_empty(n, a, 2, b, 2, c, len(weight) // 4)
        for start in range(0, a, planes):
            features = torch.cat([each.movedim(1, -1)[:, start : start + planes] for each in (one, other)], dim=-1)
            answers = nn.functional.linear(features.to(weight.dtype), weight, self.head.bias)
            output[:, start : start + planes] = _interleaved(answers)
        return output.view(n, 2 * a, 2 * b, 2 * c, -1).movedim(-1, 1)


def _interleaved(answers: Tensor) -> Tensor:
    """Answers (n, x, y, z, corner and channel), with the corners' x and y beside those of their blocks."""
    n, a, b, c, _ = answers.shape
    return answers.reshape(n, a, b, c, 2, 2, -1).permute(0, 1, 4, 2, 5, 3, 6)
