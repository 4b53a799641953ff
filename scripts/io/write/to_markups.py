"""Writing landmarks, in LPS millimetres as DICOM and 3D Slicer have them."""

from pathlib import Path
from typing import Any

import numpy as np

from ...core.geometry import LPS_TO_RAS, transform
from ...core.landmark_table import LANDMARKS
from ...core.landmarks import Points
from .to_text import write_json

_SCHEMA = (
    "https://raw.githubusercontent.com/Slicer/Slicer/main/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)
"""3D Slicer knows the format by this name, and fetches nothing."""


def landmark_rows(points_mm: Points, to_header: np.ndarray | None = None) -> list[dict[str, Any]]:
    """A row of landmarks.csv for each landmark. ``to_header`` is that of a scan whose header was overruled."""
    places = _in_lps(points_mm, to_header)
    return [
        {"landmark": name, **dict(zip(("l_mm", "p_mm", "s_mm"), places.get(name, [None] * 3), strict=True))}
        for name in LANDMARKS
    ]


def write_markups(path: Path, points_mm: Points, to_header: np.ndarray | None = None) -> None:
    """A point list for 3D Slicer. A landmark that is not shown is in it without a place, ready to be given one."""
    places = _in_lps(points_mm, to_header)
    points = [
        {"id": str(number), "label": name}
        | (
            {"position": places[name], "positionStatus": "defined"}
            if name in places
            else {"positionStatus": "undefined"}
        )
        for number, name in enumerate(LANDMARKS, start=1)
    ]
    markup = {"type": "Fiducial", "coordinateSystem": "LPS", "coordinateUnits": "mm", "controlPoints": points}
    write_json(path, {"@schema": _SCHEMA, "markups": [markup]})


def _in_lps(points_mm: Points, to_header: np.ndarray | None) -> dict[str, list[float]]:
    matrix = LPS_TO_RAS if to_header is None else LPS_TO_RAS @ to_header
    return {name: transform(matrix, point).round(2).tolist() for name, point in points_mm.items()}
