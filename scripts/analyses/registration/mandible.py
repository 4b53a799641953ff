"""How the mandible lies in one scan against another, once the skulls are registered.

Surgery can move each ramus and the chin on its own, so each is fitted on its own.
"""

from itertools import product

import numpy as np

from ...core.errors import InputError
from ...core.geometry import affine_from, transform
from ...core.structures import Side
from ...pipeline.step1_locate.pose import head_axes
from .rigid import Fit, fit_rigid
from .skull_image import Skull

RAMUS_CENTRES_MM: dict[Side, tuple[int, int, int]] = {"right": (45, 2, -24), "left": (-45, 2, -24)}
"""In the head's own frame, as are the places below."""
_RAMUS_RADII_MM = (16, 28, 24)
_HINGE_MM = (0, -21, 14)
_OPENINGS_DEG, _ADVANCES_MM = range(-24, 25, 3), range(-12, 13, 4)
_SEARCHED_POINTS = 600


def ramus_points(skull: Skull, side: Side) -> np.ndarray:
    """The points in and around one ramus."""
    return skull.points_mm[(((skull.head_mm - RAMUS_CENTRES_MM[side]) / _RAMUS_RADII_MM) ** 2).sum(axis=1) < 1]


def chin_points(skull: Skull) -> np.ndarray:
    x, y, z = skull.head_mm.T
    return skull.points_mm[(np.abs(x) < 30) & (y > 25) & (z < -46)]


def fit_bone(fixed: Skull, moving: Skull, skulls: np.ndarray, points_mm: np.ndarray) -> Fit | None:
    """Fit the bone among some points, from the best of the ways in which a jaw opens and slides.

    ``skulls`` is the matrix that registers the skulls. None if the scans do not both show that bone.
    """
    bone_mm = fixed.near_bone(points_mm)
    axes = head_axes(fixed.to_head)
    hinge_mm, few_mm = transform(np.linalg.inv(fixed.to_head), _HINGE_MM), bone_mm[:_SEARCHED_POINTS]
    angles = zip(np.cos(np.radians(_OPENINGS_DEG)), np.sin(np.radians(_OPENINGS_DEG)), strict=True)
    turns = [axes @ [[1, 0, 0], [0, cos, -sin], [0, sin, cos]] @ axes.T for cos, sin in angles]
    starts = [
        skulls @ affine_from(turn, hinge_mm - turn @ hinge_mm + advance_mm * axes[:, 1])
        for turn, advance_mm in product(turns, _ADVANCES_MM)
    ]
    ours = fixed.detail_at(few_mm, 2)
    theirs = np.array([moving.detail_at(transform(start, few_mm), 2) for start in starts])
    likeness = theirs @ ours / np.linalg.norm(theirs, axis=1).clip(min=1e-6)
    try:
        return fit_rigid(fixed, moving, starts[likeness.argmax()], bone_mm, (2, 1))
    except InputError:
        return None
