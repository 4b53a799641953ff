"""Muon (Jordan and others, 2024) for convolution kernels, with Adam for the rest."""

from collections import defaultdict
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
            kernels: dict[torch.Size, list[Tensor]] = defaultdict(list)
            others: list[Tensor] = []
            for parameter in (each for each in group["params"] if each.grad is not None):
                if not self.state[parameter]:
                    self.state[parameter].update(steps=0, momentum=torch.zeros_like(parameter))
                self.state[parameter]["steps"] += 1
                is_kernel = parameter.ndim == 5 and parameter.shape[-1] > 1
                (kernels[parameter.shape] if is_kernel else others).append(parameter)
            for alike in kernels.values():
                self._muon(alike, group["lr"], group["weight_decay"])
            if others:
                self._adam(others, group["lr"])

    def _muon(self, kernels: list[Any], lr: float, weight_decay: float) -> None:
        """One step for kernels of one shape, which share their matrix products."""
        gradients, momenta = [k.grad for k in kernels], [self.state[k]["momentum"] for k in kernels]
        torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
        # Kernels are channels-last, so this order flattens them without a copy.
        ahead = torch.stack([each.movedim(1, -1) for each in torch._foreach_lerp(gradients, momenta, _MOMENTUM)])
        updates = orthogonal(ahead.flatten(2)).float().view(ahead.shape).movedim(-1, 2)
        torch._foreach_mul_(kernels, 1 - lr * weight_decay)
        torch._foreach_sub_(kernels, updates.unbind(), alpha=lr * _ADAM_UPDATE_RMS * kernels[0][0].numel() ** 0.5)

    def _adam(self, parameters: list[Any], lr: float) -> None:
        states, gradients = [self.state[p] for p in parameters], [p.grad for p in parameters]
        momenta = [state["momentum"] for state in states]
        squares = [state.setdefault("square", torch.zeros_like(state["momentum"])) for state in states]
        torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
        torch._foreach_lerp_(squares, torch._foreach_mul(gradients, gradients), 1 - _ADAM_BETA2)
        spreads = torch._foreach_sqrt(torch._foreach_div(squares, 1 - _ADAM_BETA2 ** states[0]["steps"]))
        torch._foreach_add_(spreads, 1e-8)
        torch._foreach_addcdiv_(parameters, momenta, spreads, -lr / (1 - _MOMENTUM ** states[0]["steps"]))


def orthogonal(matrices: Tensor) -> Tensor:
    """Wide matrices (n, rows, columns) with all their singular values brought near 1."""
    x = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(fast_dtype(matrices.device))
    a, b, c = _NEWTON_SCHULZ
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
