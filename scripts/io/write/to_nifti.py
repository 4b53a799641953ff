"""Writing NIfTI, and the colour tables that viewers load beside it."""

import json
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from ...core.files import atomic
from ...core.label_map import Hidden
from ...core.scan import Scan
from ...core.structures import MUSCLES
from ..read.from_nifti import FRAME_PREFIX, HIDDEN_PREFIX, is_sheared
from .voxels import gzipped, write_voxels

_GEOMETRY_FIELDS = (
    *("pixdim", "xyzt_units", "qform_code", "sform_code", "srow_x", "srow_y", "srow_z"),
    *("quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
)
_CARET_EXTENSION = 30


def write_mask(path: Path, mask: np.ndarray, scan: Scan, *, hidden: Hidden | None = None) -> None:
    """A label map on a scan's grid, with the muscles' names in the table that TotalSegmentator also writes.

    ``hidden`` is kept in the header, for ``noted_hidden``.
    """
    header = _header(mask, scan)
    header.set_intent("label")
    if scan.frame_of_reference:
        header["descrip"] = FRAME_PREFIX + scan.frame_of_reference
    labels = "".join(
        f'<Label Key="{muscle.value}" Red="{red:.3f}" Green="{green:.3f}" Blue="{blue:.3f}" Alpha="1">'
        f"<![CDATA[{muscle.name}]]></Label>"
        for muscle in MUSCLES
        for red, green, blue in [np.divide(muscle.colour, 255)]
    )
    table = (
        '<?xml version="1.0" encoding="UTF-8"?><CaretExtension><VolumeInformation Index="0">'
        f"<LabelTable>{labels}</LabelTable><VolumeType><![CDATA[Label]]></VolumeType>"
        "</VolumeInformation></CaretExtension>"
    )
    header.extensions.append(nibabel.nifti1.Nifti1Extension(_CARET_EXTENSION, table.encode()))
    if hidden:
        header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", HIDDEN_PREFIX + json.dumps(hidden).encode()))
    _write(path, header, mask)


def write_scan(path: Path, scan: Scan) -> None:
    header = _header(scan.voxels, scan)
    header.set_slope_inter(scan.slope, scan.intercept)
    _write(path, header, scan.voxels)


def itk_snap_table() -> str:
    rows = [f'{m.value} {" ".join(map(str, m.colour))} 1 1 1 "{m.name}"' for m in MUSCLES]
    return "\n".join(["# ITK-SNAP label descriptions", '0 0 0 0 0 0 0 "Clear Label"', *rows, ""])


def slicer_table() -> str:
    rows = [f"{m.value} {m.name} {' '.join(map(str, m.colour))} 255" for m in MUSCLES]
    return "\n".join(["# 3D Slicer colour table", "0 background 0 0 0 0", *rows, ""])


def _header(array: np.ndarray, scan: Scan) -> Any:
    header: Any = nibabel.Nifti1Header()
    header.set_data_shape(array.shape)
    header.set_data_dtype(array.dtype.newbyteorder("="))
    header.set_slope_inter(1, 0)
    if scan.nifti_header is None:
        header.set_xyzt_units("mm")
        header.set_sform(scan.header_grid.affine, code="scanner")
    else:
        for field in _GEOMETRY_FIELDS:
            header[field] = scan.nifti_header[field]
    # ITK falls back on the qform when the sform is not quite orthogonal. One for a sheared grid would lie elsewhere.
    if header["sform_code"] and not header["qform_code"] and not is_sheared(header.get_sform()):
        header.set_qform(header.get_sform(), code="scanner")
    return header


def _write(path: Path, header: Any, array: np.ndarray) -> None:
    with atomic(path) as partial, partial.open("wb") as file:
        packed = path.suffix == ".gz"
        with gzipped(file) if packed else file as stream:
            header.write_to(stream)
            stream.write(bytes(header.get_data_offset() - stream.tell()))
            write_voxels(stream, array)
