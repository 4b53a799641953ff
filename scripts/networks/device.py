"""Which device and which number format a network runs in."""

import torch

from ..core.distributed import local_gpu
from ..core.errors import SettingError


def pick_device(name: str | torch.device = "auto") -> torch.device:
    """The named device. A bare ``cuda`` is this process's own GPU, and so is ``auto`` if there is one."""
    if str(name) in ("auto", "cuda") and torch.cuda.is_available():
        name = f"cuda:{local_gpu()}"
    try:
        device = torch.device("cpu" if name == "auto" else name)
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError, TypeError) as error:
        raise SettingError(f"device {name!r} cannot be used here; try auto, cpu or cuda") from error
    return device


def inference_dtype(device: torch.device) -> torch.dtype:
    """Half precision where the hardware has it. A CPU that only emulates bfloat16 is faster in float32."""
    if device.type == "cuda":
        return torch.float16
    native = device.type == "cpu" and has_onednn() and _has_avx512_bfloat16()
    return torch.bfloat16 if native else torch.float32


def training_dtype(device: torch.device) -> torch.dtype:
    """As for inference, but bfloat16 on a GPU that has it: its gradients need no scaling."""
    if device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False):
        return torch.bfloat16
    return inference_dtype(device)


def has_onednn() -> bool:
    return torch.backends.mkldnn.is_available() and bool(torch.backends.mkldnn.enabled)


def _has_avx512_bfloat16() -> bool:
    """PyTorch has no public way to ask. Without the private ones, float32 is always right."""
    probes = (
        getattr(torch.cpu, "_is_avx512_bf16_supported", None),
        getattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", None),
    )
    return all(probe is not None and probe() for probe in probes)
