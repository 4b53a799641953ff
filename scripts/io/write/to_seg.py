"""Writing a DICOM Segmentation: one binary frame for each muscle on each source slice that shows it."""

from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import skimage
from pydicom.dataset import Dataset
from pydicom.uid import CTImageStorage, ImplicitVRLittleEndian, SegmentationStorage, generate_uid
from pydicom.valuerep import DS

from ...core.geometry import LPS_TO_RAS, Grid, affine_from
from ...core.scan import Series
from ...core.segmentation import Segmentation
from ...core.structures import SIDE_SNOMED, Muscle, Style
from ...version import __version__
from ..read.dicom.elements import items
from ..read.dicom.frames import usual_steps
from ..read.dicom.quiet import quiet
from .dicom_objects import (
    algorithm,
    derived_from,
    description,
    image_reference,
    instance_reference,
    item,
    left_out,
    on_slices,
    save,
    stamp,
)


def write_seg(
    path: Path, result: Segmentation, series: Series, *, styles: Mapping[Muscle, Style] | None = None
) -> None:
    highdicom = import_module("highdicom")  # It takes a second to import, which no other format should cost.
    source_planes, series = series.planes, _with_one_pixel_size(series)
    with quiet():
        drawn = {muscle: list(on_slices(result, series, muscle)) for muscle in result.trusted.boxes}
        drawn = {muscle: slices for muscle, slices in drawn.items() if slices}
        used = sorted({index for slices in drawn.values() for index, _, _ in slices})
        numbers = np.zeros((len(used), *series.planes[0].shape[1::-1]), np.uint8)
        for number, slices in enumerate(drawn.values(), 1):
            for index, box, mask in slices:
                numbers[used.index(index)].T[box][mask] = number
        heights_mm = np.array([each.affine[:3, 3] for each in series.planes]) @ series.planes[0].axes[:, 2]
        step_mm = float(np.median(usual_steps(heights_mm)))
        stand_ins = {index: _stand_in(series, index, step_mm) for index in used}
        segments = [
            _segment(highdicom, number, muscle, (styles or {}).get(muscle, Style()), result)
            for number, muscle in enumerate(drawn, 1)
        ]
        dataset = highdicom.seg.Segmentation(
            list(stand_ins.values()),
            numbers,
            "BINARY",
            segments,
            *(generate_uid(None), 1, generate_uid(None), 1),
            *("mastiseg", "mastiseg", __version__, "1"),
            content_label="MASTISEG",
            content_description="Muscles of mastication",
            transfer_syntax_uid=ImplicitVRLittleEndian,
        )
        dataset.pop("SpecificCharacterSet", None)
        dataset.update(derived_from(series.headers[0]))
        dataset.ImageComments = left_out(result)
        stamp(dataset, SegmentationStorage, "SEG")
        _refer_to_sources(dataset, series, {each.SOPInstanceUID: index for index, each in stand_ins.items()})
        if series.planes is not source_planes:
            for source in items(
                dataset, "PerFrameFunctionalGroupsSequence", "DerivationImageSequence", "SourceImageSequence"
            ):
                source.SpatialLocationsPreserved = "NO"
        save(dataset, path)


def _with_one_pixel_size(series: Series) -> Series:
    """A SEG has one. If the slices have several, the widest stands at the height of each."""
    if np.ptp([[*plane.shape, *plane.spacing_mm] for plane in series.planes], axis=0).max() < 1e-3:
        return series
    widest = max(series.planes, key=lambda plane: plane.size * plane.voxel_ml)
    heights = widest.to_index([plane.affine[:3, 3] for plane in series.planes]) * [0, 0, 1]
    return replace(
        series, planes=[Grid(widest.shape, widest.affine @ affine_from(np.eye(3), each)) for each in heights]
    )


def _numbers(values: np.ndarray) -> list[object]:
    return [DS(round(value, 8), auto_format=True) for value in values.tolist()]


def _stand_in(series: Series, index: int, step_mm: float) -> Dataset:
    """A plain CT image at a slice's place. highdicom needs tags that real exports lack, and one kind of source."""
    plane, lps = series.planes[0], LPS_TO_RAS @ series.planes[index].affine
    return item(
        **dict.fromkeys(("PatientID", "PatientName", "PatientBirthDate", "StudyID", "AccessionNumber"), ""),
        **dict.fromkeys(("PatientSex", "StudyDate", "StudyTime", "ReferringPhysicianName"), None),
        **dict.fromkeys(("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID"), "1.2"),
        SOPClassUID=CTImageStorage,
        SOPInstanceUID=f"1.2.{index}",
        Columns=plane.shape[0],
        Rows=plane.shape[1],
        PixelSpacing=_numbers(plane.spacing_mm[1::-1]),
        SliceThickness=_numbers(np.array([step_mm]))[0],
        ImageOrientationPatient=_numbers((LPS_TO_RAS[:3, :3] @ plane.axes[:, :2]).T.ravel()),
        ImagePositionPatient=_numbers(lps[:3, 3]),
    )


def _refer_to_sources(dataset: Dataset, series: Series, index_of: dict[str, int]) -> None:
    """Put the series' own images, and what is known of them, in place of the stand-ins."""
    for frame in dataset.PerFrameFunctionalGroupsSequence:
        source = frame.DerivationImageSequence[0].SourceImageSequence[0]
        if source.ReferencedSOPInstanceUID in index_of:  # The frames of one slice may share this item.
            source.update(image_reference(series, index_of[source.ReferencedSOPInstanceUID]))
    instances = [instance_reference(header) for header in series.headers]
    dataset.ReferencedSeriesSequence = [
        item(SeriesInstanceUID=series.headers[0].SeriesInstanceUID, ReferencedInstanceSequence=instances)
    ]
    dataset.pop("SourceImageSequence", None)
    lossy = any(header.get("LossyImageCompression") == "01" for header in series.headers)
    dataset.LossyImageCompression = "01" if lossy else "00"
    measures = dataset.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
    measures.pop("SpacingBetweenSlices", None)
    if not series.regridded:
        measures.SpacingBetweenSlices = measures.SliceThickness


def _segment(highdicom: Any, number: int, muscle: Muscle, style: Style, result: Segmentation) -> Dataset:
    code = highdicom.sr.CodedConcept
    method = highdicom.AlgorithmIdentificationSequence(
        "mastiseg", code("123110", "DCM", "Artificial Intelligence"), __version__
    )
    segment = highdicom.seg.SegmentDescription(
        number,
        style.name or muscle.name,
        code("123037004", "SCT", "Anatomical Structure"),
        code(muscle.snomed, "SCT", muscle.meaning),
        algorithm(result),
        method,
    )
    # Set afterwards, since highdicom 0.29 copies the type without its modifier.
    side = code(SIDE_SNOMED[muscle.side], "SCT", muscle.side.title())
    segment.SegmentedPropertyTypeCodeSequence[0].SegmentedPropertyTypeModifierCodeSequence = [side]
    lab = (
        (skimage.color.rgb2lab(np.divide(style.colour or muscle.colour, 255)) + np.array([0, 128, 128]))
        * 65535
        / [100, 255, 255]
    )
    segment.SegmentDescription = description(muscle, result)
    segment.RecommendedDisplayCIELabValue = lab.round().astype(int).tolist()
    return segment
