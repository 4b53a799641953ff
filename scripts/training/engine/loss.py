"""Deep supervision."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate


class DeepLoss(nn.Module):
    """A weighted sum of one loss over a network's outputs, each against the label at its own scale."""

    def __init__(self, loss: nn.Module, *, weights: Sequence[float]) -> None:
        super().__init__()
        self.loss, self.weights = loss, weights

    def forward(self, outputs: list[Tensor], label: Tensor) -> Tensor:
        self.loss.to(label.device)
        terms = []
        for output, weight in zip(outputs, self.weights, strict=True):
            same = output.shape[2:] == label.shape[2:]
            target = label if same else interpolate(label, output.shape[2:], mode="nearest-exact")
            terms.append(weight * self.loss(output.contiguous().float(), target))
        return torch.stack(terms).sum() / sum(self.weights)
