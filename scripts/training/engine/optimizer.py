"""Muon (Jordan and others, 2024) for convolution kernels, with Adam for the rest."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_MOMENTUM, _ADAM_BETA2 = 0.9, 0.99
_ADAM_UPDATE_RMS = 0.2


class Muon(torch.optim.Optimizer):
    """Steps along each kernel's momentum made orthogonal, scaled so that AdamW's settings carry over.

    torch.optim.Muon takes matrices only, so it cannot train a convolution. Kernels must be channels-last.
    """

    def __init__(self, params: Iterable[Tensor], *, lr: float, weight_decay: float = 0.0) -> None:
        super().__init__(params, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            kernels: dict[int, list[Tensor]] = defaultdict(list)
            others: list[Tensor] = []
            for parameter in (each for each in group["params"] if each.grad is not None):
                state, is_kernel = self.state[parameter], parameter.ndim == 5 and parameter.shape[-1] > 1
                if not state:
                    state.update(steps=0, momentum=torch.zeros_like(parameter))
                    state.update({} if is_kernel else {"square": torch.zeros_like(parameter)})
                state["steps"] += 1
                (kernels[len(parameter)] if is_kernel else others).append(parameter)
            for alike in kernels.values():
                self._muon(alike, group["lr"], group["weight_decay"])
            if others:
                self._adam(others, group["lr"])

    def _muon(self, kernels: list[Any], lr: float, weight_decay: float) -> None:
        """One step for kernels with one number of outputs, which share the search for their orthogonal form."""
        ahead, grams = [], []
        for kernel in kernels:
            momentum = self.state[kernel]["momentum"].lerp_(kernel.grad, 1 - _MOMENTUM)
            # The gradient is used up. Kernels are channels-last, so this order flattens them without a copy.
            ahead.append(kernel.grad.lerp_(momentum, _MOMENTUM).movedim(1, -1).flatten(1))
            grams.append(ahead[-1] @ ahead[-1].T)
        factors = whitening(torch.stack(grams))
        for kernel, factor, matrix in zip(kernels, factors, ahead, strict=True):
            step = lr * _ADAM_UPDATE_RMS * matrix.shape[1] ** 0.5
            kernel.movedim(1, -1).view(matrix.shape).addmm_(factor, matrix, beta=1 - lr * weight_decay, alpha=-step)

    def _adam(self, parameters: list[Any], lr: float) -> None:
        states, gradients = [self.state[p] for p in parameters], [p.grad for p in parameters]
        momenta, squares = ([state[name] for state in states] for name in ("momentum", "square"))
        # The fused step first adds 1 to each of these.
        steps = list(parameters[0].new_full((len(parameters),), states[0]["steps"] - 1).unbind())
        rates: dict[str, Any] = {"lr": lr, "beta1": _MOMENTUM, "beta2": _ADAM_BETA2, "weight_decay": 0.0, "eps": 1e-8}
        adam(parameters, gradients, momenta, squares, [], steps, fused=True, **rates, amsgrad=False, maximize=False)


def whitening(grams: Tensor) -> Tensor:
    """From ``X @ X.T`` for wide matrices X, the factors F for which all singular values of ``F @ X`` are near 1.

    This is the Newton-Schulz iteration, done on the small square matrices instead of on X.
    """
    a, b, c = _NEWTON_SCHULZ
    squared_norms = grams.diagonal(dim1=1, dim2=2).sum(1)[:, None, None] + 1e-24
    grams, identity = grams / squared_norms, torch.eye(grams.shape[1], device=grams.device)
    factors = identity / squared_norms.sqrt()
    for remaining in reversed(range(5)):
        step = torch.baddbmm(grams, grams, grams, beta=b, alpha=c).add_(identity, alpha=a)
        factors = step @ factors
        if remaining:
            grams = step @ grams @ step
    return factors
