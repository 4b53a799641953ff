"""Writing a muscle as an STL mesh."""

from pathlib import Path

import numpy as np

from ...core.files import atomic
from ...core.geometry import LPS_TO_RAS, transform

_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def write_stl(
    path: Path, name: str, vertices_mm: np.ndarray, faces: np.ndarray, to_header: np.ndarray | None = None
) -> None:
    """Binary STL in DICOM's patient coordinates (LPS, mm), which 3D Slicer reads from the header.

    ``to_header`` is that of the scan, so that the mesh lies over the scan's own file.
    """
    to_file = LPS_TO_RAS if to_header is None else LPS_TO_RAS @ to_header
    corners = transform(to_file, vertices_mm)[faces if np.linalg.det(to_file) > 0 else faces[:, ::-1]]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    facets = np.zeros(len(corners), _FACET)
    facets["corners"], facets["normal"] = corners, normals / np.linalg.norm(normals, axis=1, keepdims=True)
    title = f"mastiseg {name} SPACE=LPS".encode().ljust(80)
    with atomic(path) as partial:
        partial.write_bytes(title + len(facets).to_bytes(4, "little") + facets.tobytes())
