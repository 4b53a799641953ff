"""Building a scan from a stack of frames, with the geometry taken from each frame's own position."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pydicom

from ....core.errors import InputError
from ....core.geometry import Grid, affine_from
from ....core.resample import resample
from ....core.scan import CUT_SHORT, MIN_SLICES, Gap, Scan, Series, require_usable_grid
from .frames import Frame, frame_count, frame_item, usual_steps
from .machine import contrast, is_conventional_ct, kernel, slice_thickness_mm
from .members import READ_ERRORS
from .quiet import quiet
from .stacks import Stack

_REGULAR_VOXELS = 0.1
"""Slices this close to the places of a regular, orthogonal grid are taken to lie on it."""
_FINEST_NEW_STEP_MM = 0.3


def read_stack(stack: Stack) -> Scan:
    """The scan in a stack. Missing and broken slices are interpolated, and listed in its ``gaps``."""
    with quiet():
        grid, slots = _grid(stack)
        require_usable_grid(grid)
        require_usable_grid(Grid((*stack.frames[0].plane.shape[:2], len(stack.frames)), grid.affine))
        slices, slope, intercept, broken = _read_slices(stack.frames, slots)
        good = [index for index in range(len(stack.frames)) if index not in broken]
        if len(good) < max(MIN_SLICES, len(stack.frames) / 2):
            raise InputError(f"the pixels of {stack.description} cannot be read ({next(iter(broken.values()))})")
        frames = [stack.frames[index] for index in good]
        if slots is None:
            slices = _regrid([slices[index] for index in good], frames, grid)
        else:
            _fill_gaps(slices, slots[good])
        headers = list({id(frame.header): frame.header for frame in frames}.values())
        place = {id(header): index for index, header in enumerate(headers)}
        series = Series(
            description=stack.description,
            headers=headers,
            frames=[(place[id(frame.header)], frame.number) for frame in frames],
            planes=[frame.plane for frame in frames],
            regridded=slots is None,
            slice_thickness_mm=slice_thickness_mm(headers[0]),
            kernel=kernel(headers[0]),
            contrast=contrast(headers[0]),
        )
        rescale_type = frame_item(headers[0], 0, "PixelValueTransformationSequence").get("RescaleType")
        conventional = is_conventional_ct(headers[0], rescale_type)
        return Scan(slices.T, grid, slope, intercept, conventional, series, tuple(_gaps(stack, broken)))


def _grid(stack: Stack) -> tuple[Grid, np.ndarray | None]:
    """The scan's grid and each frame's slice in it; None for frames that fit no orthogonal grid."""
    first, positions = stack.frames[0], stack.positions_mm
    steps = usual_steps(positions)
    slots = np.cumsum([0, *np.round(np.diff(positions) / np.median(steps)).clip(min=1)]).astype(int)
    affine = first.plane.affine @ np.diag([1, 1, np.ptp(positions) / slots[-1], 1])
    grid = Grid((*first.plane.shape[:2], int(slots[-1]) + 1), affine)
    errors = grid.to_index([frame.origin_mm for frame in stack.frames]) - np.outer(slots, [0, 0, 1])
    if np.abs(errors).max() <= _REGULAR_VOXELS:
        return grid, slots
    step_mm = max(np.percentile(steps, 10), _FINEST_NEW_STEP_MM)
    corners = np.vstack([frame.plane.corners_mm() for frame in stack.frames])
    return Grid.around(corners, first.plane.affine @ np.diag([1, 1, step_mm, 1])), None


def _read_slices(frames: list[Frame], slots: np.ndarray | None) -> tuple[np.ndarray, float, float, dict[int, str]]:
    """The slices (slot, row, column), their slope and intercept, and the cause for each broken frame."""
    slots = np.arange(len(frames)) if slots is None else slots
    scales = {(frame.slope, frame.intercept, frame.header.get("PixelRepresentation")) for frame in frames}
    files: dict[int, dict[int, int]] = defaultdict(dict)
    for index, frame in enumerate(frames):
        files[id(frame.header)][frame.number] = index
    slices, broken = np.empty(0), {}
    for indices in files.values():
        unread = set(indices.values())
        try:
            for number, pixels in enumerate(_decode(frames[min(unread)])):
                if (index := indices.get(number, -1)) < 0:
                    continue
                if len(scales) > 1:
                    pixels = pixels * np.float32(frames[index].slope) + np.float32(frames[index].intercept)
                if not slices.size:
                    slices = np.zeros((slots[-1] + 1, *pixels.shape), pixels.dtype.newbyteorder("="))
                slices[slots[index]] = pixels
                unread.remove(index)
            cause = CUT_SHORT
        except OSError as error:
            cause = error.strerror or CUT_SHORT
        except (*READ_ERRORS, StopIteration) as error:
            cause = str(error).strip().split("\n")[0]
        broken.update(dict.fromkeys(unread, cause))
    slope, intercept = (frames[0].slope, frames[0].intercept) if len(scales) == 1 else (1.0, 0.0)
    return slices, slope, intercept, broken


def _decode(frame: Frame) -> Iterator[np.ndarray]:
    """Every frame in this frame's file."""
    header, count = frame.header, frame_count(frame.header)
    syntax = header.file_meta.TransferSyntaxUID
    claimed = count * frame.plane.size * header.BitsAllocated // 8
    if not syntax.is_compressed and not syntax.is_deflated and claimed > frame.member.size:
        raise ValueError(CUT_SHORT)
    if count > 1 and not syntax.is_deflated and hasattr(pydicom, "pixels"):
        with frame.member.open() as stream:  # pydicom 3 can spare holding a large file twice.
            yield from pydicom.pixels.iter_pixels(stream)  # type: ignore[arg-type]
    else:
        yield from frame.member.read(pixels=True).pixel_array.reshape(count, header.Rows, header.Columns)


