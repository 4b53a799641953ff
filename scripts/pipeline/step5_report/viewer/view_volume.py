"""The part of a scan that the viewer shows: upright, at one byte a voxel, with a window that suits its muscles."""

from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
from PIL import Image

from ....core.errors import InputError
from ....core.geometry import Grid
from ....core.resample import slowest_first
from ....core.sample import Sampler
from ....core.scan import Scan
from ....core.segmentation import Segmentation
from ....core.structures import Muscle
from ...step1_locate.intensity import AIR_HU, CEILING_HU, SOFT_TISSUE_HU, IntensityScale, estimate_intensity_scale
from .view_grid import every_nth, labels_on, own_voxels, turned

Window = tuple[float, float]
"""The intensities that are shown as black and as white."""

BONE_HU = 250.0

_SCALE_MARGINS_MM = (14, 28, 10)
_HALF_WIDTH_HU = 200.0
_DARKEST_GREY = 0.42
_WINDOW_LIMITS_HU = (-800.0, 1200.0)
_DENSE_BONE_HU = 2000.0
_CODES = (0, 16, 216, 255)
"""The codes of air, of the window's ends and of dense bone. Most lie within the window, where the eye needs them."""


@dataclass(frozen=True, eq=False)
class ViewVolume:
    """Its grid's axes run right, forwards and up in the head. Its arrays are uint8, in Fortran order."""

    grid: Grid
    codes: np.ndarray
    code_hu: np.ndarray
    """What each of the 256 codes stands for, on the common intensity scale."""
    labels: np.ndarray
    scale: IntensityScale
    window: Window
    muscle_windows: dict[Muscle, Window]

    def picture_of(self, codes: np.ndarray) -> Image.Image:
        """A plane of codes in the window, seen as radiologists see it: right on the left, and front or up on top."""
        greys = np.interp(self.code_hu, self.window, (0, 255)).astype(np.uint8)
        return Image.fromarray(greys[codes.T[::-1, ::-1]])


def view_volume(result: Segmentation, grid: Grid) -> ViewVolume:
    """A case on a grid that ``view_grid`` gave."""
    scale = display_scale(result.scan, grid.corners_mm())
    hu, labels = (
        _intensities(result.scan.canonical(), scale, grid),
        labels_on(result.labels.values, result.labels.grid, grid),
    )
    # A CBCT's shading can put the pterygoids hundreds of units under the masseters, so each muscle has a say.
    some_hu, some_labels = hu[::2, ::2, ::2], labels[::2, ::2, ::2]
    some_hu, some_labels = some_hu[some_labels > 0], some_labels[some_labels > 0]
    found = [muscle for muscle in result.labels.boxes if (some_labels == muscle.value).any()]
    windows = {muscle: _window_of(some_hu[some_labels == muscle.value]) for muscle in found}
    window = _shared_window(list(windows.values()) or [_window_of(np.array([SOFT_TISSUE_HU]))])
    knots_hu = (AIR_HU, *window, _DENSE_BONE_HU)
    code_hu = np.interp(np.arange(256), _CODES, knots_hu)
    return ViewVolume(grid, _coded(hu, knots_hu), code_hu, labels, scale, window, windows)


def _intensities(scan: Scan, scale: IntensityScale, grid: Grid) -> np.ndarray:
    """Plain sums of neighbouring voxels are several times as fast as resampling, which only a clipped scan needs."""
    if scale.window:
        return scale.resample(scan, grid)
    if not (box := own_voxels(scan.grid, grid)):
        around = scan.grid.crop(scan.grid.box_around(grid.corners_mm(grid.spacing_mm)))
        kept = every_nth(around, np.maximum(grid.spacing_mm / around.spacing_mm, 1).round().astype(int))
        return turned(_intensities(scan, scale, kept), kept, grid, partial(Sampler.linear, fill=AIR_HU))
    hu, order = np.empty(grid.shape, np.float32, order="F"), slowest_first(scan.voxels)
    voxels, (slow, middle, fast) = scan.voxels.transpose(order), (box[axis] for axis in order)
    slabs, rows, columns = (np.arange(-(side.step // 2), side.step // 2 + 1) for side in (slow, middle, fast))
    part = voxels[:, middle.start + rows[0] : middle.stop + rows[-1], fast.start + columns[0] : fast.stop + columns[-1]]
    for plane, level in zip(hu.transpose(order), range(slow.start, slow.stop, slow.step), strict=True):
        sums = part[level + slabs[0] : level + slabs[-1] + 1].sum(axis=0, dtype=np.float32)
        sums = _strided_sums(_strided_sums(sums, len(rows), middle.step).T, len(columns), fast.step).T
        plane[:] = scale.to_hu(scan, sums / (len(slabs) * len(rows) * len(columns)))
    return hu


def _strided_sums(values: np.ndarray, count: int, step: int) -> np.ndarray:
    """The sum of ``count`` neighbouring rows, for every ``step``-th place."""
    return reduce(np.add, (values[start : len(values) - count + start + 1 : step] for start in range(count)))


def display_scale(scan: Scan, points_mm: np.ndarray) -> IntensityScale:
    """The scale on which the part of a scan around some points is shown."""
    around = Grid.around(points_mm, np.eye(4)).corners_mm(_SCALE_MARGINS_MM)
    try:
        return estimate_intensity_scale(scan.crop(scan.grid.box_around(around)))
    except InputError:  # A phantom has too few grey levels for that; its values are shown as they are.
        return IntensityScale()


def _window_of(muscle_hu: np.ndarray) -> Window:
    low, middle, high = np.percentile(muscle_hu, (10, 50, 90))
    half = min(max(_HALF_WIDTH_HU, high - low), 2 * _HALF_WIDTH_HU)
    middle = np.clip(middle, _WINDOW_LIMITS_HU[0] + half, _WINDOW_LIMITS_HU[1] - half)
    return round(float(middle - half)), round(float(middle + half))


def _shared_window(windows: list[Window]) -> Window:
    """It holds them all, and leaves the darkest muscle a clear grey."""
    lows, highs = zip(*windows, strict=True)
    darkest = min(map(sum, windows)) / 2
    low = darkest - (max(highs) - darkest) * _DARKEST_GREY / (1 - _DARKEST_GREY)
    return max(min(*lows, round(low)), _WINDOW_LIMITS_HU[0]), max(highs)


def _coded(hu: np.ndarray, knots_hu: tuple[float, ...]) -> np.ndarray:
    table = np.interp(np.arange(AIR_HU, CEILING_HU), knots_hu, _CODES).round().astype(np.uint8)
    codes = np.empty(hu.shape, np.uint8, order="F")
    for plane, coded in zip(hu.T, codes.T, strict=True):
        table.take((plane - np.float32(AIR_HU)).astype(np.intp), mode="clip", out=coded)
    return codes
