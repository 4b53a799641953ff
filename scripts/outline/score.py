"""The outliner's pass over the box around the jaws."""

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample

from ..errors import SettingError
from ..muscles import MIRRORED_VALUES
from ..network.model import MuscleNet, scale_grey

AUGMENTATIONS = ("none", "mirror", "full")
_MOVES = ((0.1, 1.05, 0.02), (-0.1, 0.95, -0.02))
"""The extra views of ``full``: a nod in radians, a scale, and a shift as a share of half the box."""
_PLANES_AT_ONCE = 8


def require_augmentation(augment: str) -> None:
    if augment not in AUGMENTATIONS:
        raise SettingError(f"augment must be one of {', '.join(AUGMENTATIONS)}, not {augment!r}")


@torch.inference_mode()
def score(image_hu: Tensor, network: MuscleNet, augment: str) -> Tensor:
    """Logits (batch, class, x, y, z) for images (batch, 1, x, y, z).

    ``mirror`` averages in a pass over the mirror image, with its sides swapped back. ``full`` does that
    for two turned, scaled and shifted views as well.
    """
    kernel = next(network.outliner.parameters())
    image = scale_grey(image_hu.to(kernel.device), network.clip_hu.tolist())

    def run(view: Tensor) -> Tensor:
        logits = network(view.to(kernel.dtype))
        return logits if augment == "none" else _average_in(logits, network(view.to(kernel.dtype).flip(2)))

    if augment != "full":
        return run(image)
    total = run(image).float()
    for move in _MOVES:
        matrix = _move_matrix(image, *move)
        total += _moved(run(_moved(image, matrix)).float(), matrix.inverse())
    return total / (len(_MOVES) + 1)


def _average_in(logits: Tensor, mirrored: Tensor) -> Tensor:
    """Make ``logits`` the mean of itself and its mirror image's. A few planes at a time, it needs no new memory."""
    swap = torch.eye(logits.shape[1]).to(logits)[list(MIRRORED_VALUES[: logits.shape[1]])]
    ours, theirs = logits.movedim(1, -1), mirrored.movedim(1, -1)
    for start in range(0, ours.shape[1], _PLANES_AT_ONCE):
        planes = ours[:, start : start + _PLANES_AT_ONCE]
        end = ours.shape[1] - start
        planes.lerp_(theirs[:, end - planes.shape[1] : end].flip(1) @ swap, 0.5)
    return logits


def _move_matrix(image: Tensor, nod: float, scale: float, shift: float) -> Tensor:
    """A move in grid_sample's coordinates, which list z first and span -1..1 whatever an axis's length."""
    turn = torch.linalg.matrix_exp(torch.tensor([[0, -nod, 0], [nod, 0, 0], [0, 0, 0]]))
    lengths = torch.tensor(image.shape[:1:-1])
    matrix = torch.eye(4)
    matrix[:3, :3], matrix[:3, 3] = scale * turn * lengths / lengths[:, None], shift
    return matrix.to(image.device)


def _moved(volumes: Tensor, matrix: Tensor) -> Tensor:
    positions = affine_grid(matrix[:3].expand(len(volumes), 3, 4), list(volumes.shape), align_corners=False)
    return grid_sample(volumes, positions, padding_mode="border", align_corners=False)
