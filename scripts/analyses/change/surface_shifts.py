"""How far a muscle's surface moved between two registered visits."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ...pipeline.step4_measure.shape import Shape
from ...pipeline.step4_measure.surface import Surface, surface_of
from .jaw import MIN_SHIFT_MM, Pull


@dataclass(frozen=True, eq=False)
class MovedSurface:
    """A muscle at both visits, in the earlier scan's patient space."""

    shape: Shape
    """The later one."""
    earlier: Surface
    later: Surface
    shifts_mm: np.ndarray
    """How far each of the later vertices lies outside the earlier surface."""
    own_shifts_mm: np.ndarray
    """The same once the earlier surface has followed the mandible."""

    @classmethod
    def between(cls, old: Shape, new: Shape, pull: Pull | None) -> "MovedSurface":
        earlier, later = surface_of(old), surface_of(new)
        shifts_mm = own_mm = _outside_mm(earlier.vertices_mm, earlier.normals, later.vertices_mm)
        if pull and pull.shift_mm >= MIN_SHIFT_MM:
            own_mm = _outside_mm(pull.carried(earlier.vertices_mm), earlier.normals, later.vertices_mm)
        return cls(new, earlier, later, shifts_mm, own_mm)


def _outside_mm(vertices_mm: np.ndarray, normals: np.ndarray, points_mm: np.ndarray) -> np.ndarray:
    nearest = KDTree(vertices_mm).query(points_mm)[1]
    return ((points_mm - vertices_mm[nearest]) * normals[nearest]).sum(axis=1)