def _fill_gaps(slices: np.ndarray, filled: np.ndarray) -> None:
    slices[: filled[0]], slices[filled[-1] + 1 :] = slices[filled[0]], slices[filled[-1]]
    for below, above in pairwise(filled):
        for slot in range(below + 1, above):
            share = np.float32((slot - below) / (above - below))
            slices[slot] = (1 - share) * slices[below] + share * slices[above]


def _regrid(slices: list[np.ndarray], frames: list[Frame], grid: Grid) -> np.ndarray:
    """Tilted or uneven slices on an orthogonal grid whose slices are parallel to them."""
    heights = grid.to_index([frame.origin_mm for frame in frames])[:, 2]
    lowest = float(min(each.min() for each in slices))
    result = np.empty(grid.shape[::-1], slices[0].dtype)
    for level in range(len(result)):
        place = float(np.interp(level, heights, np.arange(len(frames))))
        below = min(int(place), len(frames) - 2)
        target = grid.crop((slice(None), slice(None), slice(level, level + 1)))
        blend = np.zeros(grid.shape[:2], np.float32)
        for index, weight in ((below, below + 1 - place), (below + 1, place - below)):
            if weight > 1e-3:
                lifted = affine_from(np.eye(3), (level - heights[index]) * grid.affine[:3, 2])
                plane = frames[index].plane.moved(lifted)
                blend += weight * resample(slices[index].T[..., None], plane, target, fill=lowest)[..., 0]
        result[level] = blend.T if result.dtype.kind == "f" else blend.T.round()
    return result


def _gaps(stack: Stack, broken: dict[int, str]) -> Iterator[Gap]:
    """They are named by position: the descriptions reach tables and pages, and a file's name may be a patient's."""
    positions, normal = stack.positions_mm, stack.frames[0].normal
    bounds = [-np.inf, *positions, np.inf]
    for index in broken:
        yield Gap(normal, (bounds[index], bounds[index + 2]), f"the slice at {positions[index]:.1f} mm is broken")
    for index in np.flatnonzero(np.diff(positions) > usual_steps(positions)).tolist():
        below, above = positions[index], positions[index + 1]
        yield Gap(normal, (below, above), f"slices are missing between {below:.1f} and {above:.1f} mm")
