"""Deep supervision."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate


class DeepLoss(nn.Module):
    """A weighted sum of one loss over a network's outputs, each against the label at its own scale.

    With a ``stride`` above 1, a full-size output is scored on every n-th voxel along each axis, from
    a random start. Neighbouring voxels teach much the same, and scoring all of them would take a CPU
    as long as the network does.
    """

    def __init__(self, loss: nn.Module, *, weights: Sequence[float], stride: int = 1) -> None:
        super().__init__()
        self.loss, self.weights, self.stride = loss, weights, stride

    def forward(self, outputs: list[Tensor], label: Tensor) -> Tensor:
        self.loss.to(label.device)
        terms = []
        for output, weight in zip(outputs, self.weights, strict=True):
            if output.shape[2:] == label.shape[2:]:
                starts = torch.randint(self.stride, (3,)).tolist()
                kept: Any = (..., *(slice(start, None, self.stride) for start in starts))
                # Slicing axis by axis would fill a gradient for each, and not in the network's memory layout.
                part, target = output.detach()[kept], label[kept]
                output = output.as_strided(part.shape, part.stride(), part.storage_offset())
            else:
                target = interpolate(label, output.shape[2:], mode="nearest-exact")
            terms.append(
                weight * self.loss(output.to(torch.float32, memory_format=torch.contiguous_format).contiguous(), target)
            )
        return torch.stack(terms).sum() / sum(self.weights)
