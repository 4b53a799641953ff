"""Writing a muscle as an STL mesh."""

from pathlib import Path

import numpy as np

from ...core.files import atomic
from ...core.geometry import LPS_TO_RAS, transform

_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def write_stl(path: Path, name: str, vertices_mm: np.ndarray, faces: np.ndarray) -> None:
    """Binary STL in DICOM's patient coordinates (LPS, mm), which 3D Slicer reads from the header."""
    corners = transform(LPS_TO_RAS, vertices_mm)[faces]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    facets = np.zeros(len(corners), _FACET)
    facets["corners"], facets["normal"] = corners, normals / np.linalg.norm(normals, axis=1, keepdims=True)
    title = f"mastiseg {name} SPACE=LPS".encode().ljust(80)
    with atomic(path) as partial:
        partial.write_bytes(title + len(facets).to_bytes(4, "little") + facets.tobytes())
