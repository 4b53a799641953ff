"""Voxel grids in patient space.

Patient space is RAS in millimetres: x grows to the patient's right, y to the front, z upwards.
An array's axes are in the order of its grid's affine. Lists of points have the shape (n, 3).
"""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

import numpy as np
from nibabel.orientations import aff2axcodes, apply_orientation, axcodes2ornt, inv_ornt_aff, io_orientation
from numpy.typing import ArrayLike

Box = tuple[slice, ...]

SAME_POSITION_VOXELS = 0.05
"""Two grids are one if no voxel centres differ by more than this share of a voxel."""

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
"""Turns the patient space of DICOM and ITK into ours, and back."""


def transform(matrix: np.ndarray, points: ArrayLike) -> np.ndarray:
    """Apply a 4 x 4 matrix to points."""
    return np.asarray(points, dtype=float) @ matrix[:3, :3].T + matrix[:3, 3]


def affine_from(linear: ArrayLike, shift: ArrayLike) -> np.ndarray:
    """The 4 x 4 matrix of ``x -> linear @ x + shift``."""
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = linear, shift
    return matrix


def fit_pose(source: np.ndarray, target: np.ndarray, *, scale: bool = False) -> np.ndarray:
    """The rotation and shift (and one scale, if asked) that best carry points onto their partners."""
    here, there = source - source.mean(0), target - target.mean(0)
    left, strengths, right = np.linalg.svd(there.T @ here)
    signs = np.array([1, 1, np.sign(np.linalg.det(left @ right))])
    linear = left * signs @ right
    if scale:
        linear *= strengths @ signs / (here**2).sum()
    return affine_from(linear, target.mean(0) - linear @ source.mean(0))


def bounding_box(mask: np.ndarray) -> Box:
    """The smallest box that holds every non-zero voxel; empty slices if there is none."""
    plane = np.asarray(mask.any(axis=2))
    hits = [np.flatnonzero(line) for line in (plane.any(axis=1), plane.any(axis=0), mask.any(axis=(0, 1)))]
    return tuple(slice(int(hit[0]), int(hit[-1]) + 1) if hit.size else slice(0, 0) for hit in hits)


def within(outer: Box, inner: Box) -> Box:
    """The box that selects ``array[outer][inner]`` in one step."""
    return tuple(slice(o.start + i.start, o.start + i.stop) for o, i in zip(outer, inner, strict=True))


def grow(box: Box, voxels: ArrayLike, shape: tuple[int, ...]) -> Box:
    """A box widened on every side, as far as an array of this shape allows."""
    margins = np.broadcast_to(np.ceil(np.asarray(voxels)).astype(int), 3).tolist()
    return tuple(
        slice(max(side.start - margin, 0), min(side.stop + margin, size))
        for side, margin, size in zip(box, margins, shape, strict=True)
    )


@dataclass(frozen=True, eq=False)
class Grid:
    """The shape of an array, and the affine that takes its indices to patient space."""

    shape: tuple[int, ...]
    affine: np.ndarray

    @classmethod
    def around(cls, points_mm: np.ndarray, lattice: np.ndarray, *, multiple: int = 1) -> Grid:
        """The smallest piece of a lattice (an affine) that holds the points, in multiples of a size."""
        indices = transform(np.linalg.inv(lattice), points_mm).round(3)
        low, high = np.floor(indices.min(0)), np.ceil(indices.max(0))
        shape = np.ceil((high - low + 1) / multiple) * multiple
        start = low - (shape - (high - low + 1)) // 2
        return cls(tuple(int(size) for size in shape), lattice @ affine_from(np.eye(3), start))

    @property
    def spacing_mm(self) -> np.ndarray:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def axes(self) -> np.ndarray:
        """The unit vector of each array axis, as columns."""
        return self.affine[:3, :3] / self.spacing_mm

    @property
    def letters(self) -> str:
        """The way in which each array axis points most nearly, such as ``LPS``."""
        return "".join(aff2axcodes(self.affine))

    @property
    def voxel_ml(self) -> float:
        return float(abs(np.linalg.det(self.affine[:3, :3]))) / 1000

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def to_patient(self, indices: ArrayLike) -> np.ndarray:
        return transform(self.affine, indices)

    def to_index(self, points_mm: ArrayLike) -> np.ndarray:
        return transform(np.linalg.inv(self.affine), points_mm)

    def corners_mm(self, margin_mm: ArrayLike = 0.0) -> np.ndarray:
        """The centres of the eight corner voxels, moved outwards along each axis by a margin."""
        margin = np.asarray(margin_mm) / self.spacing_mm
        ends = zip(-margin, np.array(self.shape) - 1 + margin, strict=True)
        return self.to_patient(list(itertools.product(*ends)))

    def box_around(self, points_mm: np.ndarray) -> Box:
        """The part of this grid that brackets the points; it is empty if they lie off the grid."""
        indices = self.to_index(points_mm).round(3)
        low = np.clip(np.floor(indices.min(0)), 0, self.shape)
        high = np.clip(np.ceil(indices.max(0)) + 1, 0, self.shape)
        return tuple(slice(int(start), int(stop)) for start, stop in zip(low, high, strict=True))

    def crop(self, box: Box) -> Grid:
        """The grid of ``array[box]``. Slices may have steps."""
        ranges = [range(size)[side] for size, side in zip(self.shape, box, strict=True)]
        step = affine_from(np.diag([kept.step for kept in ranges]), [kept.start for kept in ranges])
        return Grid(tuple(len(kept) for kept in ranges), self.affine @ step)

    def moved(self, matrix: np.ndarray) -> Grid:
        """The grid after a 4 x 4 matrix has acted on patient space."""
        return Grid(self.shape, matrix @ self.affine)

    def widened(self, margin_mm: ArrayLike) -> Grid:
        """The same lattice, reaching at least a margin further on every side."""
        return Grid.around(self.corners_mm(margin_mm), self.affine)

    def with_spacing(self, spacing_mm: ArrayLike) -> Grid:
        """A grid with the same axes and first voxel centre, which reaches at least as far."""
        return Grid.around(self.corners_mm(), affine_from(self.axes * spacing_mm, self.affine[:3, 3]))

    def matches(self, other: Grid) -> bool:
        """Whether both grids put every voxel in the same place."""
        if self.shape != other.shape:
            return False
        drift = self.to_index(other.corners_mm()) - self.to_index(self.corners_mm())
        return bool(np.abs(drift).max() <= SAME_POSITION_VOXELS)


def redirection(grid: Grid, letters: str) -> np.ndarray:
    """The matrix that exchanges and mirrors patient space so that a grid's axes point as the letters say."""
    (old, old_signs), (new, new_signs) = io_orientation(grid.affine).T, axcodes2ornt(letters).T
    linear = np.zeros((3, 3))
    linear[new.astype(int), old.astype(int)] = old_signs * new_signs
    return affine_from(linear, 0)


def canonical(array: np.ndarray, grid: Grid) -> tuple[np.ndarray, Grid]:
    """A view of the array, and its grid, with the axes nearest to right, front and up, in that order."""
    if np.diag(grid.axes).min() > 0.9:  # The usual case, which takes nibabel a while to see.
        return array, grid
    orientation = io_orientation(grid.affine)
    view = apply_orientation(array, orientation)
    return view, Grid(view.shape, grid.affine @ inv_ornt_aff(orientation, grid.shape))
