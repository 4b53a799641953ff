"""Padding: the constant value that a machine writes where it measured nothing."""

from dataclasses import replace

import numpy as np

from ...core.scan import Scan


def padding_value(scan: Scan) -> float | None:
    """The stored value that fills a whole end slice, or the four corner columns, of a canonical scan."""
    voxels = scan.voxels
    for part in (voxels[np.ix_([0, -1], [0, -1])], voxels[::2, ::2, 0], voxels[::2, ::2, -1]):
        if part.min() == part.max():
            return part.min().item()
    return None


def is_padding(voxels: np.ndarray, value: float) -> np.ndarray:
    """The voxels that hold a value, as do their neighbours along two axes. Tissue matches it only here and there."""
    same = voxels == value
    runs = [same & (np.roll(same, 1, axis) | np.roll(same, -1, axis)) for axis in range(3)]
    return (runs[0] & runs[1]) | (runs[2] & (runs[0] | runs[1]))


def with_dark_padding(scan: Scan) -> Scan:
    """A canonical scan whose padding, if it is as bright as tissue, is made as dark as its darkest voxels."""
    value = padding_value(scan)
    sample = scan.thinned(4).voxels
    if value is None or scan.slope < 0 or (sample == value).all():
        return scan
    darkest, bright = np.percentile(sample[sample != value], [0.5, 99])
    if not value > darkest + (bright - darkest) / 8:
        return scan
    same = scan.voxels == value
    voxels = scan.voxels.copy(order="K")
    voxels[same.all(axis=2)] = voxels[:, :, same.all(axis=(0, 1))] = darkest
    return replace(scan, voxels=voxels)
