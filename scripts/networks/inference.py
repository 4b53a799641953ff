"""A model made ready to run on a device."""

import copy
from collections.abc import Callable
from functools import cached_property
from importlib import import_module

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from .checkpoint import load_model
from .description import Part
from .device import inference_dtype
from .model import MuscleModel
from .quantised import can_be_quantised, quantised

Network = Callable[[Tensor], Tensor]
"""From scaled images (batch, 1, x, y, z), on any device, to outputs (batch, channel, ...) on the network's."""


class RunnableModel:
    """Each network is copied to the device when it is first used."""

    def __init__(self, model: MuscleModel, device: torch.device) -> None:
        self.about, self.device, self._model = model.about, device, model

    @cached_property
    def outliner(self) -> Network:
        return runnable_outliner(self._model, self.device)

    @cached_property
    def finder(self) -> Network:
        return runnable(self._model.get_submodule("finder"), self.about.finder, self.device)

    @cached_property
    def landmarker(self) -> tuple[Network, Part]:
        """The network with its description, which are the shipped ones if the model has none."""
        model = self._model if self.about.landmarker else load_model()
        part = model.about.parts["landmarker"]
        return runnable(model.get_submodule("landmarker"), part, self.device), part


def runnable_outliner(model: MuscleModel, device: torch.device) -> Network:
    """Only the outliner runs in integers. The other networks are small, and their answers are places."""
    part = model.about.outliner
    fits_bytes = part.window.clip and max(abs(part.window.b_min), abs(part.window.b_max)) == 1
    return runnable(model.get_submodule("outliner"), part, device, quantise=fits_bytes)


def runnable(network: nn.Module, part: Part, device: torch.device, *, quantise: bool = False) -> Network:
    """A copy of a network. Ours have their normalisation folded away, and kernels in the fast number format."""
    network = copy.deepcopy(network).eval().requires_grad_(False).to(device)
    if quantise and can_be_quantised(network, device):
        return _on_any_image(quantised(network), part, device, torch.float32)
    # Asked for by name and not by class: MONAI Label imports this package anew between its steps.
    foldable = {name: module for name, module in network.named_modules() if hasattr(module, "folded")}
    for name, module in foldable.items():
        network.set_submodule(name, module.folded())  # type: ignore[operator]
    dtype = inference_dtype(device) if foldable else torch.float32
    if foldable:
        network.to(dtype=dtype, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
    return _on_any_image(network, part, device, dtype)


def _on_any_image(network: nn.Module, part: Part, device: torch.device, dtype: torch.dtype) -> Network:
    def whole(image: Tensor) -> Tensor:
        outputs = network(image)
        return outputs if isinstance(outputs, Tensor) else outputs[0]

    if part.patch_size:
        slide = import_module("monai.inferers").SlidingWindowInferer(part.patch_size, overlap=0.5, mode="gaussian")
        return lambda image: slide(image.to(device, dtype), whole)
    return lambda image: _with_even_sides(whole, image.to(device, dtype))


def _with_even_sides(network: Network, image: Tensor) -> Tensor:
    x, y, z = image.shape[2:]
    if not (x % 2 or y % 2 or z % 2):
        return network(image)
    return network(pad(image, (0, z % 2, 0, y % 2, 0, x % 2), mode="replicate"))[..., :x, :y, :z]
