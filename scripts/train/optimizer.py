"""Muon (Jordan and others, 2024) for convolution kernels, with Adam for the rest."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from ..network.device import fast_dtype

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_MOMENTUM, _ADAM_BETA2 = 0.9, 0.99
_ADAM_UPDATE_RMS = 0.2


class Muon(torch.optim.Optimizer):
    """Steps along each kernel's momentum made orthogonal, scaled so that AdamW's settings carry over.

    torch.optim.Muon takes matrices only, so it cannot train a convolution.
    """

    def __init__(self, params: Iterable[Tensor], *, lr: float, weight_decay: float = 0.0) -> None:
        super().__init__(params, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is None:
                    continue
                state, gradient = self.state[parameter], parameter.grad
                if not state:
                    state.update(steps=0, momentum=torch.zeros_like(gradient))
                state["steps"] += 1
                state["momentum"].lerp_(gradient, 1 - _MOMENTUM)
                if parameter.ndim == 5 and parameter.shape[-1] > 1:
                    update = _orthogonal(gradient.lerp(state["momentum"], _MOMENTUM))
                    parameter.mul_(1 - group["lr"] * group["weight_decay"])
                else:
                    update = _adam(gradient, state)
                parameter.sub_(update, alpha=group["lr"])


def _adam(gradient: Tensor, state: dict[str, Any]) -> Tensor:
    square = state.setdefault("square", torch.zeros_like(gradient)).lerp_(gradient.square(), 1 - _ADAM_BETA2)
    spread = (square / (1 - _ADAM_BETA2 ** state["steps"])).sqrt_().add_(1e-8)
    return state["momentum"] / (1 - _MOMENTUM ** state["steps"]) / spread


def _orthogonal(kernel: Tensor) -> Tensor:
    stored = kernel.movedim(1, -1)  # Kernels are channels-last, so this flattens without a copy.
    x = stored.flatten(1)
    x = (x / (x.norm() + 1e-12)).to(fast_dtype(x.device))
    a, b, c = _NEWTON_SCHULZ
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return (x.float() * (_ADAM_UPDATE_RMS * max(x.shape) ** 0.5)).view(stored.shape).movedim(-1, 1)
