"""A muscle's surface as a list of faces, from which the scan is probed inwards and outwards."""

from dataclasses import dataclass

import numpy as np

from ...core.label_map import LabelMap
from ...core.structures import Muscle

_STEP_MM = 2.0
"""Finer masks are thinned to about this."""


@dataclass(frozen=True, eq=False)
class Border:
    """All positions are indices of the mask's grid, as (n, 3)."""

    voxels: np.ndarray
    """A sample of the muscle's own voxels."""
    starts: np.ndarray
    """For each face, the muscle's last voxel before it."""
    directions: np.ndarray
    """For each face, one voxel's step out of the muscle."""
    areas_mm2: np.ndarray
    spacings_mm: np.ndarray
    """For each face, the length of that step."""

    def probes(self, distance_mm: float) -> np.ndarray:
        """The voxels at about this distance outside each face, and at least the first; inside if it is negative."""
        steps = np.ceil(abs(distance_mm) / self.spacings_mm - 1e-3).astype(int)
        return self.starts + self.directions * (steps if distance_mm > 0 else 1 - steps)[:, None]


def border_of(labels: LabelMap, muscle: Muscle) -> Border:
    """Lines of voxels are followed along each axis, at its full resolution, to where they enter and leave."""
    spacing_mm, box = labels.grid.spacing_mm, labels.boxes[muscle]
    corner, thinning = np.array([side.start for side in box]), np.maximum(_STEP_MM / spacing_mm + 1e-3, 1).astype(int)
    starts, directions, areas_mm2, spacings_mm = [], [], [], []
    for axis, unit in enumerate(np.eye(3, dtype=int)):
        steps = np.where(unit, 1, thinning)
        inside = labels.values[box][tuple(slice(None, None, step) for step in steps)] == muscle.value
        changes = np.diff(inside.view(np.int8), axis=axis, prepend=np.int8(0), append=np.int8(0))
        places = np.argwhere(changes)
        outwards = -changes[tuple(places.T)][:, None] * unit
        starts.append(corner + places * steps - outwards.clip(min=0))
        directions.append(outwards)
        areas_mm2.append(np.full(len(places), np.prod(steps * spacing_mm) / spacing_mm[axis]))
        spacings_mm.append(np.full(len(places), spacing_mm[axis]))
    voxels = corner + np.argwhere(inside[:, :, :: thinning[2]]) * thinning
    return Border(voxels, *map(np.concatenate, (starts, directions, areas_mm2, spacings_mm)))
