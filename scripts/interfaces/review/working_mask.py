"""A mask that is being corrected, with the way back from each change."""

from dataclasses import dataclass

import numpy as np

from ...core.geometry import Box, bounding_box, within
from ...core.label_map import LabelMap
from ...core.scan import Scan
from ...core.structures import MUSCLES, Muscle
from ...pipeline.step1_locate.intensity import IntensityScale
from .brush import painted
from .edits import MUSCLE_NAMED, Edit, Removal, Stroke


@dataclass(frozen=True, eq=False)
class Change:
    box: Box
    before: np.ndarray
    muscles: frozenset[Muscle]


class WorkingMask:
    """A copy of a label map, which edits change in place. Only the voxels that they reach are ever written."""

    def __init__(self, saved: LabelMap, scan: Scan, scale: IntensityScale) -> None:
        self.scan, self.scale = scan, scale
        # Zeros take no memory until they are written, and most of a large mask never is.
        self.values = np.zeros(saved.values.shape, np.uint8, order="C" if saved.values.flags.c_contiguous else "F")
        for box in saved.boxes.values():
            self.values[box] = saved.values[box]
        self.boxes, self.volumes_ml = dict(saved.boxes), dict(saved.volumes_ml)
        self._changes: list[Change | None] = []

    @property
    def labels(self) -> LabelMap:
        """A view, which holds until the next change."""
        return LabelMap(self.values, self.scan.grid, {m: self.boxes[m] for m in MUSCLES if m in self.boxes})

    @property
    def edited(self) -> frozenset[Muscle]:
        return frozenset(muscle for change in self._changes if change for muscle in change.muscles)

    def apply(self, edit: Edit) -> Box | None:
        """Make an edit, and return the box in which it changed voxels, if it did."""
        change = None
        if isinstance(edit, Stroke):
            change = self._write(*painted(self.values, self.scan, self.scale, edit))
        elif isinstance(edit, Removal) and (muscle := MUSCLE_NAMED[edit.muscle]) in self.boxes:
            part = self.values[self.boxes[muscle]]
            change = self._write(self.boxes[muscle], part * (part != muscle.value))
        self._changes.append(change)
        return change.box if change else None

    def undo(self) -> Box | None:
        """Take back the last edit, and return its box."""
        if change := self._changes.pop():
            self._write(change.box, change.before)
        return change.box if change else None

    def _write(self, box: Box, after: np.ndarray) -> Change | None:
        before = self.values[box].copy()
        differs = before != after
        if not differs.any():
            return None
        self.values[box] = after
        touched = {*np.unique(before[differs]).tolist(), *np.unique(after[differs]).tolist()}
        muscles = frozenset(muscle for muscle in MUSCLES if muscle.value in touched)
        for muscle in muscles:
            sides = zip(box, self.boxes.pop(muscle, box), strict=True)
            outer = tuple(slice(min(a.start, b.start), max(a.stop, b.stop)) for a, b in sides)
            inside = self.values[outer] == muscle.value
            self.volumes_ml[muscle] = np.count_nonzero(inside) * self.scan.grid.voxel_ml
            if self.volumes_ml[muscle]:
                self.boxes[muscle] = within(outer, bounding_box(inside))
        return Change(box, before, muscles)
