"""The parts of a training step that MONAI's engine lacks."""

import ctypes
import platform
from typing import Any

import torch
from ignite.engine import Engine, Events
from monai.engines import PrepareBatch, default_prepare_batch
from monai.handlers import ValidationHandler
from monai.inferers import Inferer
from torch import Tensor, nn

from ...networks.device import fast_dtype
from ...networks.layers import Unit, at_corner

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # glibc's malloc.h


def stack_patches(patches: list[dict[str, Any]]) -> dict[str, Tensor]:
    """A batch of plain tensors. MONAI's MetaTensor would slow every layer of the network."""
    return {key: torch.stack([patch[key].as_subclass(Tensor) for patch in patches]) for key in ("image", "label")}


class OneVoxelPerBlock(PrepareBatch):
    """Has each step score one voxel, drawn at random, of every 2 x 2 x 2 block.

    Neighbouring voxels teach much the same, and on a CPU the loss over all of them is a large part of a step.
    """

    def __call__(self, batchdata: Any, device: Any = None, non_blocking: bool = False, **kwargs: Any) -> Any:
        image, label = default_prepare_batch(batchdata, device, non_blocking, **kwargs)
        corner = int(torch.randint(8, ()))
        return image, at_corner(label, corner), (corner,), {}  # type: ignore[arg-type]


class KeepFreedMemory:
    """From the first step on, keeps glibc from returning freed tensors to the system, only to fault them in again."""

    def attach(self, engine: Engine) -> None:
        if platform.libc_ver()[0] == "glibc":
            for setting in ((_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, 2**31 - 1)):
                engine.add_event_handler(Events.STARTED, lambda _, pair: ctypes.CDLL(None).mallopt(*pair), setting)


class MixedPrecisionInferer(Inferer):
    """Runs a network in half precision where that is faster. The engines' own ``amp`` acts on CUDA only."""

    def __call__(self, inputs: Tensor, network: Any, *args: Any, **kwargs: Any) -> Any:
        dtype = fast_dtype(inputs.device)
        # oneDNN gives garbage bfloat16 gradients where a small patch has shrunk to less than a kernel.
        tiny = inputs.is_cpu and min(inputs.shape[2:]) <= 32
        with torch.autocast(inputs.device.type, dtype, enabled=dtype != torch.float32 and not tiny):
            return network(inputs, *args)


class ValidateToTheEnd(ValidationHandler):
    """Validates every ``interval`` epochs, and after the last one, whose weights are the run's result."""

    def attach(self, engine: Engine) -> None:
        def is_due(engine: Engine, epoch: int) -> bool:
            return epoch % self.interval == 0 or epoch == engine.state.max_epochs

        engine.add_event_handler(Events.EPOCH_COMPLETED(event_filter=is_due), self)


class FreezeNormalisation:
    """After a share of the run, normalise with the running statistics, as inference will.

    The statistics of two patches differ from those of a whole head; this lets the weights adapt.
    """

    def __init__(self, *, network: nn.Module, after: float) -> None:
        self.units = [module for module in network.modules() if isinstance(module, Unit)]
        self.after = after

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.EPOCH_STARTED, self._freeze)

    def _freeze(self, engine: Engine) -> None:
        for unit in self.units:
            unit.frozen = engine.state.epoch - 1 >= self.after * (engine.state.max_epochs or 0)
