"""Finding the jaws, and how the head is rotated, on a coarse copy of a scan."""

from dataclasses import dataclass

import cc3d
import numpy as np
import torch

from ...core.errors import NoJawsError
from ...core.geometry import Grid, affine_from, bounding_box, fit_pose, grow, transform
from ...core.scan import Scan
from ...networks.inference import RunnableModel
from ...networks.model import FINDER_UNIT_MM
from .intensity import AIR_HU, IntensityScale, estimate_intensity_scale
from .pose import CHILD_SIZE, axes_advice, head_size, rotation_degrees

MIN_NEAR_VOXELS = 55
SURE_NEAR_ML = 120.0
"""A whole head gives 170 ml or more. With less, the scan is also tried as a child's, and in other poses."""
TRUNK_ML = 16_000.0
"""A body larger than a head, neck and shoulders."""
MAX_MISFIT_MM = 9.0
MAX_ROTATION_DEGREES = 65.0
HEAD_SIZES = (0.5, 1.6)
SMALL_FIELD_MM = 110.0
MIN_EXTENT_MM = 20.0

_OUTLIER_MM = 18.0
_MAX_CANDIDATES = 6
_CHILD_SPACING = 0.7
_WRONG_HEADERS = {(2,): "upside down", (1, 2): "upside down and back to front"}


@dataclass(frozen=True, eq=False)
class Jaws:
    points_mm: np.ndarray
    """The centres of the coarse voxels that are near a muscle."""
    to_head: np.ndarray
    """The matrix from patient space to the frame of a head of average size."""
    near_ml: float
    """The volume of those voxels, in that frame."""

    @property
    def size(self) -> float:
        return head_size(self.to_head)


def find_jaws(scan: Scan, model: RunnableModel) -> Jaws:
    """The jaws of a canonical scan. Raises NoJawsError, with the likely cause, if there are none."""
    extent_mm = scan.grid.spacing_mm * scan.grid.shape
    size = " x ".join(f"{length:.3g}" for length in extent_mm)
    if extent_mm.min() < MIN_EXTENT_MM:
        raise NoJawsError(f"it covers only {size} mm, which is too small; check the voxel size and its unit")
    scale, spacing_mm = estimate_intensity_scale(scan), model.about.finder.spacing_mm
    image, grid = coarse_copy(scan, scale, spacing_mm)
    jaws = _search(image, grid, model)
    if not jaws or jaws.near_ml < SURE_NEAR_ML or jaws.size < CHILD_SIZE:
        # A child's head looks like an adult's on finer voxels.
        child = _search(*coarse_copy(scan, scale, _CHILD_SPACING * spacing_mm), model)
        jaws = child if child and child.size < CHILD_SIZE and _beats(child, jaws, 0.8) else jaws
    if not jaws or jaws.near_ml < SURE_NEAR_ML:
        for lying in (_search(*_rolled(image, grid, quarters), model) for quarters in (1, 2, 3)):
            jaws = lying if _beats(lying, jaws, 1.5) else jaws
        for axes, fault in _WRONG_HEADERS.items():
            if _beats(_search(np.flip(image, axes), grid, model), jaws, 1.5):
                doubt = f"its header puts the head {fault}, so left and right cannot be trusted either"
                raise NoJawsError(f"{doubt}; {axes_advice(scan, axes)}")
    if jaws is None and np.median(extent_mm) < SMALL_FIELD_MM:
        raise NoJawsError(f"its field of view of {size} mm is too small: it shows too little of the jaws to find them")
    if jaws is None:
        raise NoJawsError("no jaws were found in it; a CT or CBCT that shows the muscles of mastication is needed")
    body_ml = np.count_nonzero(image > AIR_HU / 2) * grid.voxel_ml
    if body_ml > TRUNK_ML and np.percentile(transform(jaws.to_head, jaws.points_mm)[:, 2], 95) < 0:
        raise NoJawsError("it is a scan of the chest or trunk that ends below the jaw joints; a head scan is needed")
    return jaws


def coarse_copy(scan: Scan, scale: IntensityScale, spacing_mm: float) -> tuple[np.ndarray, Grid]:
    """The body and some air around it, on an upright grid, in HU."""
    thin = scan.thinned(spacing_mm / 2)
    axes = np.eye(3) if rotation_degrees(thin.grid.axes) > 5 else thin.grid.axes
    lattice = affine_from(axes * spacing_mm, thin.grid.affine[:3, 3])
    grid = Grid.around(thin.grid.corners_mm(3 * spacing_mm), lattice)
    image = scale.resample(thin, grid)
    box = grow(bounding_box(image > AIR_HU / 2), 3, grid.shape)
    return image[box], grid.crop(box)


def _rolled(image: np.ndarray, grid: Grid, quarters: int) -> tuple[np.ndarray, Grid]:
    """The same voxels in the same places, with the array's first two axes rotated by right angles."""
    for _ in range(quarters):
        back = affine_from([[0, 1, 0], [-1, 0, 0], [0, 0, 1]], [0, image.shape[1] - 1, 0])
        image = np.rot90(image)
        grid = Grid(image.shape, grid.affine @ back)
    return image, grid


def _beats(rival: Jaws | None, jaws: Jaws | None, ratio: float) -> bool:
    return rival is not None and rival.near_ml > max(ratio * jaws.near_ml if jaws else 0, SURE_NEAR_ML / 3)


@torch.inference_mode()
def _search(image: np.ndarray, grid: Grid, model: RunnableModel) -> Jaws | None:
    image = np.pad(image, [(0, -size % 4) for size in image.shape], constant_values=AIR_HU)
    outputs = model.finder(model.about.finder.window(torch.from_numpy(image))[None, None])[0].float().cpu().numpy()
    regions = cc3d.connected_components(np.ascontiguousarray(outputs[0] > 0))
    indices = np.argwhere(regions)
    region = regions[tuple(indices.T)]
    points_mm, head_mm = grid.to_patient(indices), outputs[1:, *indices.T].T * FINDER_UNIT_MM

    # Each large region proposes a pose; true jaws are those whose voxels agree with one pose.
    best: Jaws | None = None
    for candidate in np.argsort(-np.bincount(region))[:_MAX_CANDIDATES]:
        jaws = _agreeing(points_mm, head_mm, region == candidate, grid)
        if jaws and (best is None or len(jaws.points_mm) > len(best.points_mm)):
            best = jaws
    return best


def _agreeing(points_mm: np.ndarray, head_mm: np.ndarray, chosen: np.ndarray, grid: Grid) -> Jaws | None:
    least = MIN_NEAR_VOXELS
    for _ in range(3):
        if chosen.sum() < least:
            return None
        to_head = fit_pose(points_mm[chosen], head_mm[chosen], scale=True)
        misfit_mm = np.linalg.norm(transform(to_head, points_mm) - head_mm, axis=1)
        chosen = misfit_mm < _OUTLIER_MM
    rotation = rotation_degrees(to_head[:3, :3] @ grid.axes)
    plausible = HEAD_SIZES[0] < head_size(to_head) < HEAD_SIZES[1] and rotation < MAX_ROTATION_DEGREES
    if not plausible or chosen.sum() < least or np.median(misfit_mm[chosen]) > MAX_MISFIT_MM:
        return None
    return Jaws(points_mm[chosen], to_head, chosen.sum() * grid.voxel_ml / head_size(to_head) ** 3)
