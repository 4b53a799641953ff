"""Reading NRRD volumes and 3D Slicer's segmentations."""

import io
import math
import re
import sys
from pathlib import Path
from typing import IO, Any

import nrrd
import numpy as np

from ...core.errors import InputError
from ...core.geometry import Grid, affine_from
from ...core.scan import Scan, require_usable_grid
from .packed import Packing, data_file, read_voxels

_SPACE_SIGNS = {
    "right-anterior-superior": (1, 1, 1),
    "left-anterior-superior": (-1, 1, 1),
    "left-posterior-superior": (-1, -1, 1),
    "ras": (1, 1, 1),
    "las": (-1, 1, 1),
    "lps": (-1, -1, 1),
}
_MM_PER_UNIT = {"m": 1000.0, "cm": 10.0, "um": 0.001, "microns": 0.001}
_PACKINGS: dict[str, Packing] = {"raw": "raw", "gzip": "deflate", "gz": "deflate", "bzip2": "bzip2", "bz2": "bzip2"}
_HEADER_ERRORS = (nrrd.NRRDError, LookupError, ValueError, TypeError, OverflowError, StopIteration)


def read_nrrd(path: Path) -> Scan:
    """Read a single volume."""
    layers, grid, header = _read(path)
    if len(layers) > 1:
        raise InputError(f"it holds {len(layers)} volumes; one 3D volume is needed")
    return Scan(layers[0], grid, unknown_sides=_unknown_sides(header))


def read_nrrd_segments(path: Path) -> tuple[np.ndarray, Scan, list[dict[int, str]]]:
    """A label file's layers (layer, x, y, z), the first as a scan, and for each layer Slicer's names by value."""
    layers, grid, header = _read(path)
    names: list[dict[int, str]] = [{} for _ in layers]
    for key, name in header.items():
        if found := re.fullmatch(r"(Segment(\d{1,6}))_Name", key):
            segment, number = found[1], int(found[2])
            # Before version 4.11, Slicer gave each segment a layer of its own and did not say so.
            layer = str(header.get(f"{segment}_Layer", number if len(layers) > 1 else 0))
            value = str(header.get(f"{segment}_LabelValue", 1 if len(layers) > 1 else number + 1))
            if not re.fullmatch(r"\d{1,9} \d{1,9}", f"{layer} {value}"):
                raise InputError(f"the layer or value of its segment {number} is not a whole number")
            names[min(int(layer), len(layers) - 1)][int(value)] = name
    return layers, Scan(layers[0], grid, unknown_sides=_unknown_sides(header)), names


def _read(path: Path) -> tuple[np.ndarray, Grid, dict[str, Any]]:
    try:
        with path.open("rb") as stream:
            header, start = nrrd.read_header(stream), stream.tell()
        sizes = [int(size) for size in header["sizes"]]
        grid, spatial = _grid(header, sizes)
        require_usable_grid(grid, volumes=math.prod(sizes) // max(grid.size, 1))
        detached = header.get("data file", header.get("datafile"))
        with (data_file(path, detached) if detached else path).open("rb") as stream:
            stream.seek(0 if detached else start)
            data = _voxels(header, stream, math.prod(sizes)).reshape(sizes, order="F")
        return np.moveaxis(data, spatial, [-3, -2, -1]).reshape(-1, *grid.shape), grid, header
    except _HEADER_ERRORS as error:
        raise InputError("it is not a readable NRRD file: its header is missing, damaged or incomplete") from error


def _voxels(header: dict[str, Any], stream: IO[bytes], count: int) -> np.ndarray:
    """pynrrd would unpack without a limit, so it is only asked for their type."""
    written_out = header["encoding"].lower() in ("ascii", "text", "txt")
    one = {"type": header["type"], "dimension": 1, "sizes": np.ones(1, int), "encoding": "raw"}
    one |= {"endian": sys.byteorder} if written_out else {key: header[key] for key in {"endian"} & set(header)}
    dtype = nrrd.read_data(one, io.BytesIO(bytes(8))).dtype
    for _ in range(header.get("line skip", header.get("lineskip", 0))):
        if not stream.readline():
            break
    if written_out:
        return np.fromfile(stream, dtype, sep=" ")
    if (packing := _PACKINGS.get(header["encoding"].lower())) is None:
        raise InputError("its encoding is not raw, text, gzip or bzip2; save it again in one of these")
    return read_voxels(stream, packing, count, dtype, skip=header.get("byte skip", header.get("byteskip", 0)))


def _unknown_sides(header: dict[str, Any]) -> str | None:
    known = header.get("space", "").lower() in _SPACE_SIGNS and "space directions" in header
    return None if known else "its header gives no patient space and directions"


def _grid(header: dict[str, Any], sizes: list[int]) -> tuple[Grid, list[int]]:
    """The grid, and which of the file's axes it spans. Without a space, it is LPS, as in ITK."""
    if len(sizes) < 3 or min(sizes) < 1:
        raise InputError("it is a 2D image; a 3D volume is needed")
    signs = _SPACE_SIGNS.get(header.get("space", "").lower(), _SPACE_SIGNS["lps"])
    directions = header.get("space directions", np.diag(header.get("spacings", np.ones(3))))
    spatial = [axis for axis, step in enumerate(directions) if step is not None and np.isfinite(step).all()]
    if len(spatial) != 3:
        raise InputError(f"it has {len(spatial)} axes in space; one 3D volume is needed")
    steps = np.array([directions[axis] for axis in spatial]).T
    to_ras = np.diag([*np.multiply(signs, _MM_PER_UNIT.get(header.get("space units", ["mm"])[0], 1.0)), 1])
    affine = to_ras @ affine_from(steps, header.get("space origin", np.zeros(3)))
    return Grid(tuple(sizes[axis] for axis in spatial), affine), spatial
