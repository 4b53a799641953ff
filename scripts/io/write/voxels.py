"""Streaming a volume's voxels to a file, a few slices at a time."""

from contextlib import AbstractContextManager
from typing import IO, Any

import numpy as np
from isal import igzip

_SLICES_AT_ONCE = 16


def gzipped(file: IO[bytes]) -> AbstractContextManager[Any]:
    """A fast gzip stream whose bytes depend only on what is written to it."""
    return igzip.IGzipFile("", "wb", 1, file, mtime=0)


def write_voxels(stream: IO[bytes], array: np.ndarray) -> None:
    """Write an array in this machine's byte order, with its first axis running fastest."""
    for start in range(0, array.shape[2], _SLICES_AT_ONCE):
        slab = array[:, :, start : start + _SLICES_AT_ONCE].T
        stream.write(np.ascontiguousarray(slab, array.dtype.newbyteorder("=")).data.cast("B"))
