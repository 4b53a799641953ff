"""Moving voxel values from one grid to another, averaging where the new grid is coarser.

Work along the array's own axes is done as matrix products on thin slabs, so a large scan is never
held as floats. Only a rotation needs general interpolation, and that is done at the coarser spacing.
"""

from collections.abc import Iterator

import numpy as np
import torch

from .geometry import SAME_POSITION_VOXELS, Grid, bounding_box, canonical, grow
from .sample import Sampler, affine_indices

SLAB_VOXELS = 1 << 21
_ROTATED_AT_ONCE = 1 << 18


def resample(
    array: np.ndarray,
    source: Grid,
    target: Grid,
    *,
    fill: float = 0.0,
    limits: tuple[float, float] | None = None,
    average: bool = True,
) -> np.ndarray:
    """Linear resampling to float32, in Fortran order like the files that scans come from.

    ``fill`` stands beyond the source, and ``limits`` clip the source's values. Without ``average``,
    a coarser grid takes the values at its voxels' centres.
    """
    result = np.empty(target.shape, np.float32, order="F")
    view, target = canonical(result, target)
    array, source = canonical(array, source)
    box = source.box_around(target.corners_mm(float(target.spacing_mm.max())))
    array, source = array[box], source.crop(box)
    if not array.size:
        result.fill(fill)
        return result
    if not _parallel(source, target):
        finest_mm = target.spacing_mm.min() if average else 0
        shrunk = source.with_spacing(np.maximum(source.spacing_mm, finest_mm))
        rotated = target.with_spacing(np.maximum(target.spacing_mm, shrunk.spacing_mm.min()))
        array = _rotate(resample(array, source, shrunk, fill=fill, limits=limits), shrunk, rotated, fill)
        source, limits = rotated, None
    _stretch(array, source, view, target, fill, limits, average)
    return result


def resample_labels(labels: np.ndarray, source: Grid, target: Grid) -> np.ndarray:
    """A uint8 label map on another grid, with outlines interpolated between the old voxels."""
    whole = np.zeros(target.shape, np.uint8, order="F")
    outer = grow(bounding_box(labels), 2, source.shape)
    labels, source = labels[outer], source.crop(outer)
    region = target.box_around(source.corners_mm())
    result, target = whole[region], target.crop(region)
    best, total = (np.zeros(target.shape, np.float32, order="F") for _ in range(2))
    for value in np.unique(labels[labels > 0]):
        inside = labels == value
        here = grow(bounding_box(inside), 2, source.shape)
        there = target.box_around(source.crop(here).corners_mm())
        if target.crop(there).size:
            share = resample(inside[here], source.crop(here), target.crop(there))
            np.copyto(result[there], value, where=share > best[there])
            np.maximum(best[there], share, out=best[there])
            total[there] += share
    result *= total >= 0.5
    return whole


def slowest_first(array: np.ndarray) -> list[int]:
    """An array's axes in the order in which they lie in memory."""
    return sorted(range(array.ndim), key=lambda axis: (abs(array.strides[axis]), axis), reverse=True)


def _parallel(source: Grid, target: Grid) -> bool:
    steps = np.linalg.solve(source.affine[:3, :3], target.affine[:3, :3])
    drift = np.abs(steps - np.diag(np.diag(steps))) @ target.shape
    return bool(drift.max() <= SAME_POSITION_VOXELS)


def _rotate(array: np.ndarray, source: Grid, target: Grid, fill: float) -> np.ndarray:
    volume, result = torch.from_numpy(array), np.empty(target.shape, np.float32)
    count = max(_ROTATED_AT_ONCE // result[0].size, 1)
    for start in range(0, len(result), count):
        slab = target.crop(np.s_[start : start + count, :, :])
        sampler = Sampler(affine_indices(np.linalg.solve(source.affine, slab.affine), slab.shape), source.shape)
        result[start : start + count] = sampler.linear(volume, fill=fill).numpy()
    return result


def _axis_weights(size: int, positions: np.ndarray, step: float) -> torch.Tensor:
    """A row of tent weights for each position; rows for positions off the axis are zero."""
    distances = np.abs(np.clip(positions, 0, size - 1)[:, None] - np.arange(size))
    weights = np.clip(1 - distances / max(step, 1), 0, None)
    weights /= weights.sum(axis=1, keepdims=True)
    weights[np.abs(positions - (size - 1) / 2) > size / 2 + 1e-6] = 0
    return torch.tensor(weights, dtype=torch.float32)


def _slabs(weights: torch.Tensor, plane_voxels: int) -> Iterator[tuple[slice, slice]]:
    """Runs of new slices, each with the old slices that it draws on."""
    new, old = weights.shape
    count = max(1, int(SLAB_VOXELS / plane_voxels * min(new / old, 1)))
    for start in range(0, new, count):
        used = np.flatnonzero(weights[start : start + count].numpy().any(axis=0))
        yield slice(start, start + count), slice(used[0], used[-1] + 1) if used.size else slice(0, 1)


def _stretch(
    array: np.ndarray,
    source: Grid,
    result: np.ndarray,
    target: Grid,
    fill: float,
    limits: tuple[float, float] | None,
    average: bool,
) -> None:
    """Fill ``result`` from an array whose axes are parallel to its own."""
    index_map = np.linalg.solve(source.affine, target.affine)
    weights = []
    for axis, step in enumerate(np.diag(index_map)[:3]):
        positions = index_map[axis, 3] + step * np.arange(target.shape[axis])
        axis_weights = _axis_weights(source.shape[axis], positions, step if average else 1)
        if array.strides[axis] < 0:  # Reading memory forwards is several times as fast.
            array, axis_weights = np.flip(array, axis), axis_weights.flip(1)
        weights.append(axis_weights)
    larger = array if array.size > result.size else result
    order = slowest_first(larger)
    array, result = array.transpose(order), result.transpose(order)
    slow, middle, fast = (weights[axis] for axis in order)
    for new, old in _slabs(slow, max(array[0].size, result[0].size)):
        slab = torch.from_numpy(array[old].astype(np.float32, order="C"))
        if limits:
            slab.clamp_(*limits)
        slab = torch.tensordot(slow[new, old], slab.sub_(fill), dims=1)
        result[new] = (middle @ slab @ fast.T).add_(fill).numpy()
