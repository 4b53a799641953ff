"""Reading NIfTI-1 and NIfTI-2 files."""

import gzip
import json
import math
import zlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import nibabel
import numpy as np
from isal import igzip, isal_zlib
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError
from nibabel.wrapstruct import WrapStructError

from ...core.errors import InputError
from ...core.geometry import LPS_TO_RAS, Grid
from ...core.label_map import Hidden
from ...core.scan import CUT_SHORT, Scan, is_usable, require_usable_grid

FRAME_PREFIX = "mastiseg frame "
HIDDEN_PREFIX = b"mastiseg hidden "

_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # The header's codes for metres and micrometres.
_BLOCK_BYTES = 1 << 22
_MAX_DEFLATE_RATIO = 1032
_SCANNER_CODE = 1
_HEADER_ERRORS = (ImageFileError, HeaderDataError, WrapStructError, ValueError, OverflowError, LookupError)
_STREAM_ERRORS: Any = (gzip.BadGzipFile, igzip.BadGzipFile, zlib.error, isal_zlib.error)


def read_nifti(path: Path) -> Scan:
    """Read a volume without converting its voxels. Trailing axes of length 1 are dropped."""
    try:
        image: Any = nibabel.load(path)
        header, stored = image.header, image.dataobj
        if not isinstance(header, nibabel.Nifti1Header):
            raise InputError("it holds surfaces (CIFTI), not a volume")
        shape = tuple(int(size) for size in image.shape)
        shape = shape[:3] if math.prod(shape[3:]) == 1 else shape
        grid, in_itk, unknown_sides = _placement(header, shape)
        if stored.dtype.kind not in "iuf":
            raise InputError("its voxels are colours or complex numbers, not intensities")
        offset = stored.offset or header.single_vox_offset + int(header.extensions.get_sizeondisk())
        voxels = _read_bytes(path, offset, grid.size * stored.dtype.itemsize).view(stored.dtype)
    except EOFError as error:
        raise InputError(CUT_SHORT) from error
    except _STREAM_ERRORS as error:
        raise InputError("its compressed data are damaged; copy it again") from error
    except _HEADER_ERRORS as error:
        raise InputError("it is not a readable NIfTI file: its header is missing or damaged") from error
    scan = Scan(
        voxels.reshape(grid.shape, order="F"), grid, float(stored.slope), float(stored.inter), nifti_header=header
    )
    to_header = scan.to_header if in_itk is grid else in_itk.affine @ np.linalg.inv(grid.affine)
    return replace(scan, to_header=to_header, unknown_sides=unknown_sides)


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


def noted_hidden(header: Any) -> Hidden:
    """The overlaps that mastiseg notes in a stored mask of its own."""
    notes = (each.content.rstrip(b"\0") for each in header.extensions if each.content.startswith(HIDDEN_PREFIX))
    return {int(value): each for note in notes for value, each in json.loads(note.removeprefix(HIDDEN_PREFIX)).items()}


def is_sheared(affine: np.ndarray) -> bool:
    """Whether its axes are so far from right angles that a qform cannot stand for it."""
    axes = Grid((1, 1, 1), affine).axes
    return bool(np.abs(axes.T @ axes - np.eye(3)).max() > 0.01)


def _placement(header: Any, shape: tuple[int, ...]) -> tuple[Grid, Grid, str | None]:
    """The grid to measure on, the one on which ITK and 3D Slicer show it, and why its sides are unknown if they are."""
    scale = _MM_PER_UNIT.get(int(header["xyzt_units"]) & 7, 1.0)
    forms = [form for form, _ in (header.get_sform(coded=True), header.get_qform(coded=True)) if form is not None]
    bare = LPS_TO_RAS @ np.diag([*header["pixdim"][1:4], 1])
    grid, *others = (Grid(shape, np.diag([scale, scale, scale, 1]) @ form) for form in forms or [bare])
    require_usable_grid(grid)
    if not forms:
        return grid, grid, "its header sets neither qform nor sform"
    if not others or not is_usable(qform := others[0]) or grid.matches(qform):
        return grid, grid, None
    mirrored = (
        np.linalg.det(grid.affine) * np.linalg.det(qform.affine) < 0 or grid.affine[0, :3] @ qform.affine[0, :3] < 0
    )
    in_itk = grid if header["sform_code"] == _SCANNER_CODE and not is_sheared(grid.affine) else qform
    return grid, in_itk, "the qform and sform in its header disagree on left and right" if mirrored else None


def _read_bytes(path: Path, offset: int, count: int) -> np.ndarray:
    packed = path.suffix.lower() == ".gz"
    if offset + count > path.stat().st_size * (_MAX_DEFLATE_RATIO if packed else 1):
        raise InputError(CUT_SHORT)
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
