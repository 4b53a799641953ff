"""Reading landmarks."""

from pathlib import Path

import numpy as np

from ...core.errors import InputError, naming
from ...core.geometry import LPS_TO_RAS, transform
from ...core.landmarks import LANDMARKS
from .from_json import read_json


def read_landmarks(path: Path) -> np.ndarray:
    """A JSON object of LPS points by name, as a row of RAS millimetres for each landmark; NaN where it has none."""
    given = read_json(path)
    points = np.full((len(LANDMARKS), 3), np.nan)
    with naming(path):
        if not isinstance(given, dict):
            raise InputError("it must hold an object with a point for each landmark's name")
        for name, point in given.items():
            if name not in LANDMARKS:
                raise InputError(f"{name!r} is not one of the landmarks {', '.join(LANDMARKS)}")
            if not isinstance(point, list) or len(point) != 3 or any(type(each) not in (int, float) for each in point):
                raise InputError(f"its {name} must be three numbers, not {point!r}")
            points[LANDMARKS.index(name)] = point
    return transform(LPS_TO_RAS, points)
