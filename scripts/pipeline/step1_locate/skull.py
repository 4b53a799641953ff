"""The skull as the landmarker takes it."""

import numpy as np

from ...core.geometry import Grid, transform
from ...core.landmark_table import TYPICAL_MM
from ...core.scan import Scan
from .intensity import estimate_intensity_scale
from .pose import head_size

_MARGIN_MM = 30.0
_SPACING_MM = 1.15


def skull_volume(scan: Scan, to_head: np.ndarray) -> tuple[np.ndarray, Grid]:
    """The part of a canonical scan around the landmarks, in HU, along its own axes and on voxels of about 1 mm."""
    size = head_size(to_head)
    typical_mm = transform(np.linalg.inv(to_head), list(TYPICAL_MM.values()))
    reach_mm = Grid.around(typical_mm, scan.grid.affine).corners_mm(_MARGIN_MM * size)
    near = scan.crop(scan.grid.box_around(reach_mm)).thinned(0.7 * _SPACING_MM * size)
    own_mm, wanted_mm = near.grid.spacing_mm, _SPACING_MM * size
    grid = near.grid.with_spacing(np.where(own_mm > 0.75 * wanted_mm, own_mm, wanted_mm))
    return estimate_intensity_scale(near).resample(near, grid), grid
