"""A mask that is being corrected, with the way back from each change."""

from dataclasses import dataclass

import numpy as np

from ...core.geometry import Box, bounding_box, within
from ...core.label_map import LabelMap
from ...core.scan import Scan
from ...core.structures import MUSCLES, Muscle
from ...pipeline.step1_locate.intensity import IntensityScale
from .brush import box_of_both, painted
from .edits import MUSCLE_NAMED, Edit, Removal, Stroke
from .overlaps import with_overlaps


@dataclass(frozen=True, eq=False)
class Change:
    box: Box
    before: np.ndarray
    muscles: frozenset[Muscle]


class WorkingMask:
    """A copy of a label map, which edits change in place. Only the voxels that they reach are ever written."""

    def __init__(self, saved: LabelMap, scan: Scan, scale: IntensityScale) -> None:
        self.saved, self.scan, self.scale = saved, scan, scale
        # Zeros take no memory until they are written, and most of a large mask never is.
        self.values = np.zeros(saved.values.shape, np.uint8, order="C" if saved.values.flags.c_contiguous else "F")
        for box in saved.boxes.values():
            self.values[box] = saved.values[box]
        self._boxes, self._volumes_ml = dict(saved.boxes), dict(saved.volumes_ml)
        self._edits: list[Edit] = []
        self._changes: list[Change | None] = []

    @property
    def labels(self) -> LabelMap:
        """A view, which holds until the next change."""
        shown = LabelMap(self.values, self.scan.grid, {m: self._boxes[m] for m in MUSCLES if m in self._boxes})
        return with_overlaps(shown, self.saved, self._edits) if self.saved.own_masks else shown

    @property
    def volumes_ml(self) -> dict[Muscle, float]:
        return self.labels.volumes_ml if self.saved.own_masks else self._volumes_ml

    @property
    def edited(self) -> frozenset[Muscle]:
        return frozenset(muscle for change in self._changes if change for muscle in change.muscles)

    def apply(self, edit: Edit) -> Box | None:
        """Make an edit, and return the box in which it changed voxels, if it did."""
        change = None
        if isinstance(edit, Stroke):
            change = self._write(*painted(self.values, self.scan, self.scale, edit))
        elif isinstance(edit, Removal) and (muscle := MUSCLE_NAMED[edit.muscle]) in self._boxes:
            part = self.values[self._boxes[muscle]]
            change = self._write(self._boxes[muscle], part * (part != muscle.value))
        self._edits.append(edit)
        self._changes.append(change)
        return change.box if change else None

    def undo(self) -> Box | None:
        """Take back the last edit, and return its box."""
        self._edits.pop()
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
            outer = box_of_both(box, self._boxes.pop(muscle, box))
            inside = self.values[outer] == muscle.value
            self._volumes_ml[muscle] = np.count_nonzero(inside) * self.scan.grid.voxel_ml
            if self._volumes_ml[muscle]:
                self._boxes[muscle] = within(outer, bounding_box(inside))
        return Change(box, before, muscles)
