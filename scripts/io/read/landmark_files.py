"""Reading landmarks."""

from pathlib import Path

import numpy as np

from .from_json import read_json


def read_landmarks(path: Path) -> dict[str, np.ndarray]:
    return {name: np.multiply(point, [-1, -1, 1]) for name, point in read_json(path).items()}
