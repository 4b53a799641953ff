"""Rigid registration of two scans of one person, whatever their origins, fields and intensity scales."""

from dataclasses import dataclass

import numpy as np
import SimpleITK
import torch
from scipy.ndimage import binary_fill_holes, minimum_filter

from ...core.errors import InputError
from ...core.filters import blur
from ...core.geometry import Grid, affine_from, fit_pose, transform
from ...core.resample import resample
from ...core.scan import Scan
from ...pipeline.step1_locate.intensity import estimate_intensity_scale
from ...pipeline.step1_locate.padding import with_dark_padding
from ...pipeline.step1_locate.pose import head_axes, upright_axes

SPACING_MM = 1.25
MIN_OVERLAP_ML = 15.0

_HEAD_BOX = Grid((2, 2, 2), affine_from(np.diag([180, 160, 170]), (-90, -70, -80)))
_EDGE_VOXELS = 3
_SAMPLES = 25_000


@dataclass(frozen=True, eq=False)
class Skull:
    """The face and skull base of a scan, ready to be registered."""

    image_hu: np.ndarray
    detail: np.ndarray
    """The image without its slow variations, so that a CBCT's shading does not count."""
    inside: np.ndarray
    """Where it is well within both the body and the field of view."""
    grid: Grid
    to_head: np.ndarray

    @classmethod
    def of(cls, scan: Scan, to_head: np.ndarray) -> "Skull":
        scan = with_dark_padding(scan.canonical())
        scan = scan.crop(scan.grid.box_around(transform(np.linalg.inv(to_head), _HEAD_BOX.corners_mm())))
        lattice = affine_from(upright_axes(scan.grid, to_head) * SPACING_MM, scan.grid.affine[:3, 3])
        grid = Grid.around(transform(np.linalg.inv(to_head), _HEAD_BOX.corners_mm()), lattice)
        image = estimate_intensity_scale(scan).resample(scan, grid)
        body = binary_fill_holes(image > -500, np.ones((3, 3, 1)))
        values, weight = torch.from_numpy(image.clip(-600, 1300)), torch.from_numpy(body.astype(np.float32))

        def smooth(sigma: float) -> torch.Tensor:
            return blur(values * weight, sigma) / blur(weight, sigma).clamp(min=1e-3)

        detail = ((smooth(1.0) - smooth(5.0)) * weight).numpy()
        return cls(image, detail, minimum_filter(body, 2 * _EDGE_VOXELS - 1, mode="constant"), grid, to_head)

    def head_mm(self) -> np.ndarray:
        """Each voxel's place in the head, as (3, x, y, z)."""
        indices = np.moveaxis(np.indices(self.grid.shape, np.float32), 0, -1)
        return np.moveaxis(transform(self.to_head @ self.grid.affine, indices), -1, 0)

    def seen_from(self, values: np.ndarray, other: "Skull", to_self: np.ndarray, fill: float = 0) -> np.ndarray:
        """One of this skull's arrays on another's grid, given the matrix from the other's patient space."""
        return resample(values, self.grid, other.grid.moved(to_self), fill=fill)


@dataclass(frozen=True, eq=False)
class Fit:
    matrix: np.ndarray
    """From the fixed scan's patient space to the moving one's."""
    correlation: float


def first_guess(fixed: Skull, moving: Skull) -> np.ndarray:
    """The rigid matrix that the finder's two poses imply."""
    rotation = head_axes(moving.to_head) @ head_axes(fixed.to_head).T
    here, there = (np.linalg.inv(skull.to_head)[:3, 3] for skull in (fixed, moving))
    return affine_from(rotation, there - rotation @ here)


def fit_rigid(fixed: Skull, moving: Skull, start: np.ndarray, region: np.ndarray, *, rough: bool = True) -> Fit:
    """Refine a rigid matrix over a region of the fixed skull; with ``rough``, on blurred copies first."""
    matrix = start
    for shrink in (4, 2, 1) if rough else (1,):
        mask = _overlap(fixed, moving, matrix, region)
        matrix = _refine(fixed, moving, matrix, mask, shrink)
    return Fit(matrix, correlation(fixed, moving, matrix, region))


def correlation(fixed: Skull, moving: Skull, matrix: np.ndarray, region: np.ndarray) -> float:
    """How alike the two skulls' details are over a region, from -1 to 1."""
    mask = _overlap(fixed, moving, matrix, region)
    return float(np.corrcoef(fixed.detail[mask], moving.seen_from(moving.detail, fixed, matrix)[mask])[0, 1])


def _overlap(fixed: Skull, moving: Skull, matrix: np.ndarray, region: np.ndarray) -> np.ndarray:
    mask = region & fixed.inside & (moving.seen_from(moving.inside, fixed, matrix) > 0.5)
    if np.count_nonzero(mask) * fixed.grid.voxel_ml < MIN_OVERLAP_ML:
        raise InputError("the two scans share too little of the skull to be registered")
    return mask


def _refine(fixed: Skull, moving: Skull, start: np.ndarray, mask: np.ndarray, shrink: int) -> np.ndarray:
    def image(values: np.ndarray, affine: np.ndarray) -> SimpleITK.Image:
        result = SimpleITK.GetImageFromArray(np.ascontiguousarray(values[::shrink, ::shrink, ::shrink].T))
        result.SetSpacing([SPACING_MM * shrink] * 3)
        result.SetDirection((affine[:3, :3] / SPACING_MM).ravel().tolist())
        result.SetOrigin(affine[:3, 3].tolist())
        return result

    def level(skull: Skull, affine: np.ndarray) -> SimpleITK.Image:
        return image(blur(torch.from_numpy(skull.detail), 0.6 * (shrink - 1)).numpy(), affine)

    centre_mm = fixed.grid.to_patient(np.argwhere(mask[::2, ::2, ::2]).mean(axis=0) * 2)
    motion = SimpleITK.Euler3DTransform(centre_mm.tolist())
    method = SimpleITK.ImageRegistrationMethod()
    method.SetMetricAsCorrelation()
    method.SetMetricFixedMask(image(mask.astype(np.uint8), fixed.grid.affine))
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentage(min(_SAMPLES * shrink**3 / np.count_nonzero(mask), 1), seed=1)
    method.SetMetricUseFixedImageGradientFilter(False)
    method.SetMetricUseMovingImageGradientFilter(False)
    method.SetInterpolator(SimpleITK.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(0.5 * shrink, 0.02 * shrink, 60, 0.6, 1e-9)
    method.SetOptimizerScales([40.0**2] * 3 + [1.0] * 3)  # A radian moves a typical voxel by 40 mm.
    method.SetInitialTransform(motion)
    method.Execute(level(fixed, fixed.grid.affine), level(moving, np.linalg.inv(start) @ moving.grid.affine))
    corners_mm = fixed.grid.corners_mm()
    return start @ fit_pose(corners_mm, np.array([motion.TransformPoint(point) for point in corners_mm.tolist()]))
