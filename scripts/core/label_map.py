"""A label map in memory."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from .errors import InputError
from .geometry import Box, Grid, bounding_box, grow, within
from .structures import MUSCLES, Muscle

Hidden = dict[int, list[list[int]]]
"""For a muscle's value, the indices of its voxels that hold the value of another, which overlaps it."""


@dataclass(frozen=True, eq=False)
class LabelMap:
    """The muscles' label values as uint8, on a grid."""

    values: np.ndarray
    grid: Grid
    known_boxes: dict[Muscle, Box] | None = None
    """The boxes, if whoever drew the muscles knows them; finding them takes a pass over every voxel."""
    frame_of_reference: str | None = None
    """The digest of the DICOM frame of reference, for labels that came with one."""
    other_names: tuple[str, ...] = ()
    """The names of a label volume's further values, which are background here."""
    own_masks: Mapping[Muscle, np.ndarray] = field(default_factory=dict)
    """Where structures overlap, ``values`` can show only one. These are the others in whole, each over its box."""

    @classmethod
    def from_parts(cls, grid: Grid, parts: Mapping[Muscle, tuple[Box, np.ndarray]]) -> "LabelMap":
        """From a box and a boolean mask over it for each muscle. They may overlap, or be empty."""
        values, boxes, masks = np.zeros(grid.shape, np.uint8, order="F"), {}, {}
        for muscle in (each for each in MUSCLES if each in parts and parts[each][1].any()):
            box, mask = parts[muscle]
            tight = bounding_box(mask)
            boxes[muscle], masks[muscle] = within(box, tight), mask[tight]
            values[boxes[muscle]][masks[muscle]] = muscle.value
        covered = {m: mask for m, mask in masks.items() if (values[boxes[m]][mask] != m.value).any()}
        return cls(values, grid, boxes, own_masks=covered)

    @cached_property
    def boxes(self) -> dict[Muscle, Box]:
        """The bounding box of each muscle that is present."""
        if self.known_boxes is not None:
            return self.known_boxes
        outer = bounding_box(self.values)
        highest = int(self.values[outer].max(initial=1))
        if highest > max(muscle.value for muscle in MUSCLES):
            raise InputError(f"it holds the label value {highest}, which is not in the table of structures")
        # With one bit for each value, projections by bitwise OR find all boxes at once.
        one = np.min_scalar_type(1 << (highest - 1)).type(1)
        bits = np.left_shift(one, self.values[outer] - np.uint8(1), dtype=one.dtype)
        plane = np.bitwise_or.reduce(bits, axis=2)
        lines = [np.bitwise_or.reduce(*each) for each in ((plane, 1), (plane, 0), (bits, (0, 1)))]
        boxes = {}
        for muscle in (each for each in MUSCLES if each.value <= highest):
            hits = [np.flatnonzero(line >> (muscle.value - 1) & 1) for line in lines]
            if hits[0].size:
                boxes[muscle] = within(outer, tuple(slice(int(hit[0]), int(hit[-1]) + 1) for hit in hits))
        return boxes

    def only(self, muscles: Collection[Muscle]) -> "LabelMap":
        """The label map without any other muscle."""
        if not (others := [muscle for muscle in self.boxes if muscle not in muscles]):
            return self
        if self.own_masks:
            kept = LabelMap.from_parts(
                self.grid, {m: (self.boxes[m], self.part(m)[0]) for m in self.boxes if m in muscles}
            )
            return replace(kept, frame_of_reference=self.frame_of_reference, other_names=self.other_names)
        values = self.values.copy(order="K")
        for muscle in others:
            values[self.boxes[muscle]][self.part(muscle)[0]] = 0
        return replace(self, values=values, known_boxes={m: box for m, box in self.boxes.items() if m in muscles})

    def moved(self, matrix: np.ndarray) -> "LabelMap":
        """The same voxels after a 4 x 4 matrix has acted on patient space."""
        return replace(self, grid=self.grid.moved(matrix), known_boxes=self.boxes)

    def box(self, muscle: Muscle, margin_voxels: int = 0) -> Box:
        return grow(self.boxes[muscle], margin_voxels, self.grid.shape)

    def part(self, muscle: Muscle, margin_voxels: int = 0) -> tuple[np.ndarray, Grid]:
        """One muscle that is present as a boolean array over its own box, with that box's grid."""
        box = self.box(muscle, margin_voxels)
        return self.mask_over(muscle, box), self.grid.crop(box)

    def mask_over(self, muscle: Muscle, box: Box) -> np.ndarray:
        """One muscle as a boolean array over any box."""
        inside = self.values[box] == muscle.value
        if muscle in self.own_masks:
            indices = self._indices(muscle) - [side.start for side in box]
            inside[tuple(indices[((indices >= 0) & (indices < inside.shape)).all(axis=1)].T)] = True
        return inside

    def hidden(self) -> Hidden:
        """All that ``values`` lacks."""
        own = {muscle.value: self._indices(muscle) for muscle in self.own_masks}
        return {value: each[self.values[tuple(each.T)] != value].tolist() for value, each in own.items()}

    def with_hidden(self, hidden: Hidden) -> "LabelMap":
        """The reverse of taking ``values`` and ``hidden`` apart."""
        if not hidden:
            return self
        box = bounding_box(self.values)
        parts = {muscle: (box, self.mask_over(muscle, box)) for muscle in MUSCLES}
        for muscle in (each for each in MUSCLES if each.value in hidden):
            parts[muscle][1][tuple(np.subtract(hidden[muscle.value], [side.start for side in box]).T)] = True
        return LabelMap.from_parts(self.grid, parts)

    def _indices(self, muscle: Muscle) -> np.ndarray:
        return np.argwhere(self.own_masks[muscle]) + np.array([side.start for side in self.boxes[muscle]])

    @cached_property
    def volumes_ml(self) -> dict[Muscle, float]:
        """The volume of each muscle that is present."""
        return {muscle: np.count_nonzero(self.part(muscle)[0]) * self.grid.voxel_ml for muscle in self.boxes}
