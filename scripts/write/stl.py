"""Writing a muscle as an STL mesh."""

from pathlib import Path

import numpy as np

from ..files import atomic
from ..geometry import LPS_TO_RAS, transform
from ..measure.shape import Shape
from ..measure.surface import surface_of

_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def write_stl(path: Path, shape: Shape) -> None:
    """Binary STL in DICOM's patient coordinates (LPS, mm), which 3D Slicer reads from the header."""
    surface = surface_of(shape)
    corners = transform(LPS_TO_RAS, surface.vertices_mm)[surface.faces]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    facets = np.zeros(len(corners), _FACET)
    facets["corners"], facets["normal"] = corners, normals / np.linalg.norm(normals, axis=1, keepdims=True)
    title = f"mastiseg {shape.muscle.name} SPACE=LPS".encode().ljust(80)
    with atomic(path) as partial:
        partial.write_bytes(title + len(facets).to_bytes(4, "little") + facets.tobytes())
