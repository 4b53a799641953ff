"""Writing an RT Structure Set."""

from collections.abc import Mapping
from itertools import chain, count
from pathlib import Path

import numpy as np
from pydicom.dataset import Dataset
from pydicom.uid import RTStructureSetStorage

from ...core.contours import trace
from ...core.errors import InputError, reading
from ...core.geometry import LPS_TO_RAS
from ...core.scan import Series
from ...core.segmentation import Segmentation
from ...core.structures import Muscle, Style
from ..read.dicom.elements import code, items, text, whole
from ..read.dicom.headers import read_files
from ..read.dicom.muscle_contours import muscle_of
from ..read.dicom.quiet import quiet
from ..read.dicom.structure_sets import frames_of_reference, structures_of_set
from .dicom_objects import (
    algorithm,
    derived_from,
    description,
    image_reference,
    instance_reference,
    item,
    left_out,
    on_slices,
    raw_element,
    save,
    stamp,
)

MIN_AREA_MM2 = 3.0
"""Smaller islands and holes are scraps, which a planner would have to clear away."""

_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"
_SEQUENCES = ("StructureSetROISequence", "ROIContourSequence", "RTROIObservationsSequence")


def write_rtstruct(
    path: Path,
    result: Segmentation,
    series: Series,
    *,
    add_to: Path | None = None,
    styles: Mapping[Muscle, Style] | None = None,
) -> None:
    """The muscles as contours on the source slices: a new structure set, or a copy of ``add_to`` with them added."""
    with quiet():
        dataset = _copy_of(add_to, series) if add_to else _new_set(series)
        dataset.StructureSetDate, dataset.StructureSetTime = stamp(dataset, RTStructureSetStorage, "RTSTRUCT")
        dataset.ApprovalStatus = "UNAPPROVED"
        if missing := left_out(result):
            dataset.StructureSetDescription = f"{dataset.get('StructureSetDescription', '')} {missing}".strip()[:1024]
        references = [image_reference(series, index) for index in range(len(series.planes))]
        for muscle in result.trusted.boxes:
            if contours := _contours(result, series, muscle, references):
                _add_roi(dataset, muscle, (styles or {}).get(muscle, Style()), contours, result, series)
        save(dataset, path)


def _new_set(series: Series) -> Dataset:
    source, dataset = series.headers[0], derived_from(series.headers[0])
    images = item(
        SeriesInstanceUID=source.SeriesInstanceUID,
        ContourImageSequence=[instance_reference(header) for header in series.headers],
    )
    study = item(
        ReferencedSOPClassUID=_STUDY_CLASS,
        ReferencedSOPInstanceUID=source.StudyInstanceUID,
        RTReferencedSeriesSequence=[images],
    )
    frame = item(FrameOfReferenceUID=source.FrameOfReferenceUID, RTReferencedStudySequence=[study])
    dataset.update(item(StructureSetLabel="mastiseg", OperatorsName="", ReferencedFrameOfReferenceSequence=[frame]))
    return dataset


def _copy_of(path: Path, series: Series) -> Dataset:
    with reading(path):
        sets = [file for file in read_files(path) if code(file.header, "Modality") == "RTSTRUCT" and not file.cut_short]
    if len(sets) != 1:
        raise InputError(f"{path} holds {len(sets)} whole structure sets, and one is needed to add to")
    dataset = sets[0].header
    references = items(
        dataset, "ReferencedFrameOfReferenceSequence", "RTReferencedStudySequence", "RTReferencedSeriesSequence"
    )
    drawn_on = {text(each, "SeriesInstanceUID") for each in references}
    other_series = bool(drawn_on) and text(series.headers[0], "SeriesInstanceUID") not in drawn_on
    if other_series or series.frame_of_reference not in frames_of_reference(dataset):
        raise InputError(f"the structure set {path} was not drawn on this series")
    dataset.update({element.tag: element for element in derived_from(dataset) if element.tag in dataset})
    dataset.PredecessorStructureSetSequence = [instance_reference(dataset)]
    for keyword in ("ReviewDate", "ReviewTime", "ReviewerName"):
        dataset.pop(keyword, None)
    return dataset


def _contours(result: Segmentation, series: Series, muscle: Muscle, references: list[Dataset]) -> list[Dataset]:
    contours = []
    for index, box, mask in on_slices(result, series, muscle):
        to_lps = LPS_TO_RAS @ series.planes[index].affine
        min_area = MIN_AREA_MM2 / series.planes[index].spacing_mm[:2].prod()
        for polygon in trace(mask, smooth=True, min_area=min_area):
            points = (polygon + np.array([box[0].start, box[1].start])) @ to_lps[:3, :2].T + to_lps[:3, 3]
            contour = item(
                ContourImageSequence=[references[index]],
                ContourGeometricType="CLOSED_PLANAR",
                NumberOfContourPoints=len(points),
            )
            contour.add(raw_element("ContourData", (b"%.3f\\" * points.size % tuple(points.ravel().tolist()))[:-1]))
            contours.append(contour)
    return contours


def _add_roi(
    dataset: Dataset, muscle: Muscle, style: Style, contours: list[Dataset], result: Segmentation, series: Series
) -> None:
    for keyword in _SEQUENCES:
        dataset.setdefault(keyword, [])
    rois, observations = dataset.StructureSetROISequence, dataset.RTROIObservationsSequence
    number = max((whole(roi, "ROINumber") for roi in rois), default=0) + 1
    rois.append(
        item(
            ROINumber=number,
            ReferencedFrameOfReferenceUID=series.headers[0].FrameOfReferenceUID,
            ROIName=_free_name(dataset, muscle, style),
            ROIDescription=description(muscle, result),
            ROIGenerationAlgorithm=algorithm(result),
        )
    )
    dataset.ROIContourSequence.append(
        item(ROIDisplayColor=list(style.colour or muscle.colour), ContourSequence=contours, ReferencedROINumber=number)
    )
    observations.append(
        item(
            ObservationNumber=max((whole(each, "ObservationNumber") for each in observations), default=0) + 1,
            ReferencedROINumber=number,
            RTROIInterpretedType="ORGAN",
            ROIInterpreter="",
        )
    )


def _free_name(dataset: Dataset, muscle: Muscle, style: Style) -> str:
    """Its usual name, unless the set has that name or that muscle. TG-263 marks a custom qualifier with a caret."""
    structures = structures_of_set(dataset)
    taken = {each.name.strip().casefold() for each in structures}
    usual = [] if muscle in map(muscle_of, structures) else [style.name or muscle.tg263]
    qualified = (f"{muscle.short_name}^{mark}" for mark in chain(["AI"], count(2)))
    return next(name for name in chain(usual, qualified) if name.casefold() not in taken)
