"""Planes through the muscles as panels of a plate, seen as radiologists see them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image
from scipy.ndimage import map_coordinates

from ...core.contours import trace
from ...core.geometry import Grid, affine_from
from ...core.sample import affine_indices
from ...core.scan import Scan
from ..step1_locate.intensity import AIR_HU, IntensityScale
from .picture import Picture
from .plates import Panel, Pen

_PIXEL_MM = 0.4
_WINDOW_HU = (-250, 500)
_MARGINS_MM = (14, 28, 10)
_VIEWS = (("sagittal", "Front", "Back"), ("coronal", "R", "L"), ("axial", "R", "L"))


@dataclass(frozen=True, eq=False)
class CutPlane:
    grid: Grid
    """One voxel thick along ``axis``. Its axes are right, front and up."""
    axis: int

    @classmethod
    def through(
        cls,
        place_mm: np.ndarray,
        axis: int,
        points_mm: np.ndarray,
        axes: np.ndarray,
        margins_mm: ArrayLike = _MARGINS_MM,
    ) -> "CutPlane":
        """The plane through a place, across one of the axes (right, front, up), wide enough for all the points."""
        box = Grid.around(points_mm, affine_from(axes * _PIXEL_MM, place_mm)).widened(margins_mm)
        level = round(box.to_index(place_mm)[axis])
        return cls(box.crop(tuple(slice(level, level + 1) if each == axis else slice(None) for each in range(3))), axis)

    def sample(self, values: np.ndarray, grid: Grid, fill: float = 0) -> np.ndarray:
        """An array on this plane. Only the plane's own points are interpolated, however it lies."""
        result, box = np.full(self.grid.shape, fill, np.float32), self.grid.box_around(grid.corners_mm())
        part = self.grid.crop(box)
        indices = affine_indices(np.linalg.solve(grid.affine, part.affine), part.shape).numpy()
        result[box] = map_coordinates(values, indices, np.float32, order=1, cval=fill)
        return result

    def image_hu(self, scan: Scan, scale: IntensityScale) -> np.ndarray:
        return np.nan_to_num(scale.to_hu(scan, self.sample(scan.voxels, scan.grid, np.nan)), nan=AIR_HU)

    def moved(self, matrix: np.ndarray) -> "CutPlane":
        return CutPlane(self.grid.moved(matrix), self.axis)

    def panel(self, caption: str, image_hu: np.ndarray, fields: Iterable[tuple[Pen, np.ndarray]]) -> Panel:
        """An image on this plane, with a line around where each field is over 0.5."""
        name, *marks = _VIEWS[self.axis]
        levels = np.interp(self._seen(image_hu), _WINDOW_HU, (0, 255)).astype(np.uint8)
        picture = Picture(Image.fromarray(levels.T), f"{caption}, {name}" if caption else name.capitalize(), *marks)
        outlines = [(pen, trace(self._seen(field), keyholes=False)) for pen, field in fields if field.max() > 0.5]
        return Panel(picture, outlines, _PIXEL_MM)

    def _seen(self, values: np.ndarray) -> np.ndarray:
        return values.squeeze(self.axis)[::-1, ::-1]
