"""A muscle's size and direction, along its own principal axes."""

from dataclasses import dataclass

import numpy as np
import torch

from ...core.filters import blur
from ...core.geometry import Grid, affine_from
from .shape import SPACING_MM, Shape

_PEAK_SMOOTHING_MM = 1.5
"""A greatest value is taken after averaging over this distance, or one stray voxel would set it."""
_STAIRS_MM = 0.5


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
    field = shape.on(Grid.around(points_mm, lattice).widened(4))

    # Straight across thick slices, a chord can only be a whole number of them.
    doubts_mm = (axes.T @ shape.grid.axes) ** 16 @ (1.5 * (shape.mask_spacing_mm - SPACING_MM)).clip(min=0)
    width_mm, thickness_mm = (_greatest(field.sum(axis=axis) * SPACING_MM, doubts_mm[axis]) for axis in (1, 2))
    doubt_mm2 = (doubts_mm[1] * thickness_mm + doubts_mm[2] * width_mm) / 2
    cross_section_mm2 = _greatest(field.sum(axis=(1, 2)) * SPACING_MM**2, doubt_mm2)
    length_mm = float(np.clip(2 * field.max(axis=(1, 2)) - 0.5, 0, 1).sum() * SPACING_MM)
    return Morphology(length_mm, width_mm, thickness_mm, cross_section_mm2, axes)


def surface_area_mm2(shape: Shape) -> float:
    """The summed steepness of the smoothed field, which is the mean area of its level surfaces."""
    field = blur(torch.from_numpy(shape.field), _STAIRS_MM / SPACING_MM)
    steepness = sum(slope.square_() for slope in torch.gradient(field))
    return float(torch.as_tensor(steepness).sqrt_().sum()) * SPACING_MM**2


def _smoothed(values: np.ndarray) -> np.ndarray:
    """A Gaussian blur with zeros beyond the ends. Importing scipy's would take longer than all the measuring."""
    sigma = _PEAK_SMOOTHING_MM / SPACING_MM
    for size in values.shape:
        offsets = (np.arange(size)[:, None] - np.arange(size)) / sigma
        values = np.tensordot(values, np.exp(-(offsets**2) / 2) / (sigma * np.sqrt(2 * np.pi)), (0, 0))
    return values


def _greatest(values: np.ndarray, doubt: float) -> float:
    """The top of a map of chords or a line of areas. Within ``doubt``, a fit to the slopes around it decides."""
    once = _smoothed(values)
    # A second pass gives back what smoothing takes off a rounded top.
    peak = (2 * once - _smoothed(once)).max()
    # For an ellipsoid, the areas and the squares of the chords are quadratic.
    power, upper = values.ndim, once >= 0.4 * once.max()
    places = np.column_stack([np.ones(upper.sum()), np.argwhere(upper)])
    terms = (places[:, :, None] * places[:, None]).reshape(len(places), -1)
    fitted = terms @ np.linalg.lstsq(terms, values[upper] ** power, rcond=None)[0]
    return float(np.clip(max(fitted.max(), 0) ** (1 / power), peak - doubt, peak + doubt))
