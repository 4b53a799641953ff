"""The time that nnU-Net's default 3d_fullres network would take for a scan on this machine.

Its time does not depend on its weights or on what a tile holds, so a few tiles are timed and multiplied by their
number. Reading, resampling and writing are left out, which favours the baseline.
"""

from functools import cache

import numpy as np
import torch
from monai.networks.nets import DynUNet

from mastiseg import Segmentation
from mastiseg.core.geometry import Grid, affine_from, transform
from timing import seconds

SPACING_MM = np.array([0.75, 0.75, 1.0])
TILE, STEP, MARGIN_MM = 128, 0.5, 20
_SKULL = Grid((2, 2, 2), affine_from(np.diag([140, 190, 200]), (-70, -112, -72)))
"""The box of the average head's skull and mandible, in the head's frame."""


@cache
def tile_seconds() -> float:
    network = DynUNet(3, 1, 9, [3] * 6, [1, 2, 2, 2, 2, 2], [2] * 5, filters=[32, 64, 128, 256, 320, 320]).eval()
    assert round(sum(parameter.numel() for parameter in network.parameters()) / 1e6) == 31
    with torch.inference_mode():
        return seconds(lambda: network(torch.zeros(1, 1, TILE, TILE, TILE)), repeats=3)


def baseline_seconds(result: Segmentation) -> float:
    return _tile_count(result) * tile_seconds()


def _tile_count(result: Segmentation) -> int:
    """nnU-Net's number of tiles over the skull and its margin, as far as the scan reaches."""
    grid = result.scan.canonical().grid
    scale = np.cbrt(np.linalg.det(result.to_head))
    centre_mm = transform(np.linalg.inv(result.to_head), _SKULL.corners_mm().mean(axis=0))
    half_mm = _SKULL.spacing_mm / scale / 2 + MARGIN_MM
    skull = grid.crop(grid.box_around(np.array([centre_mm - half_mm, centre_mm + half_mm])))
    voxels = np.maximum(skull.spacing_mm * skull.shape / SPACING_MM, TILE)
    return int(np.prod(np.ceil((voxels - TILE) / (TILE * STEP)) + 1))
