"""Sorting the frames of one series into volumes.

A series may hold several passes over the same anatomy, which must not be interleaved, or one pass in several blocks
with different pixel sizes, which belong together.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ....core.scan import MIN_SLICES
from .elements import acquisition_seconds, whole
from .frames import SAME_SLICE_MM, Frame
from .stacks import Stack

_MAX_OVERLAP_MM = 15.0
"""Blocks that share more than this, or most of their slices, are different passes."""
_MAX_PASSES = 3
_MAX_KINDS = 64
"""Frames of yet more sizes or directions than this are no volume, but views such as a rotating projection."""


def stacks_of(frames: list[Frame]) -> list[Stack]:
    """Each pass of a series in each direction, however few its slices."""
    stacks = []
    for parallel in _grouped(frames, lambda one, other: bool(one.normal @ other.normal > 1 - 1e-5)):
        kinds = sorted(_grouped(parallel, Frame.is_like), key=len, reverse=True)
        stray = [kind for kind in kinds[1:] if len(kind) < MIN_SLICES]  # Such as a picture of the scan's plan.
        passes = _joined([block for kind in kinds if kind not in stray for block in _blocks(kind)])
        passes.sort(key=lambda stack: min(map(_order, stack.frames)))
        stacks += [replace(stack, passes=(place, len(passes))) for place, stack in enumerate(passes, 1)]
    return stacks


def _grouped(frames: list[Frame], alike: Callable[[Frame, Frame], bool]) -> list[list[Frame]]:
    groups: list[list[Frame]] = []
    for frame in frames:
        if group := next((group for group in groups if alike(group[0], frame)), None):
            group.append(frame)
        elif len(groups) < _MAX_KINDS:
            groups.append([frame])
    return groups


def _order(frame: Frame) -> tuple[float, ...]:
    """The order in which frames were acquired, as far as their headers say."""
    header = frame.header
    acquisition, instance = whole(header, "AcquisitionNumber"), whole(header, "InstanceNumber")
    seconds = acquisition_seconds(header)
    return acquisition, seconds if seconds > 0 else 0, instance, frame.number, round(frame.origin_mm @ frame.normal, 2)


def _in_order(frames: list[Frame]) -> list[Frame]:
    """If the frames' numbers start anew in each pass, a number's second position belongs to the second pass."""
    orders = {frame: _order(frame) for frame in frames}
    positions = defaultdict(set)
    for *number, position in orders.values():
        positions[tuple(number)].add(position)
    if len(positions) < max(len(frames) / _MAX_PASSES, 2 * MIN_SLICES) or not whole(frames[0].header, "InstanceNumber"):
        return sorted(frames, key=orders.__getitem__)
    rounds = {frame: sorted(positions[order[:-1]]).index(order[-1]) for frame, order in orders.items()}
    return sorted(frames, key=lambda frame: (rounds[frame], orders[frame]))


def _blocks(frames: list[Frame]) -> list[Stack]:
    """The stretches in which the table moved one way or, if the frames' numbers are no guide, the acquisitions."""
    frames = _in_order(frames)
    steps = np.diff([frame.origin_mm for frame in frames], axis=0) @ frames[0].normal
    starts, moves = [0], list[float]()
    for index in np.flatnonzero(np.abs(steps) > SAME_SLICE_MM).tolist():
        if moves and moves[-1] * steps[index] < 0:
            # The slice at which the table turned begins the way back if it came out of step.
            starts.append(index if len(moves) > 1 and not 0.75 < moves[-1] / moves[-2] < 1.25 else index + 1)
            moves = []
        else:
            moves.append(steps[index])
    runs = [frames[start:stop] for start, stop in pairwise([*starts, len(frames)])]
    if len(frames) < 2 * MIN_SLICES * len(runs):
        acquisitions = defaultdict(list)
        for frame in frames:
            acquisitions[whole(frame.header, "AcquisitionNumber")].append(frame)
        runs = list(acquisitions.values())
    return [Stack.of(run) for run in runs]


def _joined(blocks: list[Stack]) -> list[Stack]:
    """The longest block starts a pass, and takes in those that it hardly overlaps, without the overlap."""
    normal = blocks[0].frames[0].normal
    passes: list[tuple[float, list[Frame], list[float]]] = []
    for block in sorted(blocks, key=lambda each: len(each.frames), reverse=True):
        positions = np.array([frame.origin_mm @ normal for frame in block.frames])
        for step_mm, frames, taken in passes:
            reach = 0.75 * min(step_mm, block.step_mm or step_mm)
            low, high = np.searchsorted(np.sort(taken), [positions - reach, positions + reach])
            shared = np.count_nonzero(high > low)
            if len(positions) < MIN_SLICES or (
                shared * block.step_mm <= _MAX_OVERLAP_MM and 2 * shared < len(positions)
            ):
                frames += [frame for frame, free in zip(block.frames, high == low, strict=True) if free]
                taken += positions[high == low].tolist()
                break
        else:
            passes.append((block.step_mm, list(block.frames), positions.tolist()))
    return blocks if len(blocks) == 1 else [Stack.of(frames) for _, frames, _ in passes]
