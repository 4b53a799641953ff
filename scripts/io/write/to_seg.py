"""Writing a DICOM Segmentation: one binary frame for each muscle on each source slice that shows it."""

from pathlib import Path

import numpy as np
import skimage
from pydicom.dataset import Dataset
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_dataset
from pydicom.uid import SegmentationStorage, generate_uid
from pydicom.valuerep import DS

from ...core.geometry import LPS_TO_RAS, Box, Grid
from ...core.scan import Series
from ...core.segmentation import Segmentation
from ...core.structures import SIDE_SNOMED, Muscle
from ..read.dicom.frames import usual_steps
from ..read.dicom.members import quiet
from .dicom_objects import (
    algorithm,
    derived_from,
    description,
    image_reference,
    instance_reference,
    item,
    on_slices,
    raw_element,
    save,
    stamp,
)

_ITEM_TAG = b"\xfe\xff\x00\xe0"


def write_seg(path: Path, result: Segmentation, series: Series) -> None:
    with quiet():
        drawn = {muscle: list(on_slices(result, series, muscle)) for muscle in result.labels.boxes}
        drawn = {muscle: slices for muscle, slices in drawn.items() if slices}
        frames = [(number, *each) for number, slices in enumerate(drawn.values(), 1) for each in slices]
        dataset = derived_from(series)
        dataset.ContentDate, dataset.ContentTime = stamp(dataset, SegmentationStorage, "SEG")
        dataset.update(_image_description(series))
        dataset.update(_dimensions())
        dataset.SegmentSequence = [_segment(number, muscle, result) for number, muscle in enumerate(drawn, 1)]
        dataset.NumberOfFrames = len(frames)
        dataset.add(raw_element("PerFrameFunctionalGroupsSequence", _frame_groups(series, frames)))
        dataset.add_new("PixelData", "OB", _packed(series.planes[0], frames))
        save(dataset, path)


def _code(value: str, scheme: str, meaning: str) -> Dataset:
    return item(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning)


def _numbers(values: np.ndarray) -> list[object]:
    return [DS(round(value, 8), auto_format=True) for value in values.tolist()]


def _image_description(series: Series) -> Dataset:
    plane = series.planes[0]
    heights_mm = np.array([each.affine[:3, 3] for each in series.planes]) @ plane.axes[:, 2]
    step = _numbers(np.median(usual_steps(heights_mm), keepdims=True))[0]
    measures = item(PixelSpacing=_numbers(plane.spacing_mm[1::-1]), SliceThickness=step)
    if not series.regridded:
        measures.SpacingBetweenSlices = step
    orientation = item(ImageOrientationPatient=_numbers((LPS_TO_RAS[:3, :3] @ plane.axes[:, :2]).T.ravel()))
    source = item(
        SeriesInstanceUID=series.headers[0].SeriesInstanceUID,
        ReferencedInstanceSequence=[instance_reference(header) for header in series.headers],
    )
    lossy = any(header.get("LossyImageCompression") == "01" for header in series.headers)
    return item(
        ImageType=["DERIVED", "PRIMARY"],
        ContentLabel="MASTISEG",
        ContentDescription="Muscles of mastication",
        ContentCreatorName="",
        SegmentationType="BINARY",
        SegmentsOverlap="NO",
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        Columns=plane.shape[0],
        Rows=plane.shape[1],
        BitsAllocated=1,
        BitsStored=1,
        HighBit=0,
        PixelRepresentation=0,
        LossyImageCompression="01" if lossy else "00",
        ReferencedSeriesSequence=[source],
        SharedFunctionalGroupsSequence=[item(PixelMeasuresSequence=[measures], PlaneOrientationSequence=[orientation])],
    )


def _dimensions() -> Dataset:
    uid = generate_uid(None)
    pointers = {
        "ReferencedSegmentNumber": "SegmentIdentificationSequence",
        "ImagePositionPatient": "PlanePositionSequence",
    }
    return item(
        DimensionOrganizationSequence=[item(DimensionOrganizationUID=uid)],
        DimensionIndexSequence=[
            item(DimensionOrganizationUID=uid, DimensionIndexPointer=index, FunctionalGroupPointer=group)
            for index, group in pointers.items()
        ],
    )


def _segment(number: int, muscle: Muscle, result: Segmentation) -> Dataset:
    kind = _code(muscle.snomed, "SCT", muscle.meaning)
    kind.SegmentedPropertyTypeModifierCodeSequence = [_code(SIDE_SNOMED[muscle.side], "SCT", muscle.side.title())]
    lab = (skimage.color.rgb2lab(np.divide(muscle.colour, 255)) + np.array([0, 128, 128])) * 65535 / [100, 255, 255]
    return item(
        SegmentNumber=number,
        SegmentLabel=muscle.name,
        SegmentDescription=description(muscle, result),
        SegmentAlgorithmType=algorithm(result),
        SegmentAlgorithmName="mastiseg",
        SegmentedPropertyCategoryCodeSequence=[_code("123037004", "SCT", "Anatomical Structure")],
        SegmentedPropertyTypeCodeSequence=[kind],
        RecommendedDisplayCIELabValue=lab.round().astype(int).tolist(),
    )


def _frame_groups(series: Series, frames: list[tuple[int, int, Box, np.ndarray]]) -> bytes:
    """The per-frame groups, encoded. What frames share is encoded once, since a CBCT has thousands of them."""
    used = sorted({index for _, index, _, _ in frames})
    purpose = _code("121322", "DCM", "Source image for image processing operation")
    derivation = _code("113076", "DCM", "Segmentation")
    sources, positions = {}, {}
    for index in used:
        source = image_reference(series, index)
        source.update(item(PurposeOfReferenceCodeSequence=[purpose], SpatialLocationsPreserved="YES"))
        image = item(SourceImageSequence=[source], DerivationCodeSequence=[derivation])
        sources[index] = _encoded(DerivationImageSequence=[image])
        origin = _numbers((LPS_TO_RAS @ series.planes[index].affine)[:3, 3])
        positions[index] = _encoded(PlanePositionSequence=[item(ImagePositionPatient=origin)])
    segments = {
        number: _encoded(SegmentIdentificationSequence=[item(ReferencedSegmentNumber=number)])
        for number in range(1, frames[-1][0] + 1)
    }
    groups = []
    for number, index, _, _ in frames:
        content = _encoded(FrameContentSequence=[item(DimensionIndexValues=[number, used.index(index) + 1])])
        group = sources[index] + content + positions[index] + segments[number]  # In the order of their tags.
        groups.append(_ITEM_TAG + len(group).to_bytes(4, "little") + group)
    return b"".join(groups)


def _encoded(**elements: list[Dataset]) -> bytes:
    stream = DicomBytesIO()
    stream.is_implicit_VR = stream.is_little_endian = True
    write_dataset(stream, item(**elements))
    return stream.getvalue()


def _packed(plane: Grid, frames: list[tuple[int, int, Box, np.ndarray]]) -> bytes:
    """One bit a pixel. Frames follow each other without padding, so only eight of them end on a whole byte."""
    parts = []
    for start in range(0, len(frames), 8):
        batch = frames[start : start + 8]
        pixels = np.zeros((len(batch), plane.shape[1], plane.shape[0]), bool)
        for frame, (_, _, box, mask) in zip(pixels, batch, strict=True):
            frame.T[box] = mask
        parts.append(np.packbits(pixels, bitorder="little").tobytes())
    return b"".join([*parts, bytes(sum(map(len, parts)) % 2)])
