"""Reading the pixels of many frames into one array."""

from collections import defaultdict

import numpy as np

from ....core.errors import InputError
from .elements import whole
from .frames import Frame
from .grey_values import as_declared, as_meant, with_dark_air
from .pixels import decoded_frames


def read_slices(
    frames: list[Frame], slots: np.ndarray, size: list[int]
) -> tuple[np.ndarray, float, float, dict[int, str]]:
    """The slices (slot, row, column), their slope and intercept, and the cause for each broken frame.

    ``size`` is the columns and rows of the largest frame; a smaller one starts in the same corner.
    """
    kinds = ("PixelRepresentation", "BitsAllocated", "BitsStored")
    mixed = len({(each.slope, each.intercept, *(whole(each.header, kind) for kind in kinds)) for each in frames}) > 1
    files: dict[int, dict[int, int]] = defaultdict(dict)
    for index, frame in enumerate(frames):
        files[id(frame.file)][frame.number] = index
    slices, broken = np.empty(0), {}
    for indices in files.values():
        unread = set(indices.values())
        try:
            for number, pixels in enumerate(decoded_frames(frames[min(unread)].file)):
                if (index := indices.get(number, -1)) < 0:
                    continue
                pixels = _intensities(pixels, frames[index]) if mixed else pixels
                if not slices.size:
                    slices = np.zeros((slots[-1] + 1, *size[::-1]), pixels.dtype.newbyteorder("="))
                slices[slots[index], : len(pixels), : pixels.shape[1]] = pixels
                unread.remove(index)
        except InputError as error:
            broken.update(dict.fromkeys(unread, str(error)))
    if mixed or not slices.size:
        return slices, 1.0, 0.0, broken
    slices = as_meant(slices, frames[0].header)
    with_dark_air(slices, frames[0].header)
    return slices, frames[0].slope, frames[0].intercept, broken


def _intensities(pixels: np.ndarray, frame: Frame) -> np.ndarray:
    return as_declared(pixels, frame.header).astype(np.float32) * np.float32(frame.slope) + np.float32(frame.intercept)
