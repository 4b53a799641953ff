"""The DICOM files in a folder, a zip or a single file. A zip is read in place and never unpacked."""

import io
import os
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO

import pydicom
from pydicom.dataset import Dataset
from pydicom.errors import BytesLengthException, InvalidDicomError

from ....core.errors import InputError
from ..names import VOLUME_SUFFIXES, has_suffix, is_visible
from .quiet import quiet  # noqa: F401

MAX_FILES = 50_000
MAX_UNPACKED_BYTES = 16 << 30

READ_ERRORS = (
    *(OSError, EOFError, ValueError, KeyError, IndexError, TypeError, AttributeError, RuntimeError),
    *(struct.error, zlib.error, zipfile.BadZipFile, InvalidDicomError, BytesLengthException),
)
"""What pydicom and its decoders raise on a damaged file."""


@dataclass(frozen=True, eq=False)
class Member:
    name: str
    """Its path inside the folder or zip."""
    size: int
    open: Callable[[], IO[bytes]]

    def read(self, *, pixels: bool) -> Dataset:
        with self.open() as stream:
            dataset = pydicom.dcmread(stream, stop_before_pixels=not pixels, force=True)
        if "TransferSyntaxUID" not in dataset.file_meta:  # Files without a preamble are implicit.
            dataset.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian
        dataset.filename = dataset.buffer = None
        return dataset

    def header(self) -> Dataset | None:
        """Its dataset without the pixels, or None if it is not DICOM or is damaged."""
        try:
            with self.open() as stream:
                start = stream.read(132)
            return self.read(pixels=False) if start[128:] == b"DICM" or start[:2] in (b"\x02\0", b"\x08\0") else None
        except READ_ERRORS:
            return None


def members_of(path: Path) -> Iterator[Member]:
    """Every file that could be DICOM, found lazily."""
    if path.is_dir():
        files = (Path(root, name) for root, _, names in os.walk(path) for name in sorted(names))
        for file in files:
            if is_visible(file.relative_to(path)) and not has_suffix(file, VOLUME_SUFFIXES) and file.is_file():
                yield file_member(file, str(file.relative_to(path)))
    elif has_suffix(path, ".zip"):
        yield from _zip_members(path)
    else:
        yield file_member(path, path.name)


def file_member(file: Path, name: str) -> Member:
    return Member(name, file.stat().st_size, lambda: file.open("rb"))


def read_headers(path: Path) -> list[tuple[Member, Dataset]]:
    """The headers of all DICOM files at a path."""
    members = list(islice(members_of(path), MAX_FILES + 1))
    if len(members) > MAX_FILES:
        raise InputError(f"it holds more than the limit of {MAX_FILES:,} files")
    return [(member, header) for member in members if (header := member.header())]


def _zip_members(path: Path) -> Iterator[Member]:
    try:
        archive = zipfile.ZipFile(path)  # It stays open for as long as a member refers to it.
    except (zipfile.BadZipFile, OSError) as error:
        raise InputError(f"it is not a readable zip file ({error})") from error
    entries = [entry for entry in archive.infolist() if not entry.is_dir()]
    if sum(entry.file_size for entry in entries) > MAX_UNPACKED_BYTES:
        raise InputError(f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GiB")
    if any(entry.flag_bits & 1 for entry in entries):
        raise InputError("it is protected by a password; unpack it first")

    def open_entry(entry: zipfile.ZipInfo) -> IO[bytes]:
        return io.BufferedReader(archive.open(entry))  # type: ignore[type-var, arg-type]

    for entry in entries:
        if is_visible(PurePosixPath(entry.filename)):
            yield Member(entry.filename, entry.file_size, partial(open_entry, entry))
