"""Building a scan from a stack of frames, with the geometry taken from each frame's own position."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ....core.errors import InputError
from ....core.geometry import Grid, affine_from
from ....core.resample import resample
from ....core.scan import MIN_SLICES, Gap, Scan, Series, require_usable_grid
from .frame_order import in_upright_order
from .frames import ROUNDING_MM, Frame, usual_steps
from .machine import contrast, frame_of_reference, is_conventional_ct, kernel, slice_thickness_mm
from .slice_values import read_slices
from .stacks import Stack

_REGULAR_VOXELS = 0.1
"""Slices this close to the places of a regular, orthogonal grid, or as close as rounding allows, lie on it."""
_FINEST_NEW_STEP_MM = 0.3
_MAX_VOXELS_A_PIXEL = 20


def read_stack(stack: Stack) -> Scan:
    """The scan in a stack. Missing and broken slices are interpolated, and listed in its ``gaps``."""
    grid, slots = _grid(stack)
    widest = np.max([frame.plane.shape[:2] for frame in stack.frames], axis=0).tolist()
    for each in (Grid((*widest, len(stack.frames)), grid.affine), grid):
        require_usable_grid(each)
    if grid.size > _MAX_VOXELS_A_PIXEL * sum(frame.plane.size for frame in stack.frames):
        raise InputError(f"the slices of {stack.description} lie far apart, with most missing; copy or export it again")
    places = np.arange(len(stack.frames)) if slots is None else slots
    slices, slope, intercept, broken = read_slices(stack.frames, places, widest)
    good = [index for index in range(len(stack.frames)) if index not in broken]
    if len(good) < max(MIN_SLICES, len(stack.frames) / 2):
        cause = next(iter(broken.values()))
        raise InputError(f"the pixels of {len(broken):,} slices of {stack.description} cannot be read: {cause}")
    frames = [stack.frames[index] for index in good]
    if slots is None:
        slices = _regrid([slices[index] for index in good], frames, grid)
    else:
        _fill_gaps(slices, slots[good])
    series = _series(stack, frames, regridded=slots is None)
    scan = Scan(slices.T, grid, slope, intercept, is_conventional_ct(stack.header), series, tuple(_gaps(stack, broken)))
    return in_upright_order(scan) if stack.frames[0].assumed else scan


def _series(stack: Stack, frames: list[Frame], *, regridded: bool) -> Series:
    headers = list({id(frame.header): frame.header for frame in frames}.values())
    place = {id(header): index for index, header in enumerate(headers)}
    return Series(
        description=stack.description,
        headers=headers,
        frames=[(place[id(frame.header)], frame.number) for frame in frames],
        planes=[frame.plane for frame in frames],
        regridded=regridded,
        frame_of_reference=frame_of_reference(headers[0]),
        slice_thickness_mm=slice_thickness_mm(headers[0]),
        kernel=kernel(headers[0]),
        contrast=contrast(headers[0]),
    )


def _grid(stack: Stack) -> tuple[Grid, np.ndarray | None]:
    """The scan's grid and each frame's slice in it; None for frames that fit no orthogonal grid."""
    first, positions = stack.frames[0], stack.positions_mm
    gaps, steps = np.diff(positions), usual_steps(positions)
    ordinary = np.abs(gaps - np.percentile(steps, 50, method="lower")) <= ROUNDING_MM
    slots = np.cumsum([0, *np.where(ordinary, 1, np.round(gaps / gaps[ordinary].mean()).clip(min=1))]).astype(int)
    affine = first.plane.affine @ np.diag([1, 1, np.ptp(positions) / slots[-1], 1])
    grid = Grid((*first.plane.shape[:2], int(slots[-1]) + 1), affine)
    errors = grid.to_index([frame.origin_mm for frame in stack.frames]) - np.outer(slots, [0, 0, 1])
    regular = (np.abs(errors) <= np.maximum(_REGULAR_VOXELS, ROUNDING_MM / grid.spacing_mm)).all()
    if regular and all(map(first.is_like, stack.frames)):
        return grid, slots
    step_mm = max(np.percentile(steps, 10), _FINEST_NEW_STEP_MM)
    corners = np.vstack([frame.plane.corners_mm() for frame in stack.frames])
    return Grid.around(corners, first.plane.affine @ np.diag([1, 1, step_mm, 1])), None


def _fill_gaps(slices: np.ndarray, filled: np.ndarray) -> None:
    slices[: filled[0]], slices[filled[-1] + 1 :] = slices[filled[0]], slices[filled[-1]]
    for below, above in pairwise(filled):
        for slot in range(below + 1, above):
            share = np.float32((slot - below) / (above - below))
            slices[slot] = (1 - share) * slices[below] + share * slices[above]


def _regrid(slices: list[np.ndarray], frames: list[Frame], grid: Grid) -> np.ndarray:
    """Tilted or uneven slices on an orthogonal grid whose slices are parallel to them."""
    heights = grid.to_index([frame.origin_mm for frame in frames])[:, 2]
    slices = [each[: frame.plane.shape[1], : frame.plane.shape[0]] for each, frame in zip(slices, frames, strict=True)]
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
