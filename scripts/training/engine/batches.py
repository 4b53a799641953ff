"""From patches to what a training step takes."""

from typing import Any

import torch
from monai.engines import PrepareBatch
from torch import Tensor, nn

from ...networks.layers import at_corner
from ...networks.rsu import RSUNet
from ..transforms.patches import whole_labels


def stack_patches(patches: list[dict[str, Any]]) -> dict[str, Tensor]:
    """A batch of plain tensors. MONAI's MetaTensor would slow every layer of the network.

    Its ``label`` is the patches' ``target``, if they have one in place of a label map.
    """
    labels = [patch["target"] if "target" in patch else whole_labels(patch["label"]) for patch in patches]
    images = [patch["image"].as_subclass(Tensor) for patch in patches]
    return {"image": torch.stack(images), "label": torch.stack(labels)}


class OneVoxelPerBlock(PrepareBatch):
    """Has each step of an RSUNet learn from one voxel, drawn at random, of every 2 x 2 x 2 block.

    Neighbouring voxels teach much the same, and the loss over all of them is a large part of a step.
    Other networks learn from every voxel.
    """

    def __init__(self, *, network: nn.Module) -> None:
        self.applies = isinstance(network, RSUNet)

    def __call__(self, batchdata: Any, device: Any = None, non_blocking: bool = False, **kwargs: Any) -> Any:
        image, label = (batchdata[key].to(device, non_blocking=non_blocking) for key in ("image", "label"))
        if not self.applies:
            return image, label
        corner = int(torch.randint(8, ()))
        return image, at_corner(label, corner), (corner,), {}
