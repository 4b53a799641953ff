"""Reading MetaImage (.mha, .mhd) volumes."""

from pathlib import Path
from typing import IO

import numpy as np

from ...core.errors import InputError
from ...core.geometry import LPS_TO_RAS, Grid, affine_from
from ...core.scan import Scan, require_usable_grid
from .packed import data_file, read_voxels

_MAX_LINES, _MAX_LINE_BYTES = 10_000, 1 << 16
_TYPES = {"CHAR": "i1", "SHORT": "i2", "INT": "i4", "LONG": "i4", "LONG_LONG": "i8"}
_TYPES |= {f"U{name}": f"u{dtype[1]}" for name, dtype in _TYPES.items()} | {"FLOAT": "f4", "DOUBLE": "f8"}


def read_metaimage(path: Path) -> Scan:
    """Read a volume. As in ITK, its coordinates are taken to be LPS."""
    with path.open("rb") as stream:
        fields, start = _fields(stream), stream.tell()
    sizes, directions = _numbers(fields, "DimSize"), _numbers(fields, "TransformMatrix", "Orientation", "Rotation")
    kind = _TYPES.get(fields.get("ElementType", "").removeprefix("MET_"))
    if len(sizes) != 3 or kind is None or _numbers(fields, "ElementNumberOfChannels") not in ([], [1]):
        raise InputError("it is not one 3D volume of intensities")
    if not _is_true(fields.get("BinaryData", "True")):
        raise InputError("its voxels are written as text; save it again as binary")
    spacing, origin = (
        _numbers(fields, "ElementSpacing", "ElementSize"),
        _numbers(fields, "Offset", "Position", "Origin"),
    )
    if (len(directions or [0] * 9), len(spacing or sizes), len(origin or sizes)) != (9, 3, 3):
        raise InputError("its header gives no usable voxel size or directions")
    steps = np.reshape(directions or np.eye(3), (3, 3)).T * (spacing or 1)
    grid = Grid(tuple(map(int, sizes)), LPS_TO_RAS @ affine_from(steps, origin or 0))
    require_usable_grid(grid)
    order = ">" if _is_true(fields.get("BinaryDataByteOrderMSB") or fields.get("ElementByteOrderMSB")) else "<"
    local, packed = fields["ElementDataFile"].upper() == "LOCAL", _is_true(fields.get("CompressedData"))
    skip = int([*_numbers(fields, "HeaderSize"), 0][0])
    with (path if local else data_file(path, fields["ElementDataFile"])).open("rb") as stream:
        stream.seek(skip if skip > 0 else start * local)
        voxels = read_voxels(
            stream, "deflate" if packed else "raw", grid.size, np.dtype(order + kind), skip=min(skip, 0)
        )
    unknown = None if directions else "its header gives no TransformMatrix"
    return Scan(voxels.reshape(grid.shape, order="F"), grid, unknown_sides=unknown)


def _fields(stream: IO[bytes]) -> dict[str, str]:
    """The header, whose last line names the voxels' file."""
    fields = {}
    for _ in range(_MAX_LINES):
        name, _, value = stream.readline(_MAX_LINE_BYTES).decode("utf-8", "surrogateescape").partition("=")
        fields[name.strip()] = value.strip()
        if "ElementDataFile" in fields:
            return fields
    raise InputError("it is not a readable MetaImage file: its header is missing or cut short")


def _numbers(fields: dict[str, str], *synonyms: str) -> list[float]:
    name = next((name for name in synonyms if name in fields), synonyms[0])
    try:
        values = [float(word) for word in fields.get(name, "").split()]
    except ValueError:
        values = [np.nan]
    if not (np.abs(values) < 1e15).all():
        raise InputError(f"the {name} in its header is not a list of numbers")
    return values


def _is_true(text: str | None) -> bool:
    return (text or "").startswith(("T", "t", "1"))
