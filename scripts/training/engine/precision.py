"""Running a training step in half precision."""

from typing import Any

import torch
from monai.inferers import Inferer
from torch import Tensor

from ...networks.device import training_dtype


class MixedPrecisionInferer(Inferer):
    """Runs a network in half precision where that is faster. The engines' own ``amp`` acts on CUDA only."""

    def __call__(self, inputs: Tensor, network: Any, *args: Any, **kwargs: Any) -> Any:
        dtype = training_dtype(inputs.device)
        # oneDNN gives garbage bfloat16 gradients where a small patch has shrunk to less than a kernel.
        tiny = inputs.is_cpu and min(inputs.shape[2:]) <= 32
        with torch.autocast(inputs.device.type, dtype, enabled=dtype != torch.float32 and not tiny):
            outputs = network(inputs, *args)
        # DynUNet stacks its deeply supervised outputs along a new axis.
        return list(outputs.unbind(1)) if isinstance(outputs, Tensor) and outputs.ndim > inputs.ndim else outputs


def needs_gradient_scaling(device: torch.device) -> bool:
    return training_dtype(device) == torch.float16
