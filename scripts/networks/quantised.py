"""An RSU network in 8-bit integers, which an x86 CPU convolves twice as fast as floats.

It needs no calibration scans. Batch normalisation says where each channel's values lie, and that sets its range. Bytes
cannot be negative, so the little that a LeakyReLU lets through below zero is lost.
"""

import platform
from typing import Any

import torch
from torch import Tensor, nn

from .block_head import BlockHead, FoldedHead
from .device import has_onednn
from .layers import Unit
from .rsu import RSU, RSUNet

_DEVIATIONS = 8.0
"""A channel's range reaches so far above its mean."""
_MAX_WEIGHT = 63
"""With eight bits, the sum of two products would overflow on a CPU without VNNI."""
_INPUT_ZERO = 128
_MIN_BATCHES = 300
"""Until it has seen so many, the normalisation's statistics say little."""


def can_be_quantised(network: nn.Module, device: torch.device) -> bool:
    counts = [each.num_batches_tracked for each in network.modules() if isinstance(each, nn.BatchNorm3d)]
    on_x86 = device.type == "cpu" and platform.machine().lower() in ("x86_64", "amd64")
    usable = on_x86 and has_onednn() and hasattr(torch.ops.onednn, "qconv_pointwise")
    return usable and _is(network, RSUNet) and all(each is not None and each >= _MIN_BATCHES for each in counts)


@torch.no_grad()
def quantised(network: nn.Module) -> nn.Module:
    """Turn a copy of an RSUNet, for inputs from -1 to 1, into integers.

    Each channel has a step, which its bytes count. To learn which steps reach each layer, they are sent through the
    network in place of an image, with stand-ins for its layers.
    """
    probes = {name: _Probe(module) for name, module in network.named_modules() if _is(module, Unit, BlockHead)}
    for name in (name for name, module in network.named_modules() if _is(module, RSU)):
        last = [key for key in probes if key.startswith(f"{name}.up.")][-1]
        probes[f"{name}.entry"].share_range_with(probes[last])
    for name, probe in probes.items():
        network.set_submodule(name, probe)
    network(torch.full((1, 1, 2, 2, 2), 1 / (_INPUT_ZERO - 1)))
    for place, (name, probe) in enumerate(probes.items()):
        layer = QuantisedUnit(probe, zero=0 if place else _INPUT_ZERO) if _is(probe.layer, Unit) else _head(probe)
        network.set_submodule(name, layer)
    network.register_forward_pre_hook(lambda _, images: (_as_bytes(images[0]),))
    return network


def _is(module: nn.Module, *kinds: type) -> bool:
    """By name, since MONAI Label imports this package anew between its steps."""
    return type(module).__name__ in [kind.__name__ for kind in kinds]


class _Probe(nn.Module):
    """Notes the steps of a layer's inputs, and hands on those of its outputs."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.layer, self.highest, self.shown = layer, 255, 1.0
        if _is(layer, Unit):
            mean, deviation = layer[1].bias, layer[1].weight.abs() + 1e-6
            self.steps = (mean + _DEVIATIONS * deviation).clamp(min=deviation) / self.highest

    def share_range_with(self, other: "_Probe") -> None:
        """For two outputs that are added as bytes: they get one step, and half the range each."""
        self.steps = other.steps = 2 * torch.maximum(self.steps, other.steps)
        self.highest = other.highest = 127
        other.shown = 0.0  # So that the sum of the two has that step too.

    def forward(self, *inputs: Any) -> Tensor:
        joined = torch.cat([each for each in inputs if each is not None], dim=1)
        self.input_steps = joined[:, :, :1, :1, :1]
        if not _is(self.layer, Unit):
            return joined
        return (self.steps * self.shown).view(1, -1, 1, 1, 1).expand(1, -1, *joined.shape[2:])


class QuantisedUnit(nn.Module):
    """A Unit from bytes to bytes. ``zero`` is the input's byte for 0."""

    def __init__(self, probe: _Probe, *, zero: int) -> None:
        super().__init__()
        layer = probe.layer.folded().convolution
        weight = layer.weight * probe.input_steps / probe.steps.view(-1, 1, 1, 1, 1)
        scales = weight.abs().flatten(1).amax(1).clamp(min=1e-12) / _MAX_WEIGHT
        whole = (weight / scales.view(-1, 1, 1, 1, 1)).round().to(torch.int8).contiguous()
        shape = (list(layer.stride), list(layer.padding), list(layer.dilation), layer.groups)
        packed = torch.ops.onednn.qconv_prepack(whole, scales, 1.0, zero, *shape, None)
        zeros = torch.zeros(len(scales), dtype=torch.long)
        as_they_are: tuple[Any, ...] = (1.0, 0, None, "none", [], "")
        self.arguments = (1.0, zero, packed, scales, zeros, layer.bias / probe.steps, *shape, *as_they_are)
        self.highest = probe.highest

    def forward(self, x: Tensor) -> Tensor:
        x = torch.ops.onednn.qconv_pointwise(x, *self.arguments)
        return x if self.highest == 255 else x.clamp_(max=self.highest)


def _head(probe: _Probe) -> FoldedHead:
    probe.layer.weight.mul_(probe.input_steps)
    return FoldedHead(probe.layer)


def _as_bytes(image: Tensor) -> Tensor:
    return image.mul(_INPUT_ZERO - 1).add_(_INPUT_ZERO + 0.5).clamp_(0, 255).to(torch.uint8)
