"""Reading the voxels that follow a text header, never more than the header claims."""

import bz2
import io
import os
import zlib
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np

from ...core.errors import InputError
from ...core.scan import CUT_SHORT

Packing = Literal["raw", "deflate", "bzip2"]

_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_BLOCK_BYTES = 1 << 22


def data_file(header: Path, name: str) -> Path:
    """The file of voxels that a detached header names."""
    if not os.path.isfile(path := header.parent / name):  # noqa: PTH113 (pathlib raises on a name that is too long)
        raise InputError("the file of voxels that its header names is missing, or is a list; keep both files together")
    return path


def read_voxels(stream: IO[bytes], packing: Packing, count: int, dtype: np.dtype, *, skip: int = 0) -> np.ndarray:
    """A flat array. ``skip`` bytes come before it once it is unpacked; -1 puts raw voxels at the end of the file."""
    size, here = count * dtype.itemsize, stream.tell()
    if packing == "raw":
        end = stream.seek(0, io.SEEK_END)
        start = end - size if skip < 0 else here + skip
        if not here <= start <= end - size:
            raise InputError(CUT_SHORT)
        stream.seek(start)
        return np.fromfile(stream, dtype, count)
    unpacker: Any = bz2.BZ2Decompressor() if packing == "bzip2" else zlib.decompressobj(_GZIP_OR_ZLIB)
    data, wanted = bytearray(), size + min(max(skip, 0), _BLOCK_BYTES) + (_BLOCK_BYTES if skip < 0 else 0)
    try:
        while not unpacker.eof and len(data) <= wanted and (block := stream.read(_BLOCK_BYTES)):
            data += unpacker.decompress(block, wanted + 1 - len(data))
    except (zlib.error, OSError) as error:
        raise InputError("its compressed voxels are damaged; copy it again") from error
    if len(data) > wanted:
        raise InputError("it holds more voxels than its header claims")
    if not unpacker.eof or len(data) < size + max(skip, 0):
        raise InputError(CUT_SHORT)
    return np.frombuffer(data, dtype, count, len(data) - size)
