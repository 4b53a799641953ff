"""The outliner's pass over the box around the jaws."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from ...core.errors import SettingError
from ...core.geometry import affine_from
from ...core.sample import Sampler, affine_indices
from ...core.structures import Muscle, mirrored_classes
from ...networks.inference import Network

AUGMENTATIONS = ("none", "mirror", "full")
_MOVES = ((0.1, 1.05, 0.02), (-0.1, 0.95, -0.02))
"""The extra views of ``full``: a nod in radians, a scale, and a shift as a share of half the box."""
_PLANES_AT_ONCE = 8


def require_augmentation(augment: str) -> None:
    if augment not in AUGMENTATIONS:
        raise SettingError(f"augment must be one of {', '.join(AUGMENTATIONS)}, not {augment!r}")


@torch.inference_mode()
def predict(image: Tensor, network: Network, classes: Sequence[Muscle], augment: str) -> Tensor:
    """Logits (batch, class, x, y, z) for scaled images (batch, 1, x, y, z), with test-time augmentation.

    ``mirror`` averages in a pass over the mirror image, with the sides of ``classes`` swapped back. ``full`` does
    that for two rotated, scaled and shifted views as well.
    """

    def run(view: Tensor) -> Tensor:
        logits = network(view)
        return logits if augment == "none" else _average_in(logits, network(view.flip(2)), mirrored_classes(classes))

    if augment != "full":
        return run(image)
    total = run(image).to(torch.float32, memory_format=torch.contiguous_format, copy=True)
    for move in _MOVES:
        matrix = _move_matrix(image.shape[2:], *move)
        logits = run(torch.stack(list(_moved(image[:, 0], matrix)))[:, None])
        for plane, moved in zip(total.flatten(0, 1), _moved(logits.flatten(0, 1), np.linalg.inv(matrix)), strict=True):
            plane += moved
    return total.div_(len(_MOVES) + 1)


def _average_in(logits: Tensor, mirrored: Tensor, order: list[int]) -> Tensor:
    """Make ``logits`` the mean of itself and its mirror image's. A few planes at a time, it needs no new memory."""
    swap = torch.eye(logits.shape[1]).to(logits)[order]
    ours, theirs = logits.movedim(1, -1), mirrored.movedim(1, -1)
    for start in range(0, ours.shape[1], _PLANES_AT_ONCE):
        planes = ours[:, start : start + _PLANES_AT_ONCE]
        end = ours.shape[1] - start
        planes.lerp_(theirs[:, end - planes.shape[1] : end].flip(1) @ swap, 0.5)
    return logits


def _move_matrix(shape: torch.Size, nod: float, scale: float, shift: float) -> np.ndarray:
    """A move of the box about its centre, in voxels."""
    linear = scale * np.array([[1, 0, 0], [0, np.cos(nod), np.sin(nod)], [0, -np.sin(nod), np.cos(nod)]])
    centre = (np.array(shape) - 1) / 2
    return affine_from(linear, centre - linear @ centre + shift * np.array(shape) / 2)


def _moved(volumes: Tensor, matrix: np.ndarray) -> Iterator[Tensor]:
    """Each of the volumes (n, x, y, z), read through a matrix."""
    shape = tuple(volumes.shape[1:])
    return map(Sampler(affine_indices(matrix, shape, volumes.device), shape).linear, volumes)
