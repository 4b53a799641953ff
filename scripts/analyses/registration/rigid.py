"""Rigid registration of two skulls of one person, over chosen points of the fixed one.

Only those points are ever interpolated, so a fit takes about a tenth of a second.
"""

from dataclasses import dataclass

import numpy as np

from ...core.errors import InputError
from ...core.geometry import affine_from, fit_pose, transform
from ...pipeline.step1_locate.pose import head_axes
from .skull_image import SHRINKS, SPACING_MM, Skull

MIN_OVERLAP_ML = 12.0

_MAX_POINTS = 16_000
_MAX_STEPS = 30
_SETTLED_VOXELS = 0.01


@dataclass(frozen=True, eq=False)
class Fit:
    matrix: np.ndarray
    """From the fixed scan's patient space to the moving one's."""
    correlation: float
    shared_ml: float
    """How much of the region both scans show."""


def first_guess(fixed: Skull, moving: Skull) -> np.ndarray:
    """The rigid matrix that the finder's two poses imply."""
    rotation = head_axes(moving.to_head) @ head_axes(fixed.to_head).T
    here, there = (np.linalg.inv(skull.to_head)[:3, 3] for skull in (fixed, moving))
    return affine_from(rotation, there - rotation @ here)


def fit_rigid(
    fixed: Skull, moving: Skull, start: np.ndarray, points_mm: np.ndarray, shrinks: tuple[int, ...] = SHRINKS
) -> Fit:
    """Refine a rigid matrix over some of the fixed skull's ``points_mm``, on each level of detail in turn."""
    matrix = start
    for shrink in shrinks:
        matrix = _refine(fixed, moving, matrix, _shared(moving, matrix, points_mm)[: _MAX_POINTS // shrink], shrink)
    shared_mm = _shared(moving, matrix, points_mm)
    return Fit(matrix, correlation(fixed, moving, matrix, shared_mm), len(shared_mm) * fixed.point_ml)


def correlation(fixed: Skull, moving: Skull, matrix: np.ndarray, points_mm: np.ndarray) -> float:
    """How alike the two skulls' details are at some points, from -1 to 1."""
    points_mm = _shared(moving, matrix, points_mm)[:_MAX_POINTS]
    return float(np.corrcoef(fixed.detail_at(points_mm), moving.detail_at(transform(matrix, points_mm)))[0, 1])


def _shared(moving: Skull, matrix: np.ndarray, points_mm: np.ndarray) -> np.ndarray:
    shared = points_mm[moving.holds(transform(matrix, points_mm))]
    if len(shared) * moving.point_ml < MIN_OVERLAP_ML:
        raise InputError("the two scans share too little of the skull to be registered")
    return shared


def _refine(fixed: Skull, moving: Skull, matrix: np.ndarray, points_mm: np.ndarray, shrink: int) -> np.ndarray:
    """Gauss-Newton steps that raise the correlation, in the inverse compositional form.

    The moving values are regressed on the fixed ones and on how those change under a small motion.
    """
    voxel_mm, arms_mm = SPACING_MM * shrink, points_mm - points_mm.mean(axis=0)
    slopes = np.column_stack(
        [
            (fixed.detail_at(points_mm + half, shrink) - fixed.detail_at(points_mm - half, shrink)) / voxel_mm
            for half in np.eye(3) * voxel_mm / 2
        ]
    )
    terms = np.column_stack([np.cross(arms_mm, slopes), slopes, fixed.detail_at(points_mm, shrink)])
    solver = np.linalg.pinv(terms - terms.mean(axis=0))
    few_mm, arms_mm = points_mm[:100], arms_mm[:100]
    for _ in range(_MAX_STEPS):
        found = solver @ moving.detail_at(transform(matrix, points_mm), shrink)
        steps_mm = (np.cross(found[:3], arms_mm) + found[3:6]) / max(found[6], 1e-3)
        longest = np.linalg.norm(steps_mm, axis=1).max() / voxel_mm
        matrix = matrix @ fit_pose(few_mm + steps_mm / max(longest, 1), few_mm)
        if longest < _SETTLED_VOXELS:
            break
    return matrix
