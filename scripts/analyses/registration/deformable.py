"""Registration with elastix, between two images on one grid. A result is a field of displacements."""

import tempfile
from typing import Any

import numpy as np
import torch

from ...core.extras import require
from ...core.filters import spread
from ...core.geometry import Grid
from ...core.sample import Sampler

_COMMON = {
    "Metric": "AdvancedNormalizedCorrelation",
    "ImageSampler": "RandomSparseMask",
    "ErodeMask": "false",
    "AutomaticTransformInitialization": "false",
    "WriteResultImage": "false",
    "RequiredRatioOfValidSamples": 0.05,
    "FinalBSplineInterpolationOrder": 1,
}


def elastix() -> Any:
    """The itk module, with elastix in it."""
    return require("itk", "atlas", "itk-elastix", attribute="ElastixRegistrationMethod")


def register(
    fixed: np.ndarray, moving: np.ndarray, grid: Grid, mask: np.ndarray, *, knot_mm: float | None = None
) -> np.ndarray:
    """For each fixed voxel, the step in patient space (x, y, z, 3) to the matching place in the moving image.

    The fit is rigid or, with a distance between knots, a B-spline. Only voxels in ``mask`` are compared.
    """
    itk = elastix()

    def image(values: np.ndarray, dtype: type) -> Any:
        result = itk.image_from_array(np.ascontiguousarray(values.T, dtype))
        result.SetSpacing(grid.spacing_mm.tolist())
        return result

    parameters = itk.ParameterObject.New()
    if knot_mm is None:
        chosen = parameters.GetDefaultParameterMap("rigid", 2)
        settings = {"MaximumNumberOfIterations": 100, "NumberOfSpatialSamples": 1500}
    else:
        chosen = parameters.GetDefaultParameterMap("bspline", 3, knot_mm)
        settings = {"MaximumNumberOfIterations": 200, "NumberOfSpatialSamples": 4000}
    for key, value in (_COMMON | settings).items():
        chosen[key] = [str(value)]
    chosen["Registration"] = ["MultiResolutionRegistration"]
    parameters.AddParameterMap(chosen)
    moving_image = image(moving, np.float32)
    _, found = itk.elastix_registration_method(
        image(fixed, np.float32),
        moving_image,
        parameter_object=parameters,
        fixed_mask=image(mask, np.uint8),
        log_to_console=False,
    )
    with tempfile.TemporaryDirectory() as folder:  # transformix insists on saving the field too.
        field = itk.transformix_deformation_field(moving_image, found, output_directory=folder)
    return itk.array_from_image(field).transpose(2, 1, 0, 3) @ grid.axes.T.astype(np.float32)


def warp(steps_mm: np.ndarray, steps_grid: Grid, shape: tuple[int, ...], source: Grid) -> Sampler:
    """Reads a source's volumes, moved by the steps, on a grid of any shape with the same corners as the steps'."""
    points_mm = steps_grid.to_patient(np.moveaxis(np.indices(steps_grid.shape), 0, -1)) + steps_mm
    return Sampler(spread(source.to_index(points_mm), shape), source.shape)


def warped(values: np.ndarray, sampler: Sampler, *, fill: float = 0.0) -> np.ndarray:
    return sampler.linear(torch.from_numpy(values), fill=fill).numpy()
