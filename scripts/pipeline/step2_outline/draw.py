"""From the network's logits to a mask on the scan's own grid."""

from dataclasses import dataclass

import cc3d
import numpy as np
import torch
from torch import Tensor

from ...core.geometry import Box, Grid, bounding_box, grow, within
from ...core.label_map import LabelMap
from ...core.resample import resample
from ...core.structures import Muscle

MIN_MUSCLE_ML = 0.25
"""A smaller sliver at the edge of a field is as likely to be something else, and is left out."""
_STRAY_SHARE = 0.15
"""A detached piece is dropped if it is under this share of its muscle's largest piece."""
_MARGIN_LIMIT = 6.0
_EDGE_MM2 = 100.0


@dataclass(frozen=True, eq=False)
class Outline:
    labels: LabelMap
    expected_dice: dict[Muscle, float]
    """For each muscle found, the Dice that the network's own probabilities expect, from 0 to 1."""
    at_box_edge: frozenset[Muscle] = frozenset()
    """The muscles that reach the edge of the box that the network saw."""


@torch.inference_mode()
def draw(
    logits: Tensor, box_grid: Grid, scan_grid: Grid, classes: tuple[Muscle, ...], muscles: tuple[Muscle, ...]
) -> Outline:
    """Outline ``muscles`` from logits (class, x, y, z) of the background and then ``classes``.

    What is interpolated is each muscle's logit margin over every other class, within its own box, so outlines
    are smooth on a fine grid and cost little.
    """
    logits = logits.movedim(0, -1)
    values = np.array([0, *(muscle.value for muscle in classes)], np.uint8)
    half = (slice(None, None, 2),) * 3
    rough = LabelMap(values[logits[half].float().argmax(-1).cpu().numpy()], box_grid.crop(half))
    mask = np.zeros(scan_grid.shape, np.uint8, order="F")
    boxes, expected_dice, at_edge = {}, {}, set()
    for muscle in (each for each in muscles if each in rough.boxes):
        box = grow(tuple(slice(2 * side.start, 2 * side.stop) for side in rough.boxes[muscle]), 3, box_grid.shape)
        margin = _logit_margin(logits[box], classes.index(muscle) + 1)
        inside = _drop_strays(margin)
        if np.count_nonzero(inside) * box_grid.voxel_ml < MIN_MUSCLE_ML:
            continue
        tight = within(box, bounding_box(inside))
        there = scan_grid.box_around(box_grid.crop(tight).corners_mm(float(box_grid.spacing_mm.max())))
        if not scan_grid.crop(there).size:
            continue
        drawn = resample(margin, box_grid.crop(box), scan_grid.crop(there), fill=-_MARGIN_LIMIT) > 0
        if drawn.any():
            np.copyto(mask[there], muscle.value, where=drawn)
            boxes[muscle], expected_dice[muscle] = (within(there, bounding_box(drawn)), _expected_dice(margin, inside))
            if _edge_voxels(inside, box, box_grid) * box_grid.spacing_mm[0] ** 2 > _EDGE_MM2:
                at_edge.add(muscle)
    return Outline(LabelMap(mask, scan_grid, boxes), expected_dice, frozenset(at_edge))


def _logit_margin(logits: Tensor, channel: int) -> np.ndarray:
    planes = logits.movedim(-1, 0).to(torch.float32, memory_format=torch.contiguous_format, copy=True)
    own = planes[channel].clone()
    planes[channel] = -torch.inf
    return own.sub_(planes.amax(0)).clamp_(-_MARGIN_LIMIT, _MARGIN_LIMIT).cpu().numpy()


def _drop_strays(margin: np.ndarray) -> np.ndarray:
    """Take small detached pieces out of ``margin``, and return where it is still positive."""
    inside = margin > 0
    pieces, count = cc3d.connected_components(inside, return_N=True)
    if count > 1:
        piece = pieces[inside]
        sizes = np.bincount(piece)
        margin[inside] *= np.where(sizes < _STRAY_SHARE * sizes.max(), -1, 1)[piece]
    return margin > 0


def _edge_voxels(inside: np.ndarray, box: Box, grid: Grid) -> int:
    """How many voxels of a mask over a box lie on the faces of the whole grid."""
    return sum(
        int(inside.take(face, axis).sum())
        for axis, side in enumerate(box)
        for face, reached in ((0, side.start == 0), (-1, side.stop == grid.shape[axis]))
        if reached
    )


def _expected_dice(margin: np.ndarray, inside: np.ndarray) -> float:
    chance = torch.from_numpy(margin).sigmoid().numpy()
    return float(2 * chance[inside].sum() / (inside.sum() + chance[margin > -_MARGIN_LIMIT].sum()))
