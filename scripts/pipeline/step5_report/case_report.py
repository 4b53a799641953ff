"""A case's report: one file that holds the viewer and its voxels, and beside it the pictures for print."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ...core.files import atomic
from ...core.levels import LEVELS, Level
from ...core.segmentation import Segmentation
from ...core.structures import Muscle
from ...io.write.to_text import write_text
from ..step4_measure.measures import Measures
from ..step4_measure.shape import Shape
from .level_figures import level_section
from .pages import TEMPLATES
from .plates import Panel, Pen, write_plate
from .stills import still_panels, thumbnail_of
from .viewer.packing import describe, described_landmarks, described_level, packed
from .viewer.view_grid import view_grid
from .viewer.view_volume import view_volume
from .views_3d import PIXEL_MM, upright_pictures, upright_shapes

THUMBNAIL_NAME = "thumbnail.jpg"
MAX_REPORT_BYTES = 3_990_000

_MARGIN_MM = 6.0
_MAX_VOXELS = 14_000_000


def write_case_report(
    folder: Path,
    case: str,
    result: Segmentation,
    shapes: dict[Muscle, Shape],
    measures: Measures,
    levels: Sequence[Level] = LEVELS,
    *,
    shipped_model: bool,
    dose: dict[str, Any] | None = None,
    review: str = "",
) -> None:
    """Write report.html, its thumbnail and its plates. ``dose`` is what ``dose_section`` gives."""
    view = view_volume(result, view_grid(result, _MARGIN_MM, _MAX_VOXELS))
    upright = upright_shapes(list(shapes.values()), view.grid.axes)
    key = {muscle.title.capitalize(): Pen(muscle.colour) for muscle in shapes}
    stills = still_panels(view, upright)
    views = [Panel(each, pixel_mm=PIXEL_MM) for each in upright_pictures(upright, bone=view)]
    with atomic(folder / THUMBNAIL_NAME) as file:
        file.write_bytes(thumbnail_of(stills[1]))
    planes = {f"{m.name} {each.name}": described_level(each, m, result.landmarks) for m in shapes for each in levels}
    data = {"about": describe(view, result), "landmarks": described_landmarks(result.landmarks), "levels": planes}
    page = partial(
        TEMPLATES.get_template("report.html").render,
        case=case,
        result=result,
        stills_url=write_plate(folder / "slices.svg", stills, key=key),
        views_url=views and write_plate(folder / "views_3d.svg", views, columns=4),
        rows=measures.muscles,
        levels=level_section(folder, result, view, measures, levels),
        shipped_model=shipped_model,
        dose=dose,
        review=review,
    )
    room_bytes = MAX_REPORT_BYTES - len(page(voxels=data).encode(errors="replace"))
    write_text(folder / "report.html", page(voxels=data | packed(view, room_bytes)))
