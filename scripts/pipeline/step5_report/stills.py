"""Six fixed slices through the muscles, for paper and for wherever the viewer's script cannot run."""

from collections.abc import Iterator

import numpy as np
from PIL import ImageDraw

from ...core.contours import trace
from ...core.geometry import Grid
from ..step4_measure.shape import Shape
from .picture import Picture
from .plates import Panel, Pen
from .viewer.view_volume import ViewVolume

_PIXEL_MM = 0.4
_THUMBNAIL_PIXELS = 240
# Each plane's name, the axis that it lies across, and the share of all muscle that lies under or behind it.
_PLANES = (("Axial", 2, (0.75, 0.45, 0.18)), ("Coronal", 1, (0.8, 0.55, 0.25)))


def still_panels(view: ViewVolume, shapes: list[Shape]) -> list[Panel]:
    """Three axial slices from the top down, then three coronal ones from the front back.

    The shapes' axes must be the view's.
    """
    places = view.grid.to_index(np.vstack([shape.points_mm[::7] for shape in shapes] or [view.grid.corners_mm()]))
    panels = []
    for name, axis, shares in _PLANES:
        for level in np.quantile(places[:, axis], shares).round().astype(int).clip(0, view.grid.shape[axis] - 1):
            counts = np.delete(view.grid.shape, axis)
            size = np.maximum(counts * np.delete(view.grid.spacing_mm, axis) / _PIXEL_MM, 1).round().astype(int)
            image = view.picture_of(np.moveaxis(view.codes, axis, 0)[level]).resize(tuple(size))
            outlines = []
            for shape in shapes:
                rings = _rings(shape, view.grid, axis, level)
                outlines.append((Pen(shape.muscle.colour), [(counts - 0.5 - r) * size / counts - 0.5 for r in rings]))
            panels.append(Panel(Picture(image, name), outlines, _PIXEL_MM))
    return panels


def thumbnail_of(panel: Panel) -> bytes:
    """A small JPEG of a panel with its outlines."""
    image = panel.picture.image.convert("RGB")
    ink = ImageDraw.Draw(image)
    for pen, rings in panel.outlines:
        for ring in rings:
            ink.line(np.vstack([ring, ring[:1]]).ravel().tolist(), pen.colour, width=3)
    image.thumbnail((_THUMBNAIL_PIXELS, _THUMBNAIL_PIXELS))
    return Picture(image, "").jpeg()


def _rings(shape: Shape, grid: Grid, axis: int, level: int) -> Iterator[np.ndarray]:
    """A shape's outlines in one slice of a grid, as indices along the grid's two other axes."""
    at = shape.grid.to_index(grid.to_patient(np.eye(3)[axis] * level))[axis]
    layers, low = np.moveaxis(shape.field, axis, 0), int(np.floor(at))
    if 0 <= low < len(layers) - 1:
        for ring in trace(layers[low] + (at - low) * (layers[low + 1] - layers[low]), keyholes=False):
            yield np.delete(grid.to_index(shape.grid.to_patient(np.insert(ring, axis, at, axis=1))), axis, axis=1)
