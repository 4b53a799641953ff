"""Which places a scan shows, and which muscles run into places that it does not."""

from contextlib import suppress
from functools import cached_property

import cc3d
import numpy as np

from ...core.errors import InputError
from ...core.geometry import Grid, transform
from ...core.label_map import LabelMap
from ...core.scan import Scan
from ...core.structures import Muscle
from ..step1_locate.intensity import IntensityScale, estimate_intensity_scale
from ..step1_locate.pose import head_axes
from .borders import Border, border_of

MIN_CUT_MM2 = 30.0
"""A muscle is cut if this much of its surface lies against what is not scan."""

_REACH_MM = 2.0
_SKIN_MM = 4.0
_COARSE_MM = 2.5
"""A step longer than this can go from a muscle to the air beyond the skin, so only the scan's own end counts."""
_FAT_RANGE_HU = (-200.0, -10.0)
_AIR_BELOW_HU = -900.0
_SURROUNDINGS_MM = 45.0
_SURVEY_MM = 3.0
_BESIDE_VOXELS = 2
_MIN_FLAT_ML = 15.0
_ALL_ROUND_SHARE = 0.8


class FieldOfView:
    """What a scan shows around some muscles. Positions are its indices, as (n, 3).

    Not shown is whatever lies beyond its array or on a blank slice, and every wide stretch of air or of one flat
    value that reaches outside the head. No muscle ends against that unless something has cut it off.
    """

    def __init__(self, scan: Scan, labels: LabelMap) -> None:
        corners_mm = np.vstack([labels.grid.crop(box).corners_mm() for box in labels.boxes.values()])
        surroundings_mm = Grid.around(corners_mm, scan.grid.affine).corners_mm(_SURROUNDINGS_MM)
        self.scan, self._box = scan, scan.grid.box_around(surroundings_mm)
        self._survey = scan.crop(self._box).thinned(_SURVEY_MM)
        self.scale: IntensityScale | None = None
        with suppress(InputError):  # A drawing has too few levels for that.
            self.scale = estimate_intensity_scale(self._survey)

    def values(self, indices: np.ndarray) -> np.ndarray:
        """The stored values; for places beyond the array, the nearest."""
        return self.scan.voxels[tuple(indices.clip(0, np.array(self.scan.grid.shape) - 1).T)]

    def is_beyond(self, indices: np.ndarray) -> np.ndarray:
        """Whether each place lies beyond the array or on a blank slice."""
        beyond = self._off_the_array(indices)
        for axis, blank in enumerate(self._blank_slices):
            beyond |= np.isin(indices[:, axis], blank)
        return beyond

    def is_empty(self, indices: np.ndarray) -> np.ndarray:
        """Whether each place lies in the air or the padding outside the head."""
        survey = self._survey.grid
        nearest = survey.to_index(self.scan.grid.to_patient(indices)).round().astype(int)
        nearest = nearest.clip(0, np.array(survey.shape) - 1)
        return self._near_outside[tuple(nearest.T)] & self._looks_empty(self.values(indices))

    def hides(self, points_mm: np.ndarray) -> np.ndarray:
        indices = self.scan.grid.to_index(points_mm).round().astype(int)
        return self.is_beyond(indices) | self.is_empty(indices)

    def cuts(self, muscle: Muscle, border: Border, to_head: np.ndarray | None = None) -> bool:
        """Whether a muscle's outline or, given the head's pose, one of its usual ends meets what is not shown."""
        if to_head is not None:
            ends_mm = transform(np.linalg.inv(to_head), np.reshape(muscle.ends_mm, (-1, 3)))
            if self.hides(ends_mm).any():
                return True
        return bool(border.areas_mm2[self._cut_faces(muscle, border, to_head)].sum() >= MIN_CUT_MM2)

    def _cut_faces(self, muscle: Muscle, border: Border, to_head: np.ndarray | None) -> np.ndarray:
        near, far = border.probes(_REACH_MM / 2), border.probes(_REACH_MM)
        beyond = self.is_beyond(near) | self.is_beyond(far)
        # Under thin skin the air is as near as that, but fat lies between.
        empty = self.is_empty(near) | (self.is_empty(far) & ~self._reads_as_fat(near))
        if to_head is None and np.mean(beyond | empty) > _ALL_ROUND_SHARE:  # An even background, as in a drawing.
            return self._off_the_array(far)
        if to_head is not None and self.scale and self.scale.window:  # A window's floor swallows that skin.
            empty &= ~self._is_just_under_the_skin(muscle, border, to_head)
        return beyond | (empty & (border.spacings_mm <= _COARSE_MM))

    def _is_just_under_the_skin(self, muscle: Muscle, border: Border, to_head: np.ndarray) -> np.ndarray:
        outwards = head_axes(to_head)[:, 0] * (1 if muscle.side == "right" else -1)
        beside_mm = self.scan.grid.to_patient(border.starts) + _SKIN_MM * outwards
        return self.is_empty(self.scan.grid.to_index(beside_mm).round().astype(int))

    def _reads_as_fat(self, indices: np.ndarray) -> np.ndarray:
        if self.scale is None:
            return np.zeros(len(indices), bool)
        hu = self.scale.to_hu(self.scan, self.values(indices))
        return (hu > _FAT_RANGE_HU[0]) & (hu < _FAT_RANGE_HU[1])

    def _off_the_array(self, indices: np.ndarray) -> np.ndarray:
        return np.asarray(((indices < 0) | (indices >= self.scan.grid.shape)).any(axis=1))

    @cached_property
    def _blank_slices(self) -> list[np.ndarray]:
        """Along each axis, the indices of the slices that have one value all around the muscles."""
        near, blank = self.scan.voxels[self._box], []
        for axis, side in enumerate(self._box):
            slices = np.moveaxis(near, axis, 0)
            sample = slices[:, :: max(slices.shape[1] // 24, 1), :: max(slices.shape[2] // 24, 1)]
            blank.append(side.start + np.flatnonzero(sample.min(axis=(1, 2)) == sample.max(axis=(1, 2))))
        return blank

    @cached_property
    def _flat_values(self) -> np.ndarray:
        """The values that fill whole regions, apart from that of clipped bone."""
        voxels = self._survey.voxels
        flat = _shrunk_to_equal(voxels)
        values, counts = np.unique(voxels[1:-1, 1:-1, 1:-1][flat], return_counts=True)
        bone = voxels.max() if self.scan.slope > 0 else voxels.min()
        return values[(counts * self._survey.grid.voxel_ml > _MIN_FLAT_ML) & (values != bone)]

    def _looks_empty(self, stored: np.ndarray) -> np.ndarray:
        flat = np.isin(stored, self._flat_values)
        return flat | (self.scale.to_hu(self.scan, stored) < _AIR_BELOW_HU) if self.scale else flat

    @cached_property
    def _near_outside(self) -> np.ndarray:
        """The survey's voxels in or beside the wide, empty regions that reach its faces, as no sinus does."""
        # A frame of empty voxels joins all such regions into one.
        empty = np.pad(self._looks_empty(self._survey.voxels), 2, constant_values=True)
        wide = _shrunk_to_equal(empty) & empty[1:-1, 1:-1, 1:-1]
        regions = cc3d.connected_components(wide, connectivity=6)
        outside = (regions == regions[0, 0, 0])[1:-1, 1:-1, 1:-1]
        return _grown(outside, _BESIDE_VOXELS)


def _shrunk_to_equal(voxels: np.ndarray) -> np.ndarray:
    """Which of the inner voxels equal all six of their neighbours."""
    inner = (slice(1, -1),) * 3
    sides = [
        (*inner[:axis], side, *inner[axis + 1 :]) for axis in range(3) for side in (slice(None, -2), slice(2, None))
    ]
    return np.logical_and.reduce([voxels[side] == voxels[inner] for side in sides])


def _grown(mask: np.ndarray, voxels: int) -> np.ndarray:
    padded = np.pad(mask, voxels)
    for axis in [0, 1, 2] * voxels:
        padded |= np.roll(padded, 1, axis) | np.roll(padded, -1, axis)
    return padded[(slice(voxels, -voxels),) * 3]


def cut_muscles(scan: Scan, labels: LabelMap) -> frozenset[Muscle]:
    """The muscles whose outlines run into what the scan does not show. Both share one grid."""
    if not labels.boxes:
        return frozenset()
    field = FieldOfView(scan, labels)
    return frozenset(muscle for muscle in labels.boxes if field.cuts(muscle, border_of(labels, muscle)))
