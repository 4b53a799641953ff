"""Reading NIfTI-1 and NIfTI-2 files."""

import math
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import nibabel
import numpy as np
from isal import igzip, isal_zlib
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError

from ...core.errors import InputError
from ...core.geometry import Grid
from ...core.scan import CUT_SHORT, Scan, require_room, require_usable_grid

FRAME_PREFIX = "mastiseg frame "

_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # The header's codes for metres and micrometres.
_BLOCK_BYTES = 1 << 22
_READ_ERRORS: Any = (ImageFileError, HeaderDataError, OSError, EOFError, ValueError, zlib.error, isal_zlib.error)


def read_nifti(path: Path) -> Scan:
    """Read a volume without converting its voxels. Trailing axes of length 1 are dropped."""
    try:
        image: Any = nibabel.load(path)
        shape = tuple(int(size) for size in image.shape)
        grid = Grid(shape[:3] if math.prod(shape[3:]) == 1 else shape, _affine_mm(image.header))
        require_usable_grid(grid)
        stored = image.dataobj
        if stored.dtype.kind not in "iuf":
            raise InputError("its voxels are colours or complex numbers, not intensities")
        voxels = _read_bytes(path, stored.offset, grid.size * stored.dtype.itemsize).view(stored.dtype)
    except _READ_ERRORS as error:
        raise InputError(f"it is not a readable NIfTI file ({error})") from error
    voxels = voxels.reshape(grid.shape, order="F")
    return Scan(voxels, grid, float(stored.slope), float(stored.inter), nifti_header=image.header)


def label_names(header: Any) -> dict[int, str]:
    """The names in a label table among the header's extensions, as TotalSegmentator and mastiseg write it."""
    for extension in header.extensions:
        if b"<LabelTable" in extension.content:
            with suppress(ElementTree.ParseError, KeyError, ValueError):
                table = ElementTree.fromstring(extension.content.strip(b"\0 \n"))
                return {int(label.attrib["Key"]): label.text or "" for label in table.iter("Label")}
    return {}


def noted_frame(header: Any) -> str | None:
    """The frame of reference that mastiseg notes in the mask of a DICOM scan."""
    note = header["descrip"].item().decode("ascii", "replace")
    return note.removeprefix(FRAME_PREFIX) if note.startswith(FRAME_PREFIX) else None


def _affine_mm(header: Any) -> np.ndarray:
    sform, qform = header.get_sform(coded=True)[0], header.get_qform(coded=True)[0]
    if sform is None and qform is None:
        raise InputError("its header sets neither qform nor sform, so left and right cannot be known")
    if sform is not None and qform is not None:
        mirrored = np.linalg.det(sform) * np.linalg.det(qform) < 0
        if mirrored or sform[0, :3] @ qform[0, :3] < 0:
            raise InputError("the qform and sform in its header disagree on left and right")
    scale = _MM_PER_UNIT.get(int(header["xyzt_units"]) & 7, 1.0)
    return np.diag([scale, scale, scale, 1]) @ (qform if sform is None else sform)


def _read_bytes(path: Path, offset: int, count: int) -> np.ndarray:
    packed = path.suffix.lower() == ".gz"
    require_room(offset + count, path.stat().st_size, packed=packed)
    if not packed:
        return np.asarray(np.memmap(path, np.uint8, "r", offset, (count,)))
    data = np.empty(count, np.uint8)
    with igzip.open(path) as stream:
        stream.seek(offset)
        for start in range(0, count, _BLOCK_BYTES):
            block = data[start : start + _BLOCK_BYTES]
            if stream.readinto(block) < block.size:
                raise InputError(CUT_SHORT)
        stream.read(1)  # The checksum is only verified on reaching the end.
    return data
