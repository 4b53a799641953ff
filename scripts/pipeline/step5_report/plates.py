"""Pictures side by side, with their outlines and their key, as one SVG file of a journal's full width."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .pages import write_page
from .picture import Picture

Colour = tuple[int, int, int]

_WIDTH_MM, _GAP_MM, _CAPTION_MM = 180.0, 1.5, 5.0
_KEY_COLUMNS, _KEY_ROW_MM, _BAR_MM = 4, 4.5, 14.0


@dataclass(frozen=True)
class Pen:
    colour: Colour
    dashed: bool = False
    filled: bool = False


@dataclass(frozen=True, eq=False)
class Panel:
    picture: Picture
    outlines: Sequence[tuple[Pen, list[np.ndarray]]] = ()
    """Closed rings of (column, row) in the picture."""
    pixel_mm: float | None = None
    """With this, the panel gets a scale bar."""


@dataclass(frozen=True)
class ColourBar:
    title: str
    colours: Sequence[Colour]
    """Evenly spaced from end to end."""
    ticks: dict[str, float]
    """Each label's place, from 0 to 1."""


def write_plate(
    path: Path,
    panels: Sequence[Panel],
    *,
    columns: int = 3,
    key: dict[str, Pen] | None = None,
    bar: ColourBar | None = None,
) -> str:
    """Write the file, with all panels at one scale, and return a URL that holds the same picture."""
    rows = [panels[start : start + columns] for start in range(0, len(panels), columns)]
    widths = [max(panel.picture.image.width for panel in panels[n::columns]) for n in range(len(rows[0]))]
    zoom = (_WIDTH_MM - _GAP_MM * (len(widths) - 1)) / sum(widths)
    lefts_mm = np.cumsum([0, *(zoom * width + _GAP_MM for width in widths)])
    placed, top_mm = [], 0.0
    for row in rows:
        height_mm = zoom * max(panel.picture.image.height for panel in row)
        for panel, left_mm, width in zip(row, lefts_mm, widths, strict=False):
            across, down = panel.picture.image.size
            corner_mm = (left_mm + zoom * (width - across) / 2, top_mm + height_mm - zoom * down)
            paths = [(pen, _path(rings, zoom)) for pen, rings in panel.outlines if rings]
            placed.append((panel, corner_mm, zoom * across, zoom * down, paths))
        top_mm += height_mm + _CAPTION_MM
    entries = [
        (label, pen, n % _KEY_COLUMNS * _WIDTH_MM / _KEY_COLUMNS, top_mm + (n // _KEY_COLUMNS + 0.5) * _KEY_ROW_MM)
        for n, (label, pen) in enumerate((key or {}).items())
    ]
    top_mm += -(len(entries) // -_KEY_COLUMNS) * _KEY_ROW_MM
    size_mm = (_WIDTH_MM, round(top_mm + _BAR_MM * bool(bar), 1))
    write_page(path, "plate.svg", size=size_mm, placed=placed, zoom=zoom, key=entries, bar=bar, bar_top=top_mm)
    return "data:image/svg+xml;base64," + base64.b64encode(path.read_bytes()).decode()


def _path(rings: list[np.ndarray], zoom: float) -> str:
    return "".join(
        "M" + " ".join(f"{x:.2f},{y:.2f}" for x, y in ((ring + 0.5) * zoom).tolist()) + "Z" for ring in rings
    )
