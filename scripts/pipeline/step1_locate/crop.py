"""The box around the jaws, as the outliner takes it."""

from dataclasses import dataclass

import numpy as np

from ...core.geometry import Grid, affine_from, transform
from ...core.landmarks import Landmarks
from ...core.scan import Scan
from ...networks.inference import RunnableModel
from .intensity import IntensityScale, estimate_intensity_scale
from .jaws import Jaws, find_jaws
from .marking import find_landmarks
from .padding import with_dark_padding
from .pose import CHILD_SIZE, upright_axes

MARGINS_MM = (7.0, 12.0, 12.0)
_BLOCK_VOXELS = 8
_USUAL_REACH_MM = ((72, -10, 55), (60, 25, -5), (50, -5, -48), (15, 5, 0), (65, -55, 40), (58, -10, 93))
"""Where the right muscles usually end, in the head's frame. In a small field the finder may miss a part."""


@dataclass(frozen=True, eq=False)
class Crop:
    image_hu: np.ndarray
    grid: Grid
    jaws: Jaws
    landmarks: Landmarks


def crop_to_jaws(scan: Scan, model: RunnableModel) -> Crop:
    """Find the jaws and landmarks, and resample the jaws' box to the network's spacing and scale, upright."""
    scan = with_dark_padding(scan.canonical())
    jaws = find_jaws(scan, model)
    axes = upright_axes(scan.grid, jaws.to_head)
    size = jaws.size if jaws.size < CHILD_SIZE else 1.0
    # The network's pooling makes its answer depend a little on where its box starts. Boxes therefore start on a
    # lattice that is tied to the voxel in the middle of the jaws, whatever origin the header gives.
    middle = scan.grid.to_index(np.linalg.inv(jaws.to_head)[:3, 3]).round()
    lattice = affine_from(axes * size * model.about.outliner.spacing_mm, scan.grid.to_patient(middle))
    reach = Grid.around(np.vstack([jaws.points_mm, _usual_reach(scan, jaws)]), lattice)
    needed_mm = reach.corners_mm(np.multiply(MARGINS_MM, size))
    blocks = Grid.around(needed_mm, lattice @ np.diag([_BLOCK_VOXELS] * 3 + [1]))
    shape = tuple(_BLOCK_VOXELS * (count - 1) for count in blocks.shape)
    grid = Grid(shape, affine_from(lattice[:3, :3], blocks.affine[:3, 3]))
    near = scan.crop(scan.grid.box_around(grid.corners_mm()))
    scale = estimate_intensity_scale(near) if model.about.calibrate else IntensityScale()
    return Crop(scale.resample(scan, grid), grid, jaws, find_landmarks(scan, jaws.to_head, model))


def _usual_reach(scan: Scan, jaws: Jaws) -> np.ndarray:
    """The usual ends of both sides' muscles or, where they lie outside the scan, the nearest places in it."""
    head_mm = np.vstack([_USUAL_REACH_MM, np.multiply(_USUAL_REACH_MM, [-1, 1, 1])])
    indices = scan.grid.to_index(transform(np.linalg.inv(jaws.to_head), head_mm))
    return scan.grid.to_patient(indices.clip(0, np.array(scan.grid.shape) - 1))
