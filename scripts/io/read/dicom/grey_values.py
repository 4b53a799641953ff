"""From the bits that a series stores to the values that it means. Slices are (slice, row, column)."""

import numpy as np
from pydicom.dataset import Dataset

from .elements import code, number, whole

_SAMPLED_SLICES = 7
_SURELY_THE_OTHER_SIGN = 0.98
_SURELY_MORE_BITS = 0.15
_END_OF_RANGE = 0.1


def as_declared(pixels: np.ndarray, header: Dataset) -> np.ndarray:
    """Pixels without the bits beyond BitsStored, which may hold anything."""
    unused = 8 * pixels.itemsize - (whole(header, "BitsStored") or 64)
    return pixels << unused >> unused if pixels.dtype.kind != "f" and 0 < unused < 8 * pixels.itemsize else pixels


def as_meant(slices: np.ndarray, header: Dataset) -> np.ndarray:
    """Slices as their header declares them, unless that makes the values wrap around. They may change in place."""
    if slices.dtype.kind == "f":
        return slices
    sample = _sample(slices)
    other = sample.view(f"{'u' if sample.dtype.kind == 'i' else 'i'}{sample.itemsize}")
    best = other if _share_smoother(other, sample, times=4) > _SURELY_THE_OTHER_SIGN else sample
    declared = as_declared(sample, header)
    if _share_smoother(best, declared) > _SURELY_MORE_BITS:
        return slices.view(best.dtype)
    if declared is not sample:
        for each in slices:
            each[:] = as_declared(each, header)
    return slices


def with_dark_air(slices: np.ndarray, header: Dataset) -> None:
    """Undo MONOCHROME1, and make the padding that the header declares as dark as air, in place."""
    ends = [number(header, keyword) for keyword in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    padding = np.array([end for end in ends if end is not None], np.int64).astype(slices.dtype)
    sample = _sample(slices)
    sample = sample[~_is_among(sample, padding)]
    if not sample.size:
        return
    if code(header, "PhotometricInterpretation") == "MONOCHROME1" and not _is_crowded_at_the_bottom(sample):
        bits = min(max(whole(header, "BitsStored"), 1), 8 * slices.itemsize)
        top = max((1 << bits) - 1, slices.max()) if slices.dtype.kind == "u" else -1
        for values in (slices, sample, padding):
            np.subtract(top, values, out=values)
    darkest, bright = np.percentile(sample, [0.5, 99])
    if padding.size and padding.max() > darkest + (bright - darkest) / 8:
        for each in slices:  # Only from the edge inwards: tissue and metal may have that value too.
            padded = _is_among(each, padding)
            left, right = (np.logical_and.accumulate(side, axis=1) for side in (padded, padded[:, ::-1]))
            each[left | right[:, ::-1]] = darkest


def _sample(slices: np.ndarray) -> np.ndarray:
    return slices[np.linspace(0, len(slices) - 1, _SAMPLED_SLICES + 2).astype(int)[1:-1], ::4]


def _share_smoother(one: np.ndarray, other: np.ndarray, times: int = 1) -> float:
    """Of the steps between neighbours on which two readings differ, the share that is this much less in the first."""
    if np.array_equal(one, other):
        return 0.0
    first, second = (np.abs(np.diff(each.astype(np.int64))) for each in (one, other))
    return float(np.mean((times * first < second)[first != second])) if (first != second).any() else 0.0


def _is_among(values: np.ndarray, ends: np.ndarray) -> np.ndarray:
    return (values >= ends.min()) & (values <= ends.max()) if ends.size else np.zeros(values.shape, bool)


def _is_crowded_at_the_bottom(values: np.ndarray) -> bool:
    """Whether air is dark as it stands, as where MONOCHROME1 only says how to show it: air is common, enamel rare."""
    low, high = np.percentile(values, [0.5, 99.5])
    reach = _END_OF_RANGE * (high - low)
    return bool(np.count_nonzero(values < low + reach) > 3 * np.count_nonzero(values > high - reach))
