"""A scan's landmarks, and the Frankfort and midsagittal planes that they give."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .errors import InputError
from .geometry import affine_from, fit_pose, transform
from .landmark_table import FRANKFORT, LANDMARKS, TYPICAL_MM, on_the_mandible

_SKULL_VOTES, _MOVING_VOTES, _POSE_VOTES = 20, 1, 1
"""How much each point counts in a fit. The mandible moves, so it says less about the rest of the skull."""
_MIN_SPREAD_MM = 10.0

Points = Mapping[str, np.ndarray]
"""Places in patient space, by the landmark's name."""


@dataclass(frozen=True, eq=False)
class Plane:
    point_mm: np.ndarray
    normal: np.ndarray
    estimated: bool
    """Whether landmarks that define it are missing, and were placed from the others."""

    def distance_mm(self, points_mm: np.ndarray) -> np.ndarray:
        """How far points lie on the side to which the normal points."""
        return np.asarray((points_mm - self.point_mm) @ self.normal)

    def as_json(self) -> dict[str, Any]:
        return {"point_mm": self.point_mm.tolist(), "normal": self.normal.tolist(), "estimated": self.estimated}

    @classmethod
    def from_json(cls, facts: Mapping[str, Any]) -> "Plane":
        return cls(np.array(facts["point_mm"], float), np.array(facts["normal"], float), bool(facts["estimated"]))


@dataclass(frozen=True, eq=False)
class Landmarks:
    """The landmarks that a scan shows, and its planes, in RAS millimetres."""

    points_mm: Points
    frankfort: Plane
    """Fitted to both porions and both orbitales, of which three will do. Its normal points up."""
    midsagittal: Plane
    """Through nasion and basion, at right angles to the Frankfort plane. Its normal points right."""
    automatic: bool = True
    """False for landmarks that the user gave."""

    @classmethod
    def of(cls, points_mm: Points, to_head: np.ndarray | None = None, *, automatic: bool = True) -> "Landmarks":
        """Find the planes. The head's pose helps where the points are few; without it, too few are refused."""
        shown = {name: np.array(points_mm[name], float) for name in LANDMARKS if name in points_mm}
        from_head = np.linalg.inv(skull_pose(shown, to_head))
        every = {name: transform(from_head, typical) for name, typical in TYPICAL_MM.items()} | shown
        defining = [name for name in FRANKFORT if name in shown]
        corners = np.array([every[name] for name in (defining if len(defining) >= 3 else FRANKFORT)])
        up = np.linalg.svd(corners - corners.mean(axis=0))[2][2]
        up *= np.sign(up @ from_head[:3, 2])
        frankfort = Plane(corners.mean(axis=0), up, len(defining) < 3)
        right = np.cross(every["nasion"] - every["basion"], up)
        if np.linalg.norm(right) < _MIN_SPREAD_MM:
            raise InputError("its nasion does not lie in front of its basion")
        estimated = frankfort.estimated or not {"nasion", "basion"} <= shown.keys()
        return cls(shown, frankfort, Plane(every["basion"], right / np.linalg.norm(right), estimated), automatic)

    @property
    def axes(self) -> np.ndarray:
        """Right, front and up, as unit columns."""
        right, up = self.midsagittal.normal, self.frankfort.normal
        return np.column_stack([right, np.cross(up, right), up])

    @property
    def from_frame(self) -> np.ndarray:
        """The matrix to patient space from the frame of the two planes, whose origin lies above basion."""
        basion = self.midsagittal.point_mm
        return affine_from(self.axes, basion - self.frankfort.distance_mm(basion) * self.frankfort.normal)

    def as_json(self) -> dict[str, Any]:
        return {
            "points_mm": {name: point.tolist() for name, point in self.points_mm.items()},
            "frankfort": self.frankfort.as_json(),
            "midsagittal": self.midsagittal.as_json(),
            "automatic": self.automatic,
        }

    @classmethod
    def from_json(cls, facts: Mapping[str, Any]) -> "Landmarks":
        points_mm = {name: np.array(point, float) for name, point in facts["points_mm"].items()}
        planes = (Plane.from_json(facts[name]) for name in ("frankfort", "midsagittal"))
        return cls(points_mm, next(planes), next(planes), bool(facts["automatic"]))


def skull_pose(points_mm: Points, to_head: np.ndarray | None = None) -> np.ndarray:
    """The matrix from patient space to the head's own frame that best fits some landmarks, and a rougher pose."""
    pairs = [
        (point, TYPICAL_MM[name], _MOVING_VOTES if on_the_mandible(name) else _SKULL_VOTES)
        for name, point in points_mm.items()
    ]
    if to_head is not None:
        from_head = np.linalg.inv(to_head)
        pairs += [(transform(from_head, typical), typical, _POSE_VOTES) for typical in TYPICAL_MM.values()]
    if len(pairs) >= 3:
        here, there, votes = map(np.array, zip(*pairs, strict=True))
        if np.linalg.svd(here - here.mean(axis=0))[1][1] >= _MIN_SPREAD_MM:
            return fit_pose(here.repeat(votes, axis=0), there.repeat(votes, axis=0), scale=True)
    raise InputError("its landmarks are too few, or too close together, to tell how the head lies")
