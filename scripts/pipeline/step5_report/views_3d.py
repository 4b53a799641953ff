"""Shaded 3D views of the muscles. Nothing but muscle is drawn, so no face can be recognised."""

from collections.abc import Callable

import numpy as np
import torch
from PIL import Image
from torch.nn.functional import interpolate

from ...core.filters import blur
from ...core.geometry import Grid, affine_from
from ..step4_measure.shape import SPACING_MM, Shape
from .slices import Picture

Colouring = Callable[[Shape, np.ndarray], np.ndarray]
"""Gives the RGB colours (n, 3), from 0 to 255, of points on a shape's surface."""

_ZOOM = 3
# For each view: which of right, front and up points to the picture's right, and which away from the viewer.
_VIEWS = (
    ("From the right", (1, 1), (0, -1), "Back", "Front"),
    ("From the front", (0, -1), (1, -1), "R", "L"),
    ("From the left", (1, -1), (0, 1), "Front", "Back"),
)


def own_colour(shape: Shape, points_mm: np.ndarray) -> np.ndarray:
    return np.broadcast_to(shape.muscle.colour, points_mm.shape)


def surface_pictures(shapes: list[Shape], axes: np.ndarray, colouring: Colouring = own_colour) -> list[Picture]:
    """Views from the right, the front and the left. ``axes`` are right, front and up, as columns."""
    lattice = affine_from(axes * SPACING_MM, shapes[0].grid.affine[:3, 3])
    whole = Grid.around(np.vstack([shape.grid.corners_mm() for shape in shapes]), lattice)
    boxes = [whole.box_around(shape.grid.corners_mm()) for shape in shapes]
    fields = [blur(torch.from_numpy(s.on(whole.crop(box))), 0.8) for s, box in zip(shapes, boxes, strict=True)]
    pictures = []
    for caption, (across, rightwards), (deep, away), *marks in _VIEWS:
        pixels = np.full((whole.shape[across] * _ZOOM, whole.shape[2] * _ZOOM, 3), 255, np.uint8)
        nearest = np.full(pixels.shape[:2], np.inf, np.float32)
        for shape, box, field in zip(shapes, boxes, fields, strict=True):
            covered, depth, light = _look(field.movedim(deep, 0), away)
            columns, rows = np.nonzero(covered)
            depth, light = depth[covered] + box[deep].start, light[covered]
            columns, rows = columns + box[across].start * _ZOOM, rows + box[2].start * _ZOOM
            shown = depth * away < nearest[columns, rows]
            columns, rows, depth = columns[shown], rows[shown], depth[shown]
            indices = np.empty((len(rows), 3))
            indices[:, deep], indices[:, across], indices[:, 2] = depth, columns / _ZOOM, rows / _ZOOM
            nearest[columns, rows] = depth * away
            pixels[columns, rows] = colouring(shape, whole.to_patient(indices)) * light[shown, None]
        image = Image.fromarray(np.ascontiguousarray(pixels[::rightwards, ::-1].swapaxes(0, 1)))
        pictures.append(Picture(image, caption, *marks))
    return pictures


def _look(field: torch.Tensor, away: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Looking along the first axis: which pixels the shape covers, the index of its surface, and its brightness."""
    ahead = (field if away > 0 else field.flip(0)).clamp(0, 0.6)
    passed = torch.from_numpy(np.maximum.accumulate(ahead.numpy(), axis=0))
    depth = (1 - passed / passed[-1].clamp(min=1e-6)).sum(0) - 0.5
    maps = torch.stack([passed[-1], depth if away > 0 else len(field) - 1 - depth])
    cover, depth = interpolate(maps[None], scale_factor=_ZOOM, mode="bicubic")[0]
    across, up = (slope * _ZOOM for slope in torch.gradient(depth * away))
    light = (1 + 0.35 * up) / (1 + across**2 + up**2).sqrt() / 1.06
    return (cover > 0.42).numpy(), depth.numpy(), (0.4 + 0.6 * light.clamp(0, 1)).numpy()
