"""Decoding the frames of a DICOM file, one at a time."""

import math
import re
import struct
from collections.abc import Iterator
from typing import IO

import numpy as np
from pydicom.uid import ExplicitVRBigEndian, RLELossless

from ....core.errors import InputError
from ....core.scan import CUT_SHORT, MAX_VOXELS
from .elements import whole
from .frames import frame_count
from .headers import PIXEL_TAGS, DicomFile
from .members import STREAM_ERRORS

_JPEG = "1.2.840.10008.1.2.4."
_DECODERS = {
    **dict.fromkeys((f"{_JPEG}{n}" for n in (50, 51, 57, 70)), "jpeg_decode"),
    **dict.fromkeys((f"{_JPEG}{n}" for n in (80, 81)), "jpegls_decode"),
    **dict.fromkeys((f"{_JPEG}{n}" for n in (90, 91, 201, 202, 203)), "jpeg2k_decode"),
    RLELossless: "dicomrle_decode",
}
_FRAME_STARTS = (b"\xff\xd8\xff", b"\xff\x4f\xff\x51", b"\0\0\0\x0cjP  ")
_UNDEFINED_LENGTH = 0xFFFFFFFF
_ITEM = b"\xfe\xff\x00\xe0"
_MAX_PIXELS = 1 << 26


def decoded_frames(file: DicomFile) -> Iterator[np.ndarray]:
    """Each frame as (rows, columns), with all the bits that were stored. Raises InputError at the first broken one."""
    shape, count = (whole(file.header, "Rows"), whole(file.header, "Columns")), frame_count(file.header)
    if min(shape) < 1 or math.prod(shape) * count > MAX_VOXELS:
        raise InputError(f"its header gives {count:,} frames of {shape[1]} x {shape[0]} pixels")
    try:
        with file.member.open() as stream:
            stream.seek(file.pixels_at)
            dtype, length = _pixel_element(file, stream)
            frames = (
                _compressed(file, stream, shape, dtype)
                if length is None
                else _plain(file, stream, shape, dtype, length)
            )
            for _ in range(count):
                if (frame := next(frames, None)) is None:
                    raise InputError(CUT_SHORT)
                yield frame
    except STREAM_ERRORS as error:
        raise InputError(getattr(error, "strerror", None) or "its pixel data are damaged") from error


def _pixel_element(file: DicomFile, stream: IO[bytes]) -> tuple[np.dtype, int | None]:
    """The pixels' type, and their length in bytes unless they are compressed. It leaves the stream at their start."""
    order = ">" if file.syntax == ExplicitVRBigEndian else "<"
    if len(start := stream.read(8)) < 8:
        raise InputError(CUT_SHORT)
    group, element, length = struct.unpack(f"{order}HHI", start)
    if (tag := group << 16 | element) not in PIXEL_TAGS:
        raise InputError("its header is damaged before the pixels begin")
    if start[4:] in (b"OB\0\0", b"OW\0\0", b"OF\0\0", b"OD\0\0", b"UN\0\0"):
        (length,) = struct.unpack(f"{order}I", stream.read(4))
    bits, signed = whole(file.header, "BitsAllocated"), whole(file.header, "PixelRepresentation")
    if bits not in (1, 8, 16, 32) and not PIXEL_TAGS[tag]:
        raise InputError(f"its pixels take {bits} bits each; export it again with 16")
    dtype = np.dtype(order + (PIXEL_TAGS[tag] or f"{'i' if signed else 'u'}{max(bits // 8, 1)}"))
    return dtype, None if length == _UNDEFINED_LENGTH else length


def _plain(
    file: DicomFile, stream: IO[bytes], shape: tuple[int, int], dtype: np.dtype, length: int
) -> Iterator[np.ndarray]:
    size, left = math.prod(shape), min(length, file.member.size - stream.tell())
    bitwise = whole(file.header, "BitsAllocated") == 1
    if file.syntax in _DECODERS and length < size * frame_count(file.header) * (1 / 8 if bitwise else dtype.itemsize):
        raise InputError("its compressed pixels are not stored as DICOM requires; export it again uncompressed")
    spare = np.empty(0, np.uint8)  # Frames of single bits do not end with a byte.
    while (wanted := -((spare.size - size) // 8) if bitwise else size * dtype.itemsize) <= left:
        if len(data := stream.read(wanted)) < wanted:
            return
        left -= wanted
        pixels = np.frombuffer(data, dtype)
        if bitwise:
            pixels, spare = np.split(np.append(spare, np.unpackbits(pixels.view(np.uint8), bitorder="little")), [size])
        yield pixels.reshape(shape)


def _compressed(file: DicomFile, stream: IO[bytes], shape: tuple[int, int], dtype: np.dtype) -> Iterator[np.ndarray]:
    import imagecodecs

    if file.syntax not in _DECODERS:
        uid = f" {file.syntax}" if re.fullmatch(r"[0-9.]{1,64}", file.syntax) else ""
        kind = "" if file.syntax.startswith("1.2.840.10008.") else "private "
        raise InputError(f"no decoder reads its {kind}transfer syntax{uid}; export it again uncompressed")
    if math.prod(shape) > _MAX_PIXELS:
        raise InputError(CUT_SHORT)
    decode = getattr(imagecodecs, _DECODERS[file.syntax])
    for data in _encoded_frames(file, stream):
        pixels = (
            np.frombuffer(decode(data, dtype), dtype)[: math.prod(shape)]
            if file.syntax == RLELossless
            else decode(data)
        )
        if pixels.size != math.prod(shape):
            raise InputError("its compressed pixels are not of the size that its header gives")
        yield pixels.reshape(shape).astype(dtype, copy=False)


def _encoded_frames(file: DicomFile, stream: IO[bytes]) -> Iterator[bytes]:
    """A frame may span several fragments. Decoders fill in one that is cut short, so they never get one."""
    fragments, parts = _fragments(file, stream), list[bytes]()
    next(fragments, None)  # The table of offsets, which is often empty or wrong.
    for fragment in fragments:
        if parts and (file.syntax == RLELossless or fragment.startswith(_FRAME_STARTS)):
            yield b"".join(parts)
            parts = []
        parts.append(fragment)
    if parts:
        yield b"".join(parts)


def _fragments(file: DicomFile, stream: IO[bytes]) -> Iterator[bytes]:
    while (start := stream.read(8))[:4] == _ITEM:
        length = int.from_bytes(start[4:], "little")
        if len(fragment := stream.read(min(length, file.member.size))) < length:
            raise InputError(CUT_SHORT)
        yield fragment
