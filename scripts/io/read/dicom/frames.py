"""Where each frame of a DICOM image lies, whether it is a classic slice or part of a multi-frame file."""

from dataclasses import dataclass

import numpy as np
from pydicom.dataset import Dataset
from pydicom.sequence import Sequence

from ....core.errors import InputError
from ....core.geometry import LPS_TO_RAS, Grid, affine_from
from .elements import items, number, numbers, value, whole
from .headers import DicomFile

SAME_SLICE_MM = 0.02
ROUNDING_MM = 0.12
"""Some machines give positions to 0.1 mm, so that a step may be off by that much."""
MAX_FRAMES = 30_000

_FINEST_MM = 1e-3


@dataclass(frozen=True, eq=False)
class Frame:
    file: DicomFile
    number: int
    """Its place in its file, from 0."""
    plane: Grid
    """A grid of (columns, rows, 1), whose third axis is the unit normal."""
    slope: float
    intercept: float
    assumed: bool = False
    """Whether its file gives only one position, so that it was placed by the slice thickness."""

    @property
    def header(self) -> Dataset:
        return self.file.header

    @property
    def normal(self) -> np.ndarray:
        return self.plane.affine[:3, 2]

    @property
    def origin_mm(self) -> np.ndarray:
        return self.plane.affine[:3, 3]

    def is_like(self, other: "Frame") -> bool:
        """Whether both have one size and the same steps in their plane, which files round differently."""
        drift = np.abs(self.plane.affine - other.plane.affine)[:3, :2].max()
        return self.plane.shape == other.plane.shape and bool(drift < 1e-3)


def frame_item(header: Dataset, index: int, sequence: str) -> Dataset:
    """The functional group that applies to a frame or, if there is none, the file's own dataset."""
    own = value(header, "PerFrameFunctionalGroupsSequence")
    own = [own[index]] if isinstance(own, Sequence) and index < len(own) else []
    groups = (*own, *items(header, "SharedFunctionalGroupsSequence"))
    return next((item for each in groups for item in items(each, sequence)), header)


def frame_count(header: Dataset) -> int:
    return max(whole(header, "NumberOfFrames"), 1)


def frames_of(file: DicomFile) -> list[Frame]:
    """A file's frames. The message of its InputError says what the file lacks, and has no subject."""
    header, count = file.header, frame_count(file.header)
    if count > MAX_FRAMES:
        raise InputError(f"has more than the limit of {MAX_FRAMES:,} frames in one file")
    assumed = count > 1 and not items(header, "PerFrameFunctionalGroupsSequence", "PlanePositionSequence")
    planes = _stepped_planes(header, count) if assumed else [plane_of(header, index) for index in range(count)]
    frames = []
    for index, plane in enumerate(planes):
        rescale = frame_item(header, index, "PixelValueTransformationSequence")
        slope, intercept = number(rescale, "RescaleSlope") or 1.0, number(rescale, "RescaleIntercept") or 0.0
        frames.append(Frame(file, index, plane, slope, intercept, assumed))
    return frames


def plane_of(header: Dataset, index: int = 0) -> Grid:
    """The grid of one frame. The message of its InputError has no subject."""
    origin = numbers(frame_item(header, index, "PlanePositionSequence"), "ImagePositionPatient")
    cosines = numbers(frame_item(header, index, "PlaneOrientationSequence"), "ImageOrientationPatient")
    gaps = numbers(frame_item(header, index, "PixelMeasuresSequence"), "PixelSpacing")
    along_row, along_column = cosines.reshape(2, 3) if cosines.size == 6 else np.zeros((2, 3))
    normal = along_row[[1, 2, 0]] * along_column[[2, 0, 1]] - along_row[[2, 0, 1]] * along_column[[1, 2, 0]]
    shape = (whole(header, "Columns"), whole(header, "Rows"), 1)
    usable = {
        "position (ImagePositionPatient)": origin.size == 3,
        "orientation (ImageOrientationPatient)": max(abs(each @ each - 1) for each in (along_row, along_column, normal))
        < 0.1,
        "pixel size (PixelSpacing)": gaps.size in (1, 2) and gaps.min() > _FINEST_MM,
        "size (Rows and Columns)": min(shape) > 0,
    }
    if lacking := [name for name, present in usable.items() if not present]:
        raise InputError(f"lacks a usable {' and '.join(lacking)}, so it cannot be placed in the patient")
    steps = np.column_stack([along_row * gaps[-1], along_column * gaps[0], normal / np.linalg.norm(normal)])
    return Grid(shape, LPS_TO_RAS @ affine_from(steps, origin))


def _stepped_planes(header: Dataset, count: int) -> list[Grid]:
    first, measures = plane_of(header), frame_item(header, 0, "PixelMeasuresSequence")
    step_mm = abs(number(measures, "SpacingBetweenSlices") or number(measures, "SliceThickness") or 0)
    if step_mm <= SAME_SLICE_MM:
        raise InputError("gives neither the position of each frame nor their distance (SliceThickness)")
    return [first.moved(affine_from(np.eye(3), first.affine[:3, 2] * step_mm * index)) for index in range(count)]


def usual_steps(positions_mm: np.ndarray) -> np.ndarray:
    """For each step between sorted slice positions, what it would be if no slice were missing there.

    A step is a gap if it is much longer than the usual one on either side; a change to thicker slices is not.
    """
    steps = np.diff(positions_mm)
    usual = steps.copy()
    for index in np.flatnonzero(steps > 1.5 * steps.min(initial=np.inf)):
        sides = [side for side in (steps[max(index - 5, 0) : index], steps[index + 1 : index + 6]) if side.size]
        nearby = max(np.sort(side)[(side.size - 1) // 2] for side in sides)
        if steps[index] > max(1.5 * nearby, nearby + ROUNDING_MM):
            usual[index] = nearby
    return usual
