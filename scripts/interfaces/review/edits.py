"""What a reviewer can do to a case. Places are in patient space, so an edit means the same on any grid."""

from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from ...core.errors import SettingError
from ...core.landmark_table import LANDMARKS
from ...core.scan import MAX_EXTENT_MM
from ...core.structures import MUSCLES
from ...pipeline.store.record import Outcome

MUSCLE_NAMED = {muscle.name: muscle for muscle in MUSCLES}
RADIUS_LIMITS_MM = (0.5, 15.0)
MAX_STROKE_POINTS = 2000


@dataclass(frozen=True)
class Stroke:
    """A ball drawn along a path, which gives voxels to a muscle or takes them from it."""

    muscle: str
    points_mm: list[list[float]]
    radius_mm: float
    erase: bool = False
    spare_bone: bool = True
    spare_muscles: bool = True
    """If false, the brush takes over other muscles' voxels, and the eraser clears them too."""

    def __post_init__(self) -> None:
        require_among(self.muscle, MUSCLE_NAMED)
        _require_points(self.points_mm)
        if not RADIUS_LIMITS_MM[0] <= self.radius_mm <= RADIUS_LIMITS_MM[1]:
            raise SettingError("a brush's radius must be from {} to {} mm".format(*RADIUS_LIMITS_MM))


@dataclass(frozen=True)
class Removal:
    muscle: str

    def __post_init__(self) -> None:
        require_among(self.muscle, MUSCLE_NAMED)


@dataclass(frozen=True)
class Placement:
    landmark: str
    point_mm: list[float]

    def __post_init__(self) -> None:
        require_among(self.landmark, LANDMARKS)
        _require_points([self.point_mm])


@dataclass(frozen=True)
class Ruling:
    """The word on one muscle. With None, it shares the case's outcome again."""

    muscle: str
    outcome: Outcome | None

    def __post_init__(self) -> None:
        require_among(self.muscle, MUSCLE_NAMED)
        require_among(self.outcome, (*get_args(Outcome), None))


Edit = Stroke | Removal | Placement | Ruling

_KINDS = {kind.__name__.lower(): kind for kind in get_args(Edit)}


def edit_from_json(facts: Any) -> Edit:
    try:
        edit: Edit = _KINDS[facts["kind"]](**{key: value for key, value in facts.items() if key != "kind"})
    except (KeyError, TypeError, ValueError) as error:
        raise SettingError(f"that is not an edit ({error})") from None
    return edit


def edit_as_json(edit: Edit) -> dict[str, Any]:
    return {"kind": type(edit).__name__.lower(), **vars(edit)}


def require_among(value: object, allowed: Any) -> None:
    if value not in tuple(allowed):
        raise SettingError(f"{value!r} is not one of {', '.join(map(str, allowed))}")


def _require_points(points_mm: list[list[float]]) -> None:
    points = np.array(points_mm, float)
    if points.shape[1:] != (3,) or len(points) > MAX_STROKE_POINTS or not (np.abs(points) < 10 * MAX_EXTENT_MM).all():
        raise SettingError(f"an edit needs from 1 to {MAX_STROKE_POINTS} points of three numbers")
