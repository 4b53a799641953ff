"""Reading the weights files of earlier formats."""

import torch
from torch import Tensor

from ..core.structures import MUSCLES
from .description import Description, Part, Window
from .model import encoded

_FORMAT_1_FINDER = Part(
    "RSUNet", {"out_channels": 4, "widths": [16, 32, 32], "inner_widths": [16, 16, 32]}, 6.0, Window(-1000.0, 1000.0)
)


def from_format_1(state: dict[str, Tensor]) -> dict[str, Tensor]:
    """Format 1 has the same kernels, under a prefix for each network, and a tensor for each fact of its description."""
    classes = int(state["classes"])
    arguments = {"out_channels": classes, "widths": state["widths"].tolist()}
    network = ("RSUNet", "UNetPair")[state["architecture"]]
    if network == "RSUNet":
        arguments["inner_widths"] = state["inner_widths"].tolist()
    about = Description(
        structures=[muscle.name for muscle in MUSCLES[: classes - 1]],
        calibrate=bool(state["calibrate"]),
        outliner=Part(network, arguments, float(state["spacing_mm"]), Window(*state["clip_hu"].tolist())),
        finder=_FORMAT_1_FINDER,
    )
    kernels = {name: tensor for name, tensor in state.items() if "." in name}
    return {**kernels, "format_version": torch.tensor(2), "description": encoded(about)}
