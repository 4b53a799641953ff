"""Writing a rigid registration as an ITK transform file, which 3D Slicer, SimpleITK and ANTs read."""

from pathlib import Path

import numpy as np

from ...core.geometry import LPS_TO_RAS
from .to_text import write_text


def write_transform(path: Path, fixed_to_moving: np.ndarray) -> None:
    """As ITK has it: in LPS, and from the fixed scan's points to the moving scan's, which resamples the moving one."""
    matrix = LPS_TO_RAS @ fixed_to_moving @ LPS_TO_RAS
    parameters = " ".join(f"{value:.9g}" for value in (*matrix[:3, :3].ravel(), *matrix[:3, 3]))
    lines = ["#Insight Transform File V1.0", "#Transform 0", "Transform: AffineTransform_double_3_3"]
    write_text(path, "\n".join([*lines, f"Parameters: {parameters}", "FixedParameters: 0 0 0", ""]))
