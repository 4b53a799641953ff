"""A label map in memory."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .errors import InputError
from .geometry import Box, Grid, bounding_box, grow, within
from .structures import MUSCLES, Muscle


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
        return self.values[box] == muscle.value, self.grid.crop(box)

    @cached_property
    def volumes_ml(self) -> dict[Muscle, float]:
        """The volume of each muscle that is present."""
        return {muscle: np.count_nonzero(self.part(muscle)[0]) * self.grid.voxel_ml for muscle in self.boxes}
