"""Which device and which number format a network runs in."""

import copy
import os

import torch

from ..core.errors import SettingError
from .layers import FoldedUnit, Unit
from .model import MuscleNet


def pick_device(name: str | torch.device = "auto") -> torch.device:
    """The named device; ``auto`` is this process's CUDA GPU if there is one, else the CPU."""
    if name == "auto":
        local_rank = int(os.environ.get("LOCAL_RANK", 0))
        name = f"cuda:{local_rank % torch.cuda.device_count()}" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError, TypeError) as error:
        raise SettingError(f"device {name!r} cannot be used here; try auto, cpu or cuda") from error
    return device


def fast_dtype(device: torch.device) -> torch.dtype:
    """Half precision where the hardware has it. A CPU that only emulates bfloat16 is faster in float32."""
    if device.type == "cuda":
        return torch.float16
    native = torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return torch.bfloat16 if device.type == "cpu" and native else torch.float32


def for_inference(network: MuscleNet, device: torch.device) -> MuscleNet:
    """A copy on the device, with normalisation folded away and kernels in the fast number format."""
    network = copy.deepcopy(network).eval().requires_grad_(False)
    for name, module in list(network.named_modules()):
        if isinstance(module, Unit):
            network.set_submodule(name, FoldedUnit(module))
    for part in (network.finder, network.outliner):
        part.to(device, fast_dtype(device), memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
    return network
