"""Where a head lies and how it is rotated, judged from the centroids of its muscles."""

from collections.abc import Mapping

import numpy as np

from ...core.geometry import Grid, fit_pose
from ...core.label_map import LabelMap
from ...core.scan import Scan
from ...core.structures import Muscle

CHILD_SIZE = 0.87
"""A skull under this share of the average size is looked at on voxels that are smaller in proportion."""
UPRIGHT_DEGREES = 20.0
"""A head rotated less than this against the scan's axes is left so: rotating costs time and sharpness."""


def centroids_mm(labels: LabelMap) -> dict[Muscle, np.ndarray]:
    """The centroid of each muscle that a label map holds."""
    centroids = {}
    for muscle in labels.boxes:
        inside, grid = labels.part(muscle)
        plane = inside.sum(axis=2, dtype=np.int32)
        counts = (plane.sum(axis=1), plane.sum(axis=0), inside.sum(axis=(0, 1), dtype=np.int32))
        centroids[muscle] = grid.to_patient([np.average(np.arange(len(n)), weights=n) for n in counts])
    return centroids


def head_pose(centroids: Mapping[Muscle, np.ndarray], *, scale: bool = False) -> np.ndarray:
    """The matrix from patient space to the head's own frame. It needs three muscles or more."""
    typical = np.array([muscle.centre_mm for muscle in centroids], dtype=float)
    return fit_pose(np.array(list(centroids.values())), typical, scale=scale)


def rotation_degrees(linear: np.ndarray) -> float:
    """The angle of the rotation in a 3 x 3 matrix that may also scale evenly."""
    cosine = (np.trace(linear) / np.cbrt(abs(np.linalg.det(linear))) - 1) / 2
    return float(np.degrees(np.arccos(np.clip(cosine, -1, 1))))


def head_size(to_head: np.ndarray) -> float:
    """The skull's length over that of an average adult's."""
    return float(1 / np.cbrt(np.linalg.det(to_head)))


def head_axes(to_head: np.ndarray) -> np.ndarray:
    """The head's own right, front and up in patient space, as unit columns."""
    return np.linalg.inv(to_head[:3, :3]) / head_size(to_head)


def upright_axes(grid: Grid, to_head: np.ndarray | None) -> np.ndarray:
    """Axes in which the head is upright: those of a canonical grid if they will do, else the head's own."""
    wanted = np.eye(3) if to_head is None else head_axes(to_head)
    return grid.axes if rotation_degrees(wanted.T @ grid.axes) < UPRIGHT_DEGREES else wanted


def axes_advice(scan: Scan, flipped: tuple[int, ...]) -> str:
    """What to tell the user of a canonical scan whose head is upright only once these of its axes are flipped."""
    grid, signs = scan.stored_grid or scan.grid, np.where(np.isin(range(4), flipped), -1, 1)
    same, swapped = (grid.moved(np.diag(signs * [side, 1, 1, 1])).letters for side in (1, -1))
    return (
        f"find out the true sides, then pass --axes {same} if they are as the header says, "
        f"or --axes {swapped} if they are swapped"
    )
