"""Reading NRRD volumes and 3D Slicer's segmentations."""

import math
import re
import zlib
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from ...core.errors import InputError
from ...core.geometry import Grid, affine_from
from ...core.scan import Scan, require_room, require_usable_grid

_SPACE_SIGNS = {
    "right-anterior-superior": (1, 1, 1),
    "left-anterior-superior": (-1, 1, 1),
    "left-posterior-superior": (-1, -1, 1),
    "ras": (1, 1, 1),
    "las": (-1, 1, 1),
    "lps": (-1, -1, 1),
}
_MM_PER_UNIT = {"m": 1000.0, "cm": 10.0, "um": 0.001, "microns": 0.001}


def read_nrrd(path: Path) -> Scan:
    """Read a single volume."""
    layers, grid, _ = _read(path)
    if len(layers) > 1:
        raise InputError(f"it holds {len(layers)} volumes; one 3D volume is needed")
    return Scan(layers[0], grid)


def read_nrrd_segments(path: Path) -> tuple[np.ndarray, Grid, list[dict[int, str]]]:
    """A label file's layers (layer, x, y, z), its grid, and for each layer Slicer's names by value."""
    layers, grid, header = _read(path)
    names: list[dict[int, str]] = [{} for _ in layers]
    for key, name in header.items():
        if found := re.fullmatch(r"(Segment(\d+))_Name", key):
            segment, number = found[1], int(found[2])
            # Before version 4.11, Slicer gave each segment a layer of its own and did not say so.
            layer = int(header.get(f"{segment}_Layer", number if len(layers) > 1 else 0))
            value = int(header.get(f"{segment}_LabelValue", 1 if len(layers) > 1 else number + 1))
            names[min(layer, len(layers) - 1)][value] = name
    return layers, grid, names


def _read(path: Path) -> tuple[np.ndarray, Grid, dict[str, Any]]:
    try:
        with path.open("rb") as stream:
            header = nrrd.read_header(stream)
            grid, spatial = _grid(header)
            count = math.prod(int(size) for size in header["sizes"])
            require_usable_grid(grid, volumes=count // max(grid.size, 1))
            detached = header.get("data file", header.get("datafile"))
            file_bytes = (path.parent / detached if detached else path).stat().st_size
            require_room(count, file_bytes, packed=header["encoding"] != "raw")
            data = nrrd.read_data(header, stream, str(path))
    except (nrrd.NRRDError, OSError, EOFError, KeyError, ValueError, StopIteration, zlib.error) as error:
        raise InputError(f"it is not a readable NRRD file ({error})") from error
    return np.moveaxis(data, spatial, [-3, -2, -1]).reshape(-1, *grid.shape), grid, header


def _grid(header: dict[str, Any]) -> tuple[Grid, list[int]]:
    """The grid, and which of the file's axes it spans."""
    signs = _SPACE_SIGNS.get(header.get("space", "").lower())
    if len(header["sizes"]) < 3:
        raise InputError("it is a 2D image; a 3D volume is needed")
    if signs is None or "space directions" not in header:
        raise InputError("its header gives no patient space and directions, so left and right cannot be known")
    directions = header["space directions"]
    spatial = [axis for axis, step in enumerate(directions) if step is not None and np.isfinite(step).all()]
    steps = np.array([directions[axis] for axis in spatial]).T
    to_ras = np.diag([*np.multiply(signs, _MM_PER_UNIT.get(header.get("space units", ["mm"])[0], 1.0)), 1])
    affine = to_ras @ affine_from(steps, header.get("space origin", np.zeros(3)))
    return Grid(tuple(int(header["sizes"][axis]) for axis in spatial), affine), spatial
