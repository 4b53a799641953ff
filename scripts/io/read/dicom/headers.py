"""Reading a DICOM file up to its pixels, in bounded time and memory."""

import io
import zlib
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import IO, Any

from pydicom.dataset import Dataset
from pydicom.filereader import read_dataset
from pydicom.uid import (
    DeflatedExplicitVRLittleEndian,
    ExplicitVRBigEndian,
    ExplicitVRLittleEndian,
    ImplicitVRLittleEndian,
)

from ....core.errors import InputError
from .elements import PARSE_ERRORS, code
from .members import MAX_IN_MEMORY_BYTES, STREAM_ERRORS, Member, members_of

MAX_FILES = 50_000
MAX_HEADER_BYTES = 256 << 20
PIXEL_TAGS = {0x7FE00008: "f4", 0x7FE00009: "f8", 0x7FE00010: None}
"""The elements that hold pixels, with the type of those that have only one."""

_MAX_READS = 5_000_000
_PREAMBLE_BYTES = 132
_EMPTY_ELEMENT = bytes(8)
_MAX_EMPTY_ELEMENTS = 8


@dataclass(frozen=True, eq=False)
class DicomFile:
    member: Member
    header: Dataset
    syntax: str
    """The UID of its transfer syntax."""
    pixels_at: int
    """Where in ``member`` the header ends."""
    cut_short: bool
    """Whether it ends in the middle of an element before that."""


class _Guarded:
    """A stream that ends where a header cannot go on. pydicom would parse gigabytes of zeros as empty elements."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.seek, self.tell, self._read = stream.seek, stream.tell, stream.read
        self._reads = self._bytes = self._empty = 0
        self.cut_short = False

    def read(self, size: int) -> bytes:
        self._reads, self._bytes = self._reads + 1, self._bytes + size
        if self._reads > _MAX_READS or self._bytes > MAX_HEADER_BYTES or self._empty > _MAX_EMPTY_ELEMENTS:
            self.cut_short |= self._empty <= _MAX_EMPTY_ELEMENTS  # Some files are padded with zeros.
            return b""
        data = self._read(size)
        self.cut_short |= len(data) < size and size > len(_EMPTY_ELEMENT)
        self._empty = self._empty + 1 if data == _EMPTY_ELEMENT else 0
        return data


def listed(path: Path) -> list[Member]:
    """All the files at a path, if they are not too many."""
    members = list(islice(members_of(path), MAX_FILES + 1))
    if len(members) > MAX_FILES:
        raise InputError(f"it holds more than the limit of {MAX_FILES:,} files")
    return members


def read_files(path: Path) -> list[DicomFile]:
    """All the DICOM files at a path, without their pixels."""
    return [file for member in listed(path) if (file := read_header(member))]


def read_header(member: Member) -> DicomFile | None:
    """None if it is not DICOM, or is too damaged to say what it is."""
    with suppress(*STREAM_ERRORS, *PARSE_ERRORS), member.open() as stream:
        if (start := dicom_start(stream.read(_PREAMBLE_BYTES))) is None:
            return None
        stream.seek(start)
        meta = _parse(_Guarded(stream), ExplicitVRLittleEndian, lambda tag, *_: tag.group > 2)
        syntax = code(meta, "TransferSyntaxUID") or ImplicitVRLittleEndian
        body: IO[bytes] = stream
        if syntax == DeflatedExplicitVRLittleEndian:
            member = _inflating(member, stream.tell())
            body = member.open()
        header = _parse(guarded := _Guarded(body), syntax, lambda tag, *_: tag in PIXEL_TAGS)
        if any(tag.group for tag in header.keys()):  # noqa: SIM118 (iterating would convert every element)
            return DicomFile(member, header, syntax, body.tell(), guarded.cut_short)
    return None


def dicom_start(opening: bytes) -> int | None:
    """Where the elements begin in a file that opens with these bytes; None if it is not DICOM."""
    if opening[_PREAMBLE_BYTES - 4 : _PREAMBLE_BYTES] == b"DICM":
        return _PREAMBLE_BYTES
    return 0 if opening[:2] in (b"\x02\0", b"\x08\0") else None


def _parse(stream: Any, syntax: str, stop: Any) -> Dataset:
    """pydicom finds out by itself whether the types are implicit, whatever it is told."""
    return read_dataset(stream, syntax == ImplicitVRLittleEndian, syntax != ExplicitVRBigEndian, stop_when=stop)


def _inflating(member: Member, start: int) -> Member:
    """The part of a deflated file that follows its meta information."""

    def inflate() -> IO[bytes]:
        with member.open() as stream:
            stream.seek(start)
            packed = stream.read(min(member.size, MAX_IN_MEMORY_BYTES))
        return io.BytesIO(zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed, MAX_IN_MEMORY_BYTES))

    return replace(member, size=inflate().seek(0, io.SEEK_END), open=inflate)
