"""The one module that a weights file holds."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from ..core.errors import WeightsError
from .catalogue import build_network
from .description import Description

FORMAT_VERSION = 2

FINDER_UNIT_MM = 50.0
"""The finder gives the logit of being near a muscle, then head coordinates in this unit."""


class MuscleModel(nn.Module):
    """The networks of a description. Calling it gives the outliner's logits for a scaled (batch, 1, x, y, z) image.

    In its state dict the outliner's keys have no prefix, so that they also load into the bare network: that is what
    ``monai.bundle.load`` builds from the training config, and it would leave it random without a word.

    Args:
        networks: those of the description's parts that exist already; the others get fresh weights.
    """

    def __init__(self, about: Description, networks: Mapping[str, nn.Module] | None = None) -> None:
        super().__init__()
        self.about = about
        self.register_buffer("format_version", torch.tensor(FORMAT_VERSION))
        self.register_buffer("description", encoded(about))
        for name, part in about.parts.items():
            given = (networks or {}).get(name)
            self.add_module(name, build_network(part.network, part.arguments) if given is None else given)
        self.register_state_dict_post_hook(_without_outliner_prefix)
        for kernel in (each for each in self.parameters() if each.ndim == 5):
            kernel.data = kernel.data.contiguous(memory_format=torch.channels_last_3d)

    def forward(self, image: Tensor) -> Tensor:
        outputs = self.outliner(image)  # type: ignore[operator]
        if isinstance(outputs, Tensor):
            return outputs
        return outputs[0]

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *others: Any) -> None:
        """Hosts load weights without ``strict``, which would take another model's in part, and in silence."""
        theirs = state_dict.get(f"{prefix}description")
        if theirs is None or not torch.equal(theirs.cpu(), encoded(self.about)):
            raise WeightsError("these weights describe another model than the config's; name them under weights")
        for key in [key.removeprefix(prefix) for key in state_dict if key.startswith(prefix)]:
            if key.partition(".")[0] not in (*self._buffers, *self._modules):
                state_dict[f"{prefix}outliner.{key}"] = state_dict.pop(prefix + key)
        super()._load_from_state_dict(state_dict, prefix, *others)


def _without_outliner_prefix(model: nn.Module, state_dict: dict[str, Any], prefix: str, metadata: Any) -> None:
    for key in [key for key in state_dict if key.startswith(f"{prefix}outliner.")]:
        state_dict[prefix + key.removeprefix(f"{prefix}outliner.")] = state_dict.pop(key)


def encoded(about: Description) -> Tensor:
    """A description as the bytes of its JSON, since the model zoo allows nothing but tensors in a weights file."""
    return torch.tensor(list(about.to_json().encode()), dtype=torch.uint8)
