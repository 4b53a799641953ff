"""The structures of an RTSTRUCT or a DICOM SEG. Both become polygons, which are read only if they are wanted."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np
from pydicom.dataset import Dataset

from ....core.contours import trace
from ....core.errors import InputError
from ....core.geometry import LPS_TO_RAS, Box, bounding_box, transform
from ....core.structures import MUSCLES, SIDE_SNOMED, Muscle
from .elements import code, items, number, numbers, text, value, whole
from .frames import frame_item, plane_of
from .headers import DicomFile
from .machine import frame_of_reference
from .pixels import decoded_frames

STRUCTURE_MODALITIES = ("RTSTRUCT", "SEG")

_LESION_CATEGORIES = {"49755003", "M-01000"}
_MUSCLE_TISSUES = {"71616004", "127954009", "85756007", "91723000", "123037004"}
"""Types of segment that leave it to the anatomic region to say which muscle it is."""


@dataclass(frozen=True, eq=False)
class Structure:
    name: str
    read_polygons: Callable[[], list[np.ndarray]]
    coded: Muscle | None = None
    """The muscle that its codes, or the description that mastiseg gave it, say it is."""
    ours: bool = False
    """Whether mastiseg drew it."""
    step_mm: float | None = None
    """The slab that each plane stands for, if the file says so. Otherwise each reaches halfway to the next."""
    step_is_exact: bool = True
    """False for a slice thickness, which may be less than the step of the slices that it was drawn on."""

    @cached_property
    def polygons_mm(self) -> list[np.ndarray]:
        return self.read_polygons()


def read_structures(file: DicomFile) -> list[Structure]:
    """Every structure in order, but for those that a SEG calls lesions."""
    if file.cut_short:
        raise InputError("its structures are cut short; copy or export it again")
    return structures_of_set(file.header) if code(file.header, "Modality") == "RTSTRUCT" else list(_segments(file))


def frames_of_reference(dataset: Dataset) -> set[str]:
    """The digests of the frames of reference that a dataset's coordinates may be in."""
    return set(filter(None, map(frame_of_reference, [dataset, *items(dataset, "ReferencedFrameOfReferenceSequence")])))


def structures_of_set(dataset: Dataset) -> list[Structure]:
    contours = {whole(roi, "ReferencedROINumber"): roi for roi in items(dataset, "ROIContourSequence")}
    structures = []
    for roi in items(dataset, "StructureSetROISequence"):
        described = _described(text(roi, "ROIDescription"))
        read = partial(_polygons, contours.get(whole(roi, "ROINumber"), Dataset()))
        structures.append(Structure(str(value(roi, "ROIName") or ""), read, described, ours=described is not None))
    return structures


def _described(description: str) -> Muscle | None:
    return next((m for m in MUSCLES if re.fullmatch(f"{m.title}, (measured|cut)", description)), None)


def _polygons(roi: Dataset) -> list[np.ndarray]:
    polygons = []
    for contour in items(roi, "ContourSequence"):
        if code(contour, "ContourGeometricType").startswith(("POINT", "OPEN")) or not text(contour, "ContourData"):
            continue
        points = numbers(contour, "ContourData")
        if not points.size or points.size % 3:
            raise InputError("the points of one of its contours are damaged; export it again")
        if points.size > 6:
            polygons.append(transform(LPS_TO_RAS, points.reshape(-1, 3)))
    return polygons


def _segments(file: DicomFile) -> Iterator[Structure]:
    header = file.header
    measures, ours = frame_item(header, 0, "PixelMeasuresSequence"), text(header, "Manufacturer") == "mastiseg"
    spacing_mm = abs(number(measures, "SpacingBetweenSlices") or 0)
    # Ours lacks the spacing only where the slices are uneven, and then no one thickness holds.
    step_mm = spacing_mm or (0 if ours else abs(number(measures, "SliceThickness") or 0)) or None
    wanted = cache(partial(_cropped_frames, file))
    for segment in items(header, "SegmentSequence"):
        if not _codes(segment, "SegmentedPropertyCategoryCodeSequence") & _LESION_CATEGORIES:
            name, read = str(value(segment, "SegmentLabel") or ""), partial(_traced, header, wanted, segment)
            yield Structure(name, read, _coded(segment), ours, step_mm, step_is_exact=bool(spacing_mm))


def _cropped_frames(file: DicomFile) -> list[tuple[int, Box, np.ndarray]]:
    """For each frame that is not empty: its index, a box of (columns, rows), and its pixels there."""
    frames = []
    try:
        for index, pixels in enumerate(decoded_frames(file)):
            if pixels.any():
                box = bounding_box(pixels.T[..., None])
                frames.append((index, box, pixels.T[box[:2]].copy()))
    except InputError as error:
        raise InputError(f"its segments cannot be read: {error}") from None
    return frames


def _traced(
    header: Dataset, frames: Callable[[], list[tuple[int, Box, np.ndarray]]], segment: Dataset
) -> list[np.ndarray]:
    own, polygons = whole(segment, "SegmentNumber"), []
    for index, box, pixels in frames():
        if code(header, "SegmentationType") == "LABELMAP":
            mask = pixels == own
        elif whole(frame_item(header, index, "SegmentIdentificationSequence"), "ReferencedSegmentNumber") == own:
            mask = pixels > (whole(header, "MaximumFractionalValue") or 1) / 2
        else:
            continue
        try:
            plane = plane_of(header, index).crop(box)
        except InputError as error:
            raise InputError(f"this SEG {error}; outline the muscles on the CT volume") from None
        polygons += [plane.to_patient(np.pad(ring, ((0, 0), (0, 1)))) for ring in trace(mask)]
    return polygons


def _coded(segment: Dataset) -> Muscle | None:
    """The anatomic region only says where a segment lies: that of a tumour may be the masseter."""
    kind, region = "SegmentedPropertyTypeCodeSequence", "AnatomicRegionSequence"
    what = _codes(segment, kind)
    what |= _codes(segment, region) if what & _MUSCLE_TISSUES else set()
    modifier = "SegmentedPropertyTypeModifierCodeSequence"
    sides = _codes(segment, kind, modifier) | _codes(segment, modifier) or _codes(
        segment, region, "AnatomicRegionModifierSequence"
    )
    found = [muscle for muscle in MUSCLES if muscle.snomed in what and SIDE_SNOMED[muscle.side] in sides]
    return found[0] if len(found) == 1 else None


def _codes(segment: Dataset, *sequences: str) -> set[str]:
    return {code(item, "CodeValue") for item in items(segment, *sequences)}
