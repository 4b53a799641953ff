"""Slices of a scan with outlines drawn over them, seen as radiologists see them."""

import base64
import io
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from ...core.contours import trace
from ...core.errors import InputError
from ...core.geometry import Grid, affine_from
from ...core.scan import Scan
from ..step1_locate.intensity import IntensityScale, estimate_intensity_scale
from ..step4_measure.shape import Shape

PIXEL_MM = 0.4
_WINDOW_HU = (-250, 400)
_MARGINS_MM = (18, 28, 10)
_OVERSAMPLING = 2


@dataclass(frozen=True, eq=False)
class Picture:
    image: Image.Image
    caption: str
    left_mark: str = "R"
    right_mark: str = "L"

    def jpeg(self) -> bytes:
        stream = io.BytesIO()
        self.image.save(stream, "JPEG", quality=88, subsampling=0)
        return stream.getvalue()

    @property
    def url(self) -> str:
        return "data:image/jpeg;base64," + base64.b64encode(self.jpeg()).decode()


def slice_pictures(scan: Scan, shapes: list[Shape], axes: np.ndarray) -> list[Picture]:
    """Three axial slices from the top down, then three coronal ones from the front back.

    ``axes`` are right, front and up, as columns.
    """
    points_mm = np.vstack([shape.points_mm[::7] for shape in shapes])
    lattice = affine_from(axes * PIXEL_MM, points_mm[0])
    box = Grid.around(points_mm, lattice).widened(_MARGINS_MM)
    scale = _display_scale(scan.crop(scan.grid.box_around(box.corners_mm())))
    pictures = []
    for name, axis, percentiles in (("Axial", 2, (75, 45, 18)), ("Coronal", 1, (80, 55, 25))):
        for level in np.percentile(box.to_index(points_mm)[:, axis], percentiles).astype(int):
            plane = box.crop(tuple(slice(level, level + 1) if each == axis else slice(None) for each in range(3)))
            pictures.append(Picture(_draw(scan, scale, shapes, plane, axis), name))
    return pictures


def _display_scale(scan: Scan) -> IntensityScale:
    try:
        return estimate_intensity_scale(scan)
    except InputError:  # A phantom has too few grey levels for that; its values are shown as they are.
        return IntensityScale()


def _draw(scan: Scan, scale: IntensityScale, shapes: list[Shape], plane: Grid, axis: int) -> Image.Image:
    def seen(values: np.ndarray) -> np.ndarray:
        """As (column, row), with the patient's right on the left, and front or up at the top."""
        return values.squeeze(axis)[::-1, ::-1]

    levels = np.interp(seen(scale.resample(scan, plane)), _WINDOW_HU, (0, 255)).astype(np.uint8)
    columns, rows = (_OVERSAMPLING * size for size in levels.shape)
    image = Image.fromarray(levels.T).resize((columns, rows)).convert("RGB")
    pen = ImageDraw.Draw(image)
    for shape in shapes:
        box = plane.box_around(shape.grid.corners_mm())
        if not plane.crop(box).size:
            continue
        corner = np.delete([size - side.stop for size, side in zip(plane.shape, box, strict=True)], axis)
        for ring in trace(seen(shape.on(plane.crop(box))), keyholes=False):
            line = (np.vstack([ring, ring[:1]]) + corner + 0.5) * _OVERSAMPLING
            pen.line(line.ravel().tolist(), shape.muscle.colour, width=4)
    return image.reduce(_OVERSAMPLING)
