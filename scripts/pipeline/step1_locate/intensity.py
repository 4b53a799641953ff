"""Bringing any CT or CBCT to one intensity scale, close to HU, from its own content.

A CBCT's header claims HU whether or not that is so, so the header is not asked. The result does not depend on
the gain and offset with which the values were stored, except that a clipped scan that still reads as HU is believed.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch

from ...core.errors import InputError
from ...core.filters import blur
from ...core.geometry import Grid
from ...core.resample import resample
from ...core.scan import Scan

AIR_HU = -1000.0
SOFT_TISSUE_HU = 40.0
FAT_HU = -95.0
CEILING_HU = 3000.0

BONE_PERCENTILE = 97
MAX_BONE_HU = 1800.0
"""Many CBCT machines cut off the values of air, which makes it seem near soft tissue and the gain too
large. The gain is therefore held so that the percentile above, taken over the body, stays under this."""

MIN_INTENSITY_LEVELS = 32
_MIN_SATURATED_SHARE = 0.025
"""A body with more than this at its highest value has had its bone clipped."""
_FAT_PERCENTILE = 1.5
_NEARBY_MM = 3.0
_LOWEST_FLOOR_HU = -550.0
_UNDER_THE_FLOOR_HU, _OVER_THE_CEILING_HU = -550.0, 550.0
"""What clipped voxels are read as. Those that matter lie at an edge, and are only partly air or bone."""
_MIN_FAT_SHARE = 0.018
_MAX_SAMPLES = 300_000
_NOT_FINITE = "it holds NaN or infinite values"


@dataclass(frozen=True)
class IntensityScale:
    """``intensity * gain + offset`` is on the common scale."""

    gain: float = 1.0
    offset: float = 0.0
    window: tuple[float, float] | None = None
    """The lowest and highest stored value of a scan that was clipped. They are read as air and as bone."""

    def to_hu(self, scan: Scan, stored: np.ndarray) -> np.ndarray:
        """Some of a scan's stored values, on the common scale."""
        return (stored * np.float32(scan.slope) + np.float32(scan.intercept)) * self.gain + self.offset

    def resample(self, scan: Scan, target: Grid) -> np.ndarray:
        """The scan on another grid and on the common scale, with air beyond its edge."""
        gain, offset = self.gain * scan.slope, self.gain * scan.intercept + self.offset
        if self.window:
            scan = scan.crop(scan.grid.box_around(target.corners_mm(float(target.spacing_mm.max()))))
            scan = replace(scan, voxels=_unclipped(scan.voxels, self.window, gain, offset))
        air, ceiling = (AIR_HU - offset) / gain, (CEILING_HU - offset) / gain
        limits = (min(air, ceiling), max(air, ceiling))
        values = resample(scan.voxels, scan.grid, target, fill=air, limits=limits)
        if np.isnan(values.sum()):
            raise InputError(_NOT_FINITE)
        values *= gain
        values += offset
        return values


def _unclipped(voxels: np.ndarray, window: tuple[float, float], gain: float, offset: float) -> np.ndarray:
    values = voxels.astype(np.float32)
    floor, ceiling = window
    values[voxels == floor] = (_UNDER_THE_FLOOR_HU - offset) / gain
    values[voxels == ceiling] = (max(_OVER_THE_CEILING_HU, ceiling * gain + offset) - offset) / gain
    return values


