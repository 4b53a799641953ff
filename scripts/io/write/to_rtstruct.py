"""Writing an RT Structure Set."""

from pathlib import Path

import numpy as np
from pydicom.dataset import Dataset
from pydicom.uid import RTStructureSetStorage

from ...core.contours import trace
from ...core.errors import InputError
from ...core.geometry import LPS_TO_RAS
from ...core.scan import Series, frame_digest
from ...core.segmentation import Segmentation
from ...core.structures import Muscle
from ..read.dicom.members import quiet, read_headers
from ..read.dicom.structure_sets import frames_of_reference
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

_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"
_SEQUENCES = ("StructureSetROISequence", "ROIContourSequence", "RTROIObservationsSequence")


def write_rtstruct(path: Path, result: Segmentation, series: Series, *, add_to: Path | None = None) -> None:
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
                _add_roi(dataset, muscle, contours, result, series)
        save(dataset, path)


def _new_set(series: Series) -> Dataset:
    source, dataset = series.headers[0], derived_from(series)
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
    sets = [header for _, header in read_headers(path) if header.get("Modality") == "RTSTRUCT"]
    if len(sets) != 1:
        raise InputError(f"{path} holds {len(sets)} structure sets, and one is needed to add to")
    dataset = sets[0]
    source = series.headers[0]
    drawn_on = {
        images.get("SeriesInstanceUID")
        for frame in dataset.get("ReferencedFrameOfReferenceSequence", ())
        for study in frame.get("RTReferencedStudySequence", ())
        for images in study.get("RTReferencedSeriesSequence", ())
    }
    other_series = bool(drawn_on) and source.SeriesInstanceUID not in drawn_on
    if other_series or frame_digest(source.FrameOfReferenceUID) not in frames_of_reference(dataset):
        raise InputError(f"the structure set {path} was not drawn on this series")
    dataset.PredecessorStructureSetSequence = [instance_reference(dataset)]
    for keyword in ("ReviewDate", "ReviewTime", "ReviewerName"):
        dataset.pop(keyword, None)
    return dataset


def _contours(result: Segmentation, series: Series, muscle: Muscle, references: list[Dataset]) -> list[Dataset]:
    contours = []
    for index, box, mask in on_slices(result, series, muscle):
        to_lps = LPS_TO_RAS @ series.planes[index].affine
        for polygon in trace(mask):
            points = (polygon + np.array([box[0].start, box[1].start])) @ to_lps[:3, :2].T + to_lps[:3, 3]
            contour = item(
                ContourImageSequence=[references[index]],
                ContourGeometricType="CLOSED_PLANAR",
                NumberOfContourPoints=len(points),
            )
            contour.add(raw_element("ContourData", (b"%.3f\\" * points.size % tuple(points.ravel().tolist()))[:-1]))
            contours.append(contour)
    return contours


def _add_roi(dataset: Dataset, muscle: Muscle, contours: list[Dataset], result: Segmentation, series: Series) -> None:
    for keyword in _SEQUENCES:
        dataset.setdefault(keyword, [])
    rois, observations = dataset.StructureSetROISequence, dataset.RTROIObservationsSequence
    number = max((int(roi.ROINumber) for roi in rois), default=0) + 1
    names = {str(roi.get("ROIName") or "") for roi in rois}
    name = muscle.tg263
    while name in names:
        name += "^auto"  # TG-263 marks custom qualifiers with a caret.
    rois.append(
        item(
            ROINumber=number,
            ReferencedFrameOfReferenceUID=series.headers[0].FrameOfReferenceUID,
            ROIName=name,
            ROIDescription=description(muscle, result),
            ROIGenerationAlgorithm=algorithm(result),
        )
    )
    dataset.ROIContourSequence.append(
        item(ROIDisplayColor=list(muscle.colour), ContourSequence=contours, ReferencedROINumber=number)
    )
    observations.append(
        item(
            ObservationNumber=max((int(each.ObservationNumber) for each in observations), default=0) + 1,
            ReferencedROINumber=number,
            RTROIInterpretedType="ORGAN",
            ROIInterpreter="",
        )
    )
