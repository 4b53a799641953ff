"""Small DICOM objects in many forms, written with pydicom and imagecodecs, not with the code under test."""

import copy
import zlib

import imagecodecs
import numpy as np
import pydicom
from pydicom import uid
from pydicom.dataelem import DataElement
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_dataset

from helpers import dataset, numbers, pixel_module, series_module

PLAIN = (
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
    uid.DeflatedExplicitVRLittleEndian,
)
ENCODERS = {
    uid.JPEGLosslessSV1: lambda frame: imagecodecs.jpeg8_encode(frame, lossless=True, bitspersample=16),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEG2000Lossless: lambda frame: imagecodecs.jpeg2k_encode(frame, codecformat="j2k", reversible=True),
}


def encoded(ds, syntax=uid.ExplicitVRLittleEndian, *, preamble=True, fragments=1):
    """The bytes of a file. Its 16-bit pixels are swapped or compressed as the syntax needs."""
    ds, syntax = copy.deepcopy(ds), uid.UID(syntax)
    if syntax == uid.ExplicitVRBigEndian:
        ds["PixelData"] = DataElement("PixelData", "OW", np.frombuffer(ds.PixelData, "u2").byteswap().tobytes())
    elif syntax in ENCODERS:
        frames = [
            bytes(ENCODERS[syntax](each)) for each in np.frombuffer(ds.PixelData, "u2").reshape(-1, ds.Rows, ds.Columns)
        ]
        items = pydicom.encaps.encapsulate(frames, fragments, has_bot=False)
        ds["PixelData"] = DataElement("PixelData", "OB", items, is_undefined_length=True)
    body = _written(ds, syntax == uid.ImplicitVRLittleEndian, syntax != uid.ExplicitVRBigEndian)
    if syntax == uid.DeflatedExplicitVRLittleEndian:
        body = zlib.compress(body, wbits=-15)
    meta = _written(dataset(TransferSyntaxUID=syntax), False, True)
    if preamble:
        return bytes(128) + b"DICM" + meta + body
    return body if syntax in PLAIN[:2] else meta + body


def _written(ds, implicit, little):
    stream = DicomBytesIO()
    stream.is_implicit_VR, stream.is_little_endian = implicit, little
    write_dataset(stream, ds)
    return stream.getvalue()


def square(low, high, z, kind="CLOSED_PLANAR"):
    points = [(low, low, z), (high, low, z), (high, high, z), (low, high, z)]
    return dataset(ContourGeometricType=kind, NumberOfContourPoints=4, ContourData=numbers(points))


def structure_set(rois, frame="1.2.3", **changes):
    """From each structure's name and contours."""
    return dataset(
        **series_module(Modality="RTSTRUCT", FrameOfReferenceUID=frame, **changes),
        SOPClassUID=uid.RTStructureSetStorage,
        SOPInstanceUID=uid.generate_uid(),
        ReferencedFrameOfReferenceSequence=[dataset(FrameOfReferenceUID=frame)],
        StructureSetROISequence=[dataset(ROINumber=n, ROIName=name) for n, name in enumerate(rois, 1)],
        ROIContourSequence=[
            dataset(ReferencedROINumber=n, ContourSequence=each) for n, each in enumerate(rois.values(), 1)
        ],
    )


def segmentation(segments, frame="1.2.3", **measures):
    """A binary SEG with pixels of 1 mm from the origin, from each segment's label and its {z: mask}."""
    frames = [(n, z, mask) for n, planes in enumerate(segments.values(), 1) for z, mask in planes.items()]
    shared = dataset(
        PixelMeasuresSequence=[dataset(PixelSpacing=[1, 1], **measures)],
        PlaneOrientationSequence=[dataset(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
    )
    bits = {"BitsAllocated": 1, "BitsStored": 1, "HighBit": 0}
    bits["PixelData"] = np.packbits([mask.T for *_, mask in frames], bitorder="little").tobytes()
    return dataset(
        **series_module(Modality="SEG", FrameOfReferenceUID=frame, SliceThickness=None),
        **pixel_module(frames[0][2][..., None]) | bits,
        SOPClassUID=uid.SegmentationStorage,
        SOPInstanceUID=uid.generate_uid(),
        SegmentationType="BINARY",
        NumberOfFrames=len(frames),
        SegmentSequence=[dataset(SegmentNumber=n, SegmentLabel=name) for n, name in enumerate(segments, 1)],
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=[
            dataset(
                PlanePositionSequence=[dataset(ImagePositionPatient=[0, 0, z])],
                SegmentIdentificationSequence=[dataset(ReferencedSegmentNumber=n)],
            )
            for n, z, _ in frames
        ],
    )
