"""Maps of where the surfaces moved, and both outlines on the registered slices."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from ...core.structures import Muscle
from ...pipeline.step4_measure.shape import Shape
from ...pipeline.step5_report.cut_planes import CutPlane
from ...pipeline.step5_report.plates import ColourBar, Panel, Pen, write_plate
from ...pipeline.step5_report.viewer.view_volume import display_scale
from ...pipeline.step5_report.views_3d import PIXEL_MM, upright_pictures, upright_shapes
from .comparison import Comparison

_RAMP = np.array([(5, 48, 110), (60, 130, 200), (232, 232, 232), (225, 105, 70), (115, 0, 30)])
_LIMITS_MM = (2, 3, 5, 8, 12, 20, 30)
_EVEN_MM = 2.0
"""Colour grows evenly up to about this shift and more slowly past it, so that one far corner does not pale the rest."""
_EARLIER, _LATER = Pen((0, 220, 255), dashed=True), Pen((255, 170, 0))


def draw_maps(comparison: Comparison, folder: Path) -> dict[str, str]:
    """The shifts against the skull and, if the mandible moved, what is left once that is taken out; by file name."""
    surfaces = comparison.surfaces
    maps = {"map.svg": {muscle: each.shifts_mm for muscle, each in surfaces.items()}}
    if comparison.jaw.moved:
        maps["map_without_jaw.svg"] = {muscle: each.own_shifts_mm for muscle, each in surfaces.items()}
    furthest_mm = max(np.abs(each).max() for shifts in maps.values() for each in shifts.values())
    limit_mm = next((limit for limit in _LIMITS_MM if limit >= furthest_mm), int(furthest_mm) + 1)
    marks_mm = [mark for mark in (1, 2, 4, 8, 16) if mark < 0.75 * limit_mm] + [limit_mm]
    ticks = {f"{mm:+d}" if mm else "0": float(_place(mm, limit_mm)) for mm in (0, *marks_mm, *(-m for m in marks_mm))}
    bar = ColourBar("Shift of the surface, mm: inwards to outwards", list(map(tuple, _RAMP.tolist())), ticks)
    trees = {muscle: KDTree(each.later.vertices_mm) for muscle, each in surfaces.items()}
    shapes = upright_shapes([each.shape for each in surfaces.values()], comparison.before.axes)

    def panels(shifts_mm: Mapping[Muscle, np.ndarray]) -> list[Panel]:
        def colouring(shape: Shape, points_mm: np.ndarray) -> np.ndarray:
            nearby = trees[shape.muscle].query(points_mm, k=3, eps=0.5)[1]
            places = _place(shifts_mm[shape.muscle][nearby].mean(axis=1), limit_mm)
            return np.column_stack([np.interp(places, np.linspace(0, 1, len(_RAMP)), channel) for channel in _RAMP.T])

        return [Panel(picture, pixel_mm=PIXEL_MM) for picture in upright_pictures(shapes, colouring)]

    return {name: write_plate(folder / name, panels(shifts), columns=4, bar=bar) for name, shifts in maps.items()}


def draw_registered_slices(comparison: Comparison, path: Path) -> str:
    """The earlier scan over the later one, in the same three planes, with both visits' outlines on each."""
    visits, axes = (comparison.before, comparison.after), comparison.before.axes
    matrices = (np.eye(4), comparison.fit.matrix)
    points_mm = np.vstack([shape.points_mm[::7] for shape in comparison.before.shapes.values()])
    most_changed = max(
        comparison.changes, key=lambda each: (each.muscle.startswith("masseter"), each.surface_distance_mm)
    )
    centre = next(shape for muscle, shape in visits[0].shapes.items() if muscle.name == most_changed.muscle)
    planes = [CutPlane.through(centre.points_mm.mean(axis=0), axis, points_mm, axes) for axis in (2, 1, 0)]
    outlines = [
        [
            (pen, plane.moved(matrix).sample(shape.field, shape.grid))
            for visit, matrix, pen in zip(visits, matrices, (_EARLIER, _LATER), strict=True)
            for shape in visit.shapes.values()
        ]
        for plane in planes
    ]
    panels = []
    for caption, visit, matrix in zip(("Earlier", "Later"), visits, matrices, strict=True):
        scan = visit.result.scan
        scale = display_scale(scan, np.vstack([shape.grid.corners_mm() for shape in visit.shapes.values()]))
        for plane, fields in zip(planes, outlines, strict=True):
            panels.append(plane.panel(caption, plane.moved(matrix).image_hu(scan, scale), fields))
    return write_plate(path, panels, key={"Earlier outline": _EARLIER, "Later outline": _LATER})


def _place(shifts_mm: np.ndarray | float, limit_mm: float) -> np.ndarray:
    return 0.5 + np.arcsinh(np.divide(shifts_mm, _EVEN_MM)) / np.arcsinh(limit_mm / _EVEN_MM) / 2
