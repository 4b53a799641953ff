"""Reading landmarks: a 3D Slicer markups file, a landmarks.csv, or a JSON object of LPS points by name."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ...core.errors import InputError, naming
from ...core.geometry import LPS_TO_RAS, transform
from ...core.landmark_table import LANDMARKS
from ...core.landmarks import Points
from ...core.scan import Scan
from .from_csv import TABLE_SUFFIXES, read_table
from .from_json import read_json

_Named = Iterator[tuple[object, Any]]
"""Each name in a file with its LPS coordinates, or with None if it has no place."""

_COORDINATES = ("l_mm", "p_mm", "s_mm")
_SIDES = {"r": "right", "l": "left"}


def read_landmarks(path: Path, *, scan: Scan | None = None, case: str | None = None) -> Points:
    """The points that a file places, in RAS millimetres.

    Args:
        scan: the scan that they belong to, in whose space they are given even if its header was overruled.
        case: whose rows to take from a table of several cases.
    """
    to_ours = LPS_TO_RAS if scan is None else np.linalg.solve(scan.to_header, LPS_TO_RAS)
    points: dict[str, np.ndarray] = {}
    with naming(path):
        for label, place in (
            _in_table(path, case) if path.suffix.lower() in TABLE_SUFFIXES else _in_json(read_json(path))
        ):
            name = _landmark_named(label)
            if place is None:
                continue
            point = transform(to_ours, _three_numbers(place, name))
            if not np.array_equal(points.setdefault(name, point), point):
                raise InputError(f"it gives two places for {name}")
        if not points:
            raise InputError("it places no landmark")
    return points


def _landmark_named(label: object) -> str:
    words = {_SIDES.get(word, word) for word in re.findall(r"[^\W_]+", str(label).lower())}
    if name := next((name for name in LANDMARKS if set(name.split("_")) == words), None):
        return name
    raise InputError(f"{label!r} is not one of the landmarks {', '.join(LANDMARKS)}")


def _three_numbers(place: Any, name: str) -> np.ndarray:
    try:
        point = np.array([float(str(each)) for each in place] if isinstance(place, list) else [])
    except ValueError:
        point = np.array([])
    if point.shape != (3,) or not np.isfinite(point).all():
        raise InputError(f"its {name} must be three numbers, not {place!r}")
    return point


def _in_json(content: Any) -> _Named:
    if not isinstance(content, dict):
        raise InputError("it must be a 3D Slicer markups file, or an object with a point for each landmark's name")
    if "markups" not in content:
        yield from content.items()
        return
    try:
        for markup in (each for each in content["markups"] if each.get("type", "Fiducial") == "Fiducial"):
            yield from _in_point_list(markup)
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError("it is not laid out as 3D Slicer's markups files are") from error


def _in_point_list(markup: dict[str, Any]) -> _Named:
    system, unit = markup.get("coordinateSystem", "LPS"), markup.get("coordinateUnits", "mm")
    if system not in ("LPS", "RAS") or (unit[0] if isinstance(unit, list) else unit) != "mm":
        raise InputError(f"its points must be in LPS or RAS and in mm, not in {system} and {unit}")
    for point in markup.get("controlPoints", []):
        if point.get("positionStatus", "defined") != "defined":
            continue
        place = _three_numbers(point["position"], point["label"])
        yield point["label"], (place if system == "LPS" else transform(LPS_TO_RAS, place)).tolist()


def _in_table(path: Path, case: str | None) -> _Named:
    rows = list(read_table(path, "landmark", ("case", *_COORDINATES)).values())
    if not rows or not set(_COORDINATES) <= rows[0].keys():
        raise InputError(f"it needs rows with the columns landmark, {', '.join(_COORDINATES)}")
    if case is not None and "case" in rows[0]:
        rows = [row for row in rows if row["case"].removeprefix("'") == case]
        if not rows:
            raise InputError(f"it has no rows for the case {case}")
    for row in rows:
        place = [row[column] for column in _COORDINATES]
        yield row["landmark"], place if any(place) else None
