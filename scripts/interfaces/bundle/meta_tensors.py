"""Scans and label maps as MONAI's MetaTensors, and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from monai.data import MetaTensor

from ...core.errors import SettingError
from ...core.geometry import LPS_TO_RAS, Grid
from ...core.label_map import LabelMap
from ...core.scan import Scan

_INT16 = np.iinfo(np.int16)


def file_entries(grid: Grid, filename: object) -> dict[str, Any]:
    """What LoadImaged notes of a file on this grid."""
    entries = {"original_affine": grid.affine, "spatial_shape": np.array(grid.shape), "original_channel_dim": 0}
    return {**entries, "filename_or_obj": str(filename)} if filename else entries


def on_own_grid(values: np.ndarray, grid: Grid, filename: object = None) -> MetaTensor:
    """A volume with one channel, as if it had been loaded from a file on this grid."""
    return MetaTensor(torch.from_numpy(values)[None], torch.tensor(grid.affine), file_entries(grid, filename))


def intensities_of(scan: Scan) -> np.ndarray:
    """A copy of a scan's intensities; as int16 if they fit, since a large scan is too large for floats."""
    whole = scan.voxels.dtype.kind in "iu" and scan.slope == 1 and float(scan.intercept).is_integer()
    ends = (
        [int(end) + shift for end in (scan.voxels.min(), scan.voxels.max()) for shift in (0, scan.intercept)]
        if whole
        else []
    )
    if not whole or min(*ends, scan.intercept) < _INT16.min or max(*ends, scan.intercept) > _INT16.max:
        return scan.intensities()
    values = scan.voxels.astype(np.int16)
    values += np.int16(scan.intercept)
    return values


def in_ras(affine: Any, meta: Mapping[str, Any]) -> np.ndarray:
    matrix = np.asarray(affine, float).reshape(4, 4)
    return LPS_TO_RAS @ matrix if meta.get("space") == "LPS" else matrix


def grid_of(volume: MetaTensor) -> Grid:
    return Grid(tuple(volume.shape[-3:]), in_ras(volume.affine, volume.meta))


def scan_of(image: Any) -> Scan:
    if not isinstance(image, MetaTensor) or image.ndim < 3 or image.shape[:-3].numel() != 1:
        raise SettingError("preprocessing must give image as a MetaTensor of one 3D volume, as LoadImaged does")
    grid = grid_of(image)
    return Scan(image.as_tensor().cpu().numpy().reshape(grid.shape), grid)


def labels_of(pred: Any, usual: Grid) -> LabelMap:
    """A label map, or one channel for each class. One that has lost its affine must have the usual grid's shape."""
    grid = grid_of(pred) if isinstance(pred, MetaTensor) else usual
    values = torch.as_tensor(pred).as_subclass(torch.Tensor).cpu()
    if tuple(values.shape[-3:]) != grid.shape:
        raise SettingError("postprocessing must leave pred as a MetaTensor, or on the scan's own grid")
    if values.shape[:-3].numel() > 1:
        values = values.float().argmax(0)
    elif values.is_floating_point() and not torch.equal(values, values.round()):
        raise SettingError("postprocessing must leave pred as a label map, but it holds fractions")
    return LabelMap(np.asfortranarray(values.numpy().reshape(grid.shape), np.uint8), grid)
