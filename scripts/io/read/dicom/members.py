"""The files in a folder or a zip. A zip is read in place and never unpacked.

Their names may be a patient's, so only their suffixes are kept.
"""

import io
import lzma
import os
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from ....core.errors import InputError
from ..names import VOLUME_SUFFIXES, has_suffix, is_visible

MAX_UNPACKED_BYTES = 16 << 30
MAX_IN_MEMORY_BYTES = 1 << 30
"""The limit for what must be unpacked whole before it can be read."""

STREAM_ERRORS = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    struct.error,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
)
"""What reading a damaged file, or one in a damaged zip, raises."""

_ZIP_METHODS = {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA}
_DEFLATE64 = 9
_MAX_BESIDE_AN_INNER_ZIP = 3


@dataclass(frozen=True, eq=False)
class Member:
    suffix: str
    size: int
    open: Callable[[], IO[bytes]]


def members_of(path: Path) -> Iterator[Member]:
    """Every file at a path, found lazily. A DICOMDIR stands for its folder."""
    folder = path.parent if path.name.upper() == "DICOMDIR" and path.is_file() else path
    if folder.is_dir():
        files = (Path(root, name) for root, _, names in os.walk(folder) for name in sorted(names))
        for file in files:
            if is_visible(file.relative_to(folder)) and not has_suffix(file, VOLUME_SUFFIXES) and file.is_file():
                yield _file_member(file)
    elif has_suffix(path, ".zip") and path.is_file():
        yield from _zip_members(path)
    elif path.is_file():
        yield _file_member(path)


def _file_member(file: Path) -> Member:
    return Member(file.suffix.lower(), file.stat().st_size, lambda: file.open("rb"))


def _zip_members(path: Path) -> list[Member]:
    """The files in a zip or, if it only wraps other zips, in those."""
    try:
        members = _entries(zipfile.ZipFile(path))  # It stays open for as long as a member refers to it.
        inner = [member for member in members if member.suffix == ".zip"]
        if len(members) - len(inner) <= _MAX_BESIDE_AN_INNER_ZIP:
            if sum(member.size for member in inner) > MAX_IN_MEMORY_BYTES:
                raise InputError("it holds another zip, which is too large to be read in place; unpack it first")
            members = [member for member in members if member.suffix != ".zip"]
            for member in inner:
                with member.open() as stream:
                    members += _entries(zipfile.ZipFile(io.BytesIO(stream.read())))
    except PermissionError as error:
        raise InputError(f"it cannot be opened ({error.strerror})") from error
    except STREAM_ERRORS as error:
        raise InputError("it is not a readable zip file: it is damaged or cut short; copy it again") from error
    if sum(member.size for member in members) > MAX_UNPACKED_BYTES:
        raise InputError(f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GiB")
    return members


def _entries(archive: zipfile.ZipFile) -> list[Member]:
    named = ((entry, PurePosixPath(entry.filename)) for entry in archive.infolist() if not entry.filename.endswith("/"))
    entries = {entry: name.suffix.lower() for entry, name in named if is_visible(name)}
    if any(entry.flag_bits & 1 for entry in entries):
        raise InputError("it is protected by a password; unpack it first")
    if unknown := {entry.compress_type for entry in entries} - _ZIP_METHODS:
        method = "Deflate64" if _DEFLATE64 in unknown else f"method {min(unknown)}"
        raise InputError(f"it is a zip compressed with {method}, which cannot be read in place; unpack it first")

    def open_entry(entry: zipfile.ZipInfo) -> IO[bytes]:
        return io.BufferedReader(archive.open(entry))  # type: ignore[type-var, arg-type]

    return [Member(suffix, entry.file_size, partial(open_entry, entry)) for entry, suffix in entries.items()]