def estimate_intensity_scale(scan: Scan) -> IntensityScale:
    """Find air, soft tissue and bone among the values of a scan, or of the part of it that matters."""
    step_mm = (scan.grid.size * scan.grid.voxel_ml * 1000 / _MAX_SAMPLES) ** (1 / 3)
    sample = scan.thinned(step_mm)
    values = np.sort(sample.intensities(), axis=None).astype(np.float64)
    _require_intensities(values)

    def above(level: float) -> np.ndarray:
        return values[min(np.searchsorted(values, level, side="right"), values.size - 1) :]

    # The lowest value may be padding far under air, so it has no say in where air is looked for.
    low = _percentile(above(values[0]), 0.5)
    soft = _tissue_peak(values, low)
    for _ in range(3):
        soft = _percentile(above((low + soft) / 2), 50)
    near = 0.15 * (soft - low)
    air = float(np.median(values[np.abs(values - low) <= near]))
    body = above((air + soft) / 2)
    if np.mean(body == values[-1]) > _MIN_SATURATED_SHARE and (windowed := _window_scale(sample, values, soft)):
        return windowed
    bone = _percentile(body, BONE_PERCENTILE)
    if not air < soft < bone:
        raise InputError("its intensities do not show air, soft tissue and bone")
    gain = min((SOFT_TISSUE_HU - AIR_HU) / (soft - air), (MAX_BONE_HU - SOFT_TISSUE_HU) / (bone - soft))
    return IntensityScale(gain, SOFT_TISSUE_HU - gain * soft)


def _window_scale(sample: Scan, ordered: np.ndarray, soft: float) -> IntensityScale | None:
    """The scale of a scan whose bone is clipped, if its air is clipped too, so that fat must give the gain."""
    floor, span = float(ordered[0]), soft - ordered[0]
    ends = (sample.voxels.min().item(), sample.voxels.max().item())
    window = ends if sample.slope > 0 else ends[::-1]
    if -SOFT_TISSUE_HU < soft < 3 * SOFT_TISSUE_HU and _LOWEST_FLOOR_HU < floor < 0:
        return IntensityScale(1.0, SOFT_TISSUE_HU - soft, window)  # It still has the HU that it was clipped in.
    intensities = sample.intensities()

    def share_nearby(mask: np.ndarray) -> np.ndarray:
        return blur(torch.from_numpy(mask).float(), _NEARBY_MM / sample.grid.spacing_mm).numpy()

    # Beside muscle, and away from all that may be air, the darkest tissue is fat.
    beside_muscle = share_nearby(np.abs(intensities - soft) < 0.25 * span) > 0.25
    inner = intensities[beside_muscle & (share_nearby(intensities < floor + 0.1 * span) < 0.03)]
    if not inner.size or (fat := float(np.percentile(inner, _FAT_PERCENTILE))) >= soft:
        return None
    gain = (SOFT_TISSUE_HU - FAT_HU) / (soft - fat)
    # If the floor is air after all, it comes out near air, or what was taken for fat is a thin tail of skin.
    fat_share = np.mean((inner > fat) & (inner < fat + 0.4 * (soft - fat)))
    if SOFT_TISSUE_HU - gain * span < _LOWEST_FLOOR_HU or fat_share < _MIN_FAT_SHARE:
        return None
    return IntensityScale(gain, SOFT_TISSUE_HU - gain * soft, window)


def _tissue_peak(ordered: np.ndarray, low: float) -> float:
    """The most crowded level well above air. Height counts a little, or a large couch would outweigh a head."""
    heights = np.geomspace(0.1, 1, 40) * (_percentile(ordered, 99.5) - low)
    counts = np.searchsorted(ordered, low + 1.2 * heights) - np.searchsorted(ordered, low + 0.8 * heights)
    return low + float(heights[np.argmax(counts * np.sqrt(np.abs(heights)))])


def _percentile(ordered: np.ndarray, percent: float) -> float:
    return float(ordered[int((ordered.size - 1) * percent / 100)])


def _require_intensities(ordered: np.ndarray) -> None:
    if not np.isfinite(ordered[[0, -1]]).all():
        raise InputError(_NOT_FINITE)
    levels = np.count_nonzero(np.diff(ordered)) + 1
    if levels == 1:
        raise InputError("it is blank: its voxels all have one value")
    if levels < MIN_INTENSITY_LEVELS:
        raise InputError(f"it has only {levels} grey levels, so it is a label map or a mask, not a scan")
