"""Reading MetaImage (.mha, .mhd) volumes."""

import re
from pathlib import Path

import numpy as np

from ...core.errors import InputError
from ...core.geometry import LPS_TO_RAS, Grid, affine_from
from ...core.scan import Scan, require_room, require_usable_grid

_HEADER_BYTES = 1 << 16


def read_metaimage(path: Path) -> Scan:
    """Read a volume. As in ITK, its coordinates are taken to be LPS."""
    import SimpleITK  # Loading it takes longer than most scans do.

    with path.open("rb") as stream:
        fields = dict(re.findall(r"(?m)^(\w+) *= *(.*?)\r?$", stream.read(_HEADER_BYTES).decode("utf-8", "replace")))
    reader = SimpleITK.ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
        if reader.GetDimension() != 3 or reader.GetNumberOfComponents() != 1:
            raise InputError("it is not one 3D volume of intensities")
        if not fields.keys() & {"TransformMatrix", "Orientation", "Rotation"}:
            raise InputError("its header gives no TransformMatrix, so left and right cannot be known")
        steps = np.reshape(reader.GetDirection(), (3, 3)) * reader.GetSpacing()
        grid = Grid(reader.GetSize(), LPS_TO_RAS @ affine_from(steps, reader.GetOrigin()))
        require_usable_grid(grid)
        data_name = fields.get("ElementDataFile", "LOCAL")
        data_file = path if data_name.upper() == "LOCAL" else path.parent / data_name
        require_room(grid.size, data_file.stat().st_size, packed=fields.get("CompressedData") == "True")
        return Scan(SimpleITK.GetArrayFromImage(reader.Execute()).T, grid)
    except (RuntimeError, OSError) as error:
        raise InputError(f"it is not a readable MetaImage file ({str(error).splitlines()[-1]})") from error
