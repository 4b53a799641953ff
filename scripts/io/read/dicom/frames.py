"""Where each frame of a DICOM image lies, whether it is a classic slice or part of a multi-frame file."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydicom.dataset import Dataset

from ....core.geometry import LPS_TO_RAS, Grid, affine_from
from .members import Member

SAME_SLICE_MM = 0.02


@dataclass(frozen=True, eq=False)
class Frame:
    member: Member
    header: Dataset
    number: int
    """Its place in its file, from 0."""
    plane: Grid
    """A grid of (columns, rows, 1), whose third axis is the unit normal."""
    slope: float
    intercept: float

    @property
    def normal(self) -> np.ndarray:
        return self.plane.affine[:3, 2]

    @property
    def origin_mm(self) -> np.ndarray:
        return self.plane.affine[:3, 3]


def frame_item(header: Dataset, number: int, sequence: str) -> Dataset:
    """The functional group that applies to a frame or, if there is none, the file's own dataset."""
    own: Any = header.get("PerFrameFunctionalGroupsSequence")
    for groups in (own[number] if own else None, *header.get("SharedFunctionalGroupsSequence", ())):
        if groups is not None and groups.get(sequence):
            return groups.get(sequence)[0]
    return header


def frame_count(header: Dataset) -> int:
    return int(header.get("NumberOfFrames") or 1)


def frames_of(member: Member, header: Dataset) -> list[Frame]:
    """A file's frames. A missing position or orientation raises one of ``READ_ERRORS``."""
    count = frame_count(header)
    if count > max(len(header.get("PerFrameFunctionalGroupsSequence", ())), 1):
        raise ValueError("it does not give the position of every frame")
    frames = []
    for number in range(count):
        rescale = frame_item(header, number, "PixelValueTransformationSequence")
        slope, intercept = (float(rescale.get("RescaleSlope") or 1), float(rescale.get("RescaleIntercept") or 0))
        frames.append(Frame(member, header, number, plane_of(header, number), slope, intercept))
    return frames


def plane_of(header: Dataset, number: int = 0) -> Grid:
    """The grid of one frame."""
    orientation = frame_item(header, number, "PlaneOrientationSequence").ImageOrientationPatient
    along_row, along_column = np.array(orientation, float).reshape(2, 3)
    row_gap, column_gap = map(float, frame_item(header, number, "PixelMeasuresSequence").PixelSpacing)
    origin = np.array(frame_item(header, number, "PlanePositionSequence").ImagePositionPatient, float)
    normal = along_row[[1, 2, 0]] * along_column[[2, 0, 1]] - along_row[[2, 0, 1]] * along_column[[1, 2, 0]]
    if not (abs(np.linalg.norm(normal) - 1) < 0.05 and row_gap > 0 and column_gap > 0 and np.isfinite(origin).all()):
        raise ValueError("its orientation, position or pixel spacing is not usable")
    steps = np.column_stack([along_row * column_gap, along_column * row_gap, normal / np.linalg.norm(normal)])
    return Grid((int(header.Columns), int(header.Rows), 1), LPS_TO_RAS @ affine_from(steps, origin))


def usual_steps(positions_mm: np.ndarray) -> np.ndarray:
    """For each step between sorted slice positions, what it would be if no slice were missing there.

    A step is a gap if it is much longer than the usual one on either side; a change to thicker slices is not.
    """
    steps = np.diff(positions_mm)
    usual = steps.copy()
    for index in np.flatnonzero(steps > 1.5 * steps.min(initial=np.inf)):
        sides = [side for side in (steps[max(index - 5, 0) : index], steps[index + 1 : index + 6]) if side.size]
        nearby = max(np.sort(side)[(side.size - 1) // 2] for side in sides)
        if steps[index] > 1.5 * nearby:
            usual[index] = nearby
    return usual
