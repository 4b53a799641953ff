"""A muscle's density, as a whole and in a section."""

import numpy as np
import torch

from ...core.filters import blur
from ...core.resample import resample
from ...core.segmentation import Segmentation
from ...core.structures import Muscle
from .sections import Section

LOW_DENSITY_HU = 30.0
MIN_DENSITY_ML = 2.0
MIN_DENSITY_MM2 = 50.0
"""Less muscle than this is nearly all edge, whose voxels are partly fat or bone."""
SMOOTHING_MM = 2.0
"""Noise alone pushes voxels under the threshold, so the low share is taken at a resolution that has little left."""


def whole_density(result: Segmentation, muscle: Muscle) -> tuple[float, float] | tuple[None, None]:
    """The mean intensity in HU, and the percentage that is of low density."""
    if not result.true_hu or result.trusted.volumes_ml.get(muscle, 0) < MIN_DENSITY_ML:
        return None, None
    inside, grid = result.labels.part(muscle)
    own = result.scan.crop(result.labels.boxes[muscle]).intensities() * inside
    coarse = grid.with_spacing(np.maximum(grid.spacing_mm, 1.0))
    total, share = (torch.from_numpy(resample(each, grid, coarse)) for each in (own, inside))
    # Thick slices have done some of the averaging already. Only muscle is averaged, so no fat leaks in.
    sigmas = np.sqrt((SMOOTHING_MM**2 - coarse.spacing_mm**2 / 12).clip(min=0)) / coarse.spacing_mm
    low = blur(total, sigmas) < LOW_DENSITY_HU * blur(share, sigmas)
    return float(own.sum(dtype=float) / inside.sum()), 100 * float(share[low].sum() / share.sum())


def section_density_hu(result: Segmentation, section: Section) -> float | None:
    return section.mean_intensity if result.true_hu and section.area_mm2 >= MIN_DENSITY_MM2 else None
