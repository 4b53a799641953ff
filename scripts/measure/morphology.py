"""A muscle's size and direction, along its own principal axes."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter

from ..geometry import Grid, affine_from
from .shape import SPACING_MM, Shape

_PEAK_SMOOTHING_MM = 1.5
"""A greatest value is taken after averaging over this distance, or one stray voxel would set it."""


@dataclass(frozen=True, eq=False)
class Morphology:
    length_mm: float
    width_mm: float
    thickness_mm: float
    cross_section_mm2: float
    axes: np.ndarray
    """The directions of length, width and thickness in patient space, as unit columns."""


def principal_axes(shape: Shape) -> np.ndarray:
    """The directions in which a shape spreads most, next most and least, as columns."""
    indices = np.argwhere(shape.field > 0.02)
    spread = np.cov(shape.grid.to_patient(indices).T, aweights=shape.field[tuple(indices.T)], bias=True)
    return np.linalg.eigh(spread)[1][:, ::-1]


def morphology_of(shape: Shape, axes: np.ndarray | None = None) -> Morphology:
    """Measure a shape along its principal axes, or along the ones given."""
    axes = principal_axes(shape) if axes is None else axes
    points_mm = shape.points_mm
    lattice = affine_from(axes * SPACING_MM, points_mm.mean(axis=0))
    field = shape.on(Grid.around(Grid.around(points_mm, lattice).corners_mm(4), lattice))

    def greatest_chord(axis: int) -> float:
        chords_mm = field.sum(axis=axis) * SPACING_MM
        # Straight across thick slices, a chord can only be a whole number of them.
        doubt_mm = (axes[:, axis] @ shape.grid.axes) ** 16 @ (1.5 * (shape.mask_spacing_mm - SPACING_MM)).clip(min=0)
        return float(np.clip(_dome_height(chords_mm), *(_peak(chords_mm) + np.array([-doubt_mm, doubt_mm]))))

    length_mm = float(np.clip(2 * field.max(axis=(1, 2)) - 0.5, 0, 1).sum() * SPACING_MM)
    cross_section_mm2 = _peak(field.sum(axis=(1, 2)) * SPACING_MM**2)
    return Morphology(length_mm, greatest_chord(1), greatest_chord(2), cross_section_mm2, axes)


def _peak(values: np.ndarray) -> float:
    """The greatest value after smoothing; a second pass gives back what smoothing takes off a rounded top."""
    once = gaussian_filter(values, _PEAK_SMOOTHING_MM / SPACING_MM, mode="constant")
    return float((2 * once - gaussian_filter(once, _PEAK_SMOOTHING_MM / SPACING_MM, mode="constant")).max())


def _dome_height(chords_mm: np.ndarray) -> float:
    """The top of the elliptic dome that best fits the longer chords. The widths of the terraces decide it."""
    smooth = gaussian_filter(chords_mm, 2 / SPACING_MM)
    x, y = np.nonzero(smooth >= 0.4 * smooth.max())
    terms = np.column_stack([np.ones(len(x)), x, y, x * x, x * y, y * y])
    squares = terms @ np.linalg.lstsq(terms, chords_mm[x, y] ** 2, rcond=None)[0]
    return float(np.sqrt(max(squares.max(), 0)))
