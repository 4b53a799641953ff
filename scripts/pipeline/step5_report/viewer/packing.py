"""A view volume as the browser takes it. ``browser/volume.js`` describes the same fields."""

import base64
import io
import math
from typing import Any

import numpy as np
from isal import isal_zlib
from PIL import Image

from ....core.landmark_table import LANDMARKS, landmark_title
from ....core.landmarks import Landmarks
from ....core.levels import Level
from ....core.segmentation import Segmentation
from ....core.structures import Muscle
from ...step1_locate.pose import head_axes
from ...step4_measure.at_levels import level_plane
from .view_grid import usual_places_mm
from .view_volume import ViewVolume

_QUALITIES = (80, 60, 35, 15, 1)


def describe(view: ViewVolume, result: Segmentation) -> dict[str, Any]:
    """All but the voxels."""
    midline, doubtful = None, result.checks.judged("doubtful")
    if result.to_head is not None:
        origin_mm = np.linalg.inv(result.to_head)[:3, 3]
        midline = {"point": origin_mm.tolist(), "normal": head_axes(result.to_head)[:, 0].tolist()}
    return {
        "shape": view.grid.shape,
        "spacing": view.grid.spacing_mm.tolist(),
        "toPatient": view.grid.affine[:3].tolist(),
        "toIndex": np.linalg.inv(view.grid.affine)[:3].tolist(),
        "codeHu": view.code_hu.round(1).tolist(),
        "window": view.window,
        "midline": midline,
        "first": min(result.muscles, key=lambda m: (m not in doubtful, m not in result.labels.boxes)).value,
        "muscles": [
            {
                "value": muscle.value,
                "name": muscle.name,
                "title": muscle.title.capitalize(),
                "side": muscle.side,
                "twin": muscle.twin.value,
                "colour": muscle.colour,
                "window": view.muscle_windows.get(muscle, view.window),
                "usualPlace": usual_places_mm(result, muscle)[0].tolist(),
            }
            for muscle in result.muscles
        ],
    }


def described_landmarks(landmarks: Landmarks | None) -> list[dict[str, Any]]:
    """All that are known by name, with no point for those that the scan does not show."""
    points_mm = {name: point.tolist() for name, point in landmarks.points_mm.items()} if landmarks else {}
    return [{"name": n, "title": landmark_title(n).capitalize(), "point": points_mm.get(n)} for n in LANDMARKS]


def described_level(level: Level, muscle: Muscle, landmarks: Landmarks | None) -> dict[str, Any] | None:
    if not (plane := landmarks and level_plane(level, muscle.side, landmarks)):
        return None
    title = f"{muscle.side.capitalize()} side, {level.title}"
    return {"point": plane.point_mm.tolist(), "normal": plane.normal.tolist(), "title": title}


def deflated(labels: np.ndarray) -> str:
    return base64.b64encode(isal_zlib.compress(labels.tobytes("F"), 1)).decode()


def packed(view: ViewVolume, max_bytes: int) -> dict[str, str]:
    """The voxels for a report, in base64: the labels without loss, and the axial slices as tiles of one JPEG."""
    labels = deflated(view.labels)
    columns, rows, slices = view.grid.shape
    across = math.ceil(math.sqrt(slices))
    tiles = np.pad(view.codes.T, ((0, -slices % across), (0, 0), (0, 0)))
    mosaic = Image.fromarray(tiles.reshape(-1, across, rows, columns).swapaxes(1, 2).reshape(-1, across * columns))
    for quality in _QUALITIES:
        stream = io.BytesIO()
        mosaic.save(stream, "JPEG", quality=quality)
        if stream.tell() * 4 / 3 + len(labels) <= max_bytes:
            break
    return {"codes": base64.b64encode(stream.getvalue()).decode(), "labels": labels}
