"""Wrappers that decide which outputs and voxels a loss sees."""

import torch
from torch import Tensor, nn

from ..data.prepare import IGNORED

_CERTAIN_LOGIT = 20.0


class WithoutIgnored(nn.Module):
    """Shows a loss the ignored voxels as background that was predicted with certainty, so they teach nothing."""

    def __init__(self, loss: nn.Module, *, device: torch.device | None = None) -> None:
        super().__init__()
        self.loss = loss.to(device)

    def forward(self, logits: Tensor, label: Tensor) -> Tensor:
        ignored = label == IGNORED
        is_background = torch.arange(logits.shape[1], device=logits.device).view(-1, 1, 1, 1) == 0
        logits = torch.where(ignored, torch.where(is_background, _CERTAIN_LOGIT, -_CERTAIN_LOGIT), logits.contiguous())
        return self.loss(logits, label.masked_fill(ignored, 0))


class FinestOutputLoss(nn.Module):
    """A loss on a network's own output alone, without deep supervision."""

    def __init__(self, loss: nn.Module) -> None:
        super().__init__()
        self.loss = loss

    def forward(self, outputs: Tensor | list[Tensor], target: Tensor) -> Tensor:
        return self.loss((outputs if isinstance(outputs, Tensor) else outputs[0]).float(), target)
