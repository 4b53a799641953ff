"""Shaded 3D views of one side's muscles at a time. No skin is drawn, so no face can be recognised."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch
from PIL import Image
from torch.nn.functional import interpolate

from ...core.filters import blur
from ...core.geometry import Grid, affine_from
from ...core.resample import resample
from ..step4_measure.shape import SPACING_MM, Shape
from .picture import Picture
from .viewer.view_volume import BONE_HU, ViewVolume

Colouring = Callable[[Shape, np.ndarray], np.ndarray]
"""Gives the RGB colours (n, 3), from 0 to 255, of points on a shape's surface."""

_ZOOM = 3
PIXEL_MM = SPACING_MM / _ZOOM
_BONE_COLOUR = np.array([238, 233, 220], np.float32)
_BONE_OPACITY = 0.72
"""Muscle that lies behind bone shows through it."""
_BONE_EDGE_HU = 300.0
_SMOOTHING_VOXELS = 0.8


def own_colour(shape: Shape, points_mm: np.ndarray) -> np.ndarray:
    return np.broadcast_to(shape.muscle.colour, points_mm.shape)


def upright_shapes(shapes: list[Shape], axes: np.ndarray) -> list[Shape]:
    """The shapes on one lattice along these axes, on which pictures of them are quick to make."""
    lattice = affine_from(axes * SPACING_MM, shapes[0].grid.affine[:3, 3] if shapes else 0)
    grids = [Grid.around(shape.points_mm, lattice).widened(3) for shape in shapes]
    return [replace(shape, field=shape.on(grid), grid=grid) for shape, grid in zip(shapes, grids, strict=True)]


def surface_pictures(shapes: list[Shape], axes: np.ndarray, colouring: Colouring = own_colour) -> list[Picture]:
    """Each side that has a muscle, from outside and from inside. ``axes`` are right, front and up, as columns."""
    return upright_pictures(upright_shapes(shapes, axes), colouring)


def upright_pictures(
    shapes: list[Shape], colouring: Colouring = own_colour, *, bone: ViewVolume | None = None
) -> list[Picture]:
    """The same, of shapes that ``upright_shapes`` gave, and with the bone that a view shows between them."""
    pictures = []
    for side, inwards in (("right", -1), ("left", 1)):
        if not (own := [shape for shape in shapes if shape.muscle.side == side]):
            continue
        whole = Grid.around(np.vstack([shape.grid.corners_mm() for shape in shapes]), own[0].grid.affine)
        half = whole.crop((whole.box_around(np.vstack([s.grid.corners_mm() for s in own]))[0], *np.s_[:, :]))
        bone_field = None if bone is None else _bone_field(bone, half)
        for where, away in (("outside", inwards), ("inside", -inwards)):
            pixels = _render(own, half, away, colouring, bone_field)
            image = Image.fromarray(np.ascontiguousarray(pixels[::-away, ::-1].swapaxes(0, 1)))
            pictures.append(Picture(image, f"{side.capitalize()} side, from {where}", *("Front", "Back")[::away]))
    return pictures


def _bone_field(view: ViewVolume, grid: Grid) -> torch.Tensor:
    """It passes a half at the bone's surface."""
    codes = blur(torch.from_numpy(resample(view.codes, view.grid, grid)), _SMOOTHING_VOXELS)
    low, high = np.searchsorted(view.code_hu, BONE_HU + _BONE_EDGE_HU * np.array([-0.2, 0.8])).tolist()
    return codes.sub_(low).div_(high - low)


def _render(shapes: list[Shape], grid: Grid, away: int, colouring: Colouring, bone: torch.Tensor | None) -> np.ndarray:
    """RGB pixels, whose axes run forwards and up. The line of sight runs right if ``away`` is 1, and left if -1."""
    pixels = np.full((grid.shape[1] * _ZOOM, grid.shape[2] * _ZOOM, 3), 255, np.float32)
    nearest = np.full(pixels.shape[:2], np.inf, np.float32)
    for shape in shapes:
        start = grid.to_index(shape.grid.affine[:3, 3]).round().astype(int)
        covered, depth, light = _look(blur(torch.from_numpy(shape.field), _SMOOTHING_VOXELS), away)
        columns, rows = np.nonzero(covered)
        depth, light = depth[covered] + start[0], light[covered]
        columns, rows = columns + start[1] * _ZOOM, rows + start[2] * _ZOOM
        shown = depth * away < nearest[columns, rows]
        columns, rows, depth = columns[shown], rows[shown], depth[shown]
        nearest[columns, rows] = depth * away
        points_mm = grid.to_patient(np.column_stack([depth, columns / _ZOOM, rows / _ZOOM]))
        pixels[columns, rows] = colouring(shape, points_mm) * light[shown, None]
    if bone is not None:
        covered, depth, light = _look(bone, away)
        opacity = np.where(np.isinf(nearest), np.float32(1), np.float32(_BONE_OPACITY))
        opacity *= covered & (depth * away < nearest)
        pixels += opacity[..., None] * (light[..., None] * _BONE_COLOUR - pixels)
    return pixels.astype(np.uint8)


def _look(field: torch.Tensor, away: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Looking along the first axis: which pixels the shape covers, the index of its surface, and its brightness."""
    passed = (field if away > 0 else field.flip(0)).clamp(0, 0.6).contiguous()
    for before, layer in pairwise(passed):
        torch.maximum(before, layer, out=layer)
    depth = len(passed) - passed.sum(0) / passed[-1].clamp(min=1e-6) - 0.5
    maps = torch.stack([passed[-1], depth if away > 0 else len(field) - 1 - depth])
    cover, depth = interpolate(maps[None], scale_factor=_ZOOM, mode="bicubic")[0]
    across, up = (slope * _ZOOM for slope in torch.gradient(depth * away))
    light = (1 + 0.35 * up) / (1 + across**2 + up**2).sqrt() / 1.06
    return (cover > 0.42).numpy(), depth.numpy(), (0.4 + 0.6 * light.clamp(0, 1)).numpy()
