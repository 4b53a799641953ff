"""What RTSTRUCT and SEG share: the patient and study of their source, and the mask on its true slices."""

import io
from collections.abc import Iterator
from copy import deepcopy
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.filewriter import dcmwrite
from pydicom.uid import UID, ImplicitVRLittleEndian, generate_uid
from pydicom.valuerep import CUSTOMIZABLE_CHARSET_VR

from ...core.files import atomic
from ...core.geometry import Box, bounding_box, within
from ...core.resample import resample
from ...core.scan import Series
from ...core.segmentation import Segmentation
from ...core.structures import Muscle
from ...version import __version__
from ..read.dicom.elements import text
from ..read.dicom.frames import frame_count

_ALWAYS_COPIED = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyInstanceUID", "StudyDate", "StudyTime"),
    *("StudyID", "AccessionNumber", "ReferringPhysicianName", "FrameOfReferenceUID", "PositionReferenceIndicator"),
)
_COPIED_IF_PRESENT = (
    *("IssuerOfPatientID", "StudyDescription", "PatientIdentityRemoved", "DeidentificationMethod"),
    *("DeidentificationMethodCodeSequence", "SpecificCharacterSet"),
)


def item(**elements: Any) -> Dataset:
    """A dataset with these elements, by keyword."""
    dataset = Dataset()
    for keyword, value in elements.items():
        setattr(dataset, keyword, value)
    return dataset


def raw_element(keyword: str, value: bytes) -> DataElement:
    """An element whose value is already encoded. Implicit VR stores no type, so it is written as it stands."""
    return DataElement(keyword, "OB", value + b" " * (len(value) % 2))


def derived_from(source: Dataset) -> Dataset:
    """A dataset that belongs to the patient, study and frame of reference of an image.

    Text keeps its bytes and its character set, declared or not, since planning systems match patients by those.
    """
    dataset = item(**dict.fromkeys(_ALWAYS_COPIED, ""))
    for keyword in (each for each in (*_ALWAYS_COPIED, *_COPIED_IF_PRESENT) if each in source):
        stored = source.get_item(keyword)
        if isinstance(stored, RawDataElement) and dictionary_VR(keyword) in CUSTOMIZABLE_CHARSET_VR:
            dataset[keyword] = raw_element(keyword, stored.value or b"")
        else:
            dataset[keyword] = deepcopy(source[keyword])
    return dataset


def stamp(dataset: Dataset, sop_class: UID, modality: str) -> tuple[str, str]:
    """Make a dataset a new instance in a new series of ours. Returns the date and time."""
    now = datetime.now()
    date, time = now.strftime("%Y%m%d"), now.strftime("%H%M%S")
    dataset.update(
        item(
            SOPClassUID=sop_class,
            SOPInstanceUID=generate_uid(None),
            InstanceCreationDate=date,
            InstanceCreationTime=time,
            InstanceNumber=1,
            Modality=modality,
            SeriesInstanceUID=generate_uid(None),
            SeriesNumber=9001 if modality == "RTSTRUCT" else 9002,
            SeriesDate=date,
            SeriesTime=time,
            SeriesDescription="Muscles of mastication (mastiseg, research use)",
            Manufacturer="mastiseg",
            ManufacturerModelName="mastiseg",
            DeviceSerialNumber="1",
            SoftwareVersions=__version__,
        )
    )
    return date, time


def description(muscle: Muscle, result: Segmentation) -> str:
    return f"{muscle.title}, {result.checks.verdicts[muscle].kind}"


def left_out(result: Segmentation) -> str:
    """What a DICOM object says of the muscles that it does not hold."""
    verdicts = [f"{m.title} {v.kind}" for m, v in result.checks.verdicts.items() if m not in result.trusted.boxes]
    return f"Left out: {'; '.join(verdicts)}" if verdicts else ""


def algorithm(result: Segmentation) -> str:
    return "AUTOMATIC" if result.automatic else "SEMIAUTOMATIC"


def image_reference(series: Series, index: int) -> Dataset:
    """A reference to one slice of a series."""
    file, frame = series.frames[index]
    reference = instance_reference(series.headers[file])
    if frame_count(series.headers[file]) > 1:
        reference.ReferencedFrameNumber = frame + 1
    return reference


def instance_reference(header: Dataset) -> Dataset:
    return item(
        ReferencedSOPClassUID=text(header, "SOPClassUID"), ReferencedSOPInstanceUID=text(header, "SOPInstanceUID")
    )


def on_slices(result: Segmentation, series: Series, muscle: Muscle) -> Iterator[tuple[int, Box, np.ndarray]]:
    """For each source slice that shows a muscle: its index, a box of (columns, rows), and the mask in that box."""
    inside, grid = result.labels.part(muscle, margin_voxels=1)
    grid = grid.moved(result.scan.to_header)
    corners_mm = grid.corners_mm()
    levels = grid.to_index([plane.affine[:3, 3] for plane in series.planes])[:, 2]
    for index in np.flatnonzero((levels > -0.5) & (levels < grid.shape[2] - 0.5)).tolist():
        plane = series.planes[index]
        box = plane.box_around(corners_mm)[:2] if series.regridded else result.labels.box(muscle, 1)[:2]
        if series.regridded:
            mask = resample(inside, grid, plane.crop((*box, slice(None))), average=False)[..., 0] > 0.5
        else:
            mask = inside[:, :, round(levels[index])]
        if mask.any():
            tight = bounding_box(mask[..., None])[:2]
            yield index, within(box, tight), mask[tight]


def save(dataset: Dataset, path: Path) -> None:
    """Write a file in Implicit VR Little Endian, which every system reads and which has room for long contours."""
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.MediaStorageSOPClassUID = dataset.SOPClassUID
    dataset.file_meta.MediaStorageSOPInstanceUID = dataset.SOPInstanceUID
    dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    encoded = io.BytesIO()  # pydicom would rewrite the error of a full disk.
    if pydicom.__version__.startswith("2."):
        dataset.is_implicit_VR = dataset.is_little_endian = True
        dcmwrite(encoded, dataset, write_like_original=False)
    else:
        dcmwrite(encoded, dataset, enforce_file_format=True)
    with atomic(path) as partial:
        partial.write_bytes(encoded.getbuffer())
