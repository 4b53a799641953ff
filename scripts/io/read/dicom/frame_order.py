"""Which way the frames of a file run, if it gives only the first one's position.

The order is taken in which the scan looks more like the average head. The network is not asked, so that a file reads
the same under any weights; it still refuses a head that comes out upside down.
"""

from dataclasses import replace

import numpy as np
import torch

from ....core.files import AVERAGE_HEAD
from ....core.filters import blur
from ....core.geometry import Grid, affine_from
from ....core.resample import resample
from ....core.scan import Gap, Scan
from ..from_nifti import read_nifti

_SPACING_MM = 5.0
_DETAIL_MM = 10.0
_PITCHES_DEGREES = (-15, 0, 15)
_LARGEST_MM = 400.0


def in_upright_order(scan: Scan) -> Scan:
    """A scan whose frames were laid along their normal, or the same laid against it from the first one."""
    assert scan.series is not None
    normal, start_mm = scan.grid.axes[:, 2], scan.grid.affine[:3, 3]
    if np.abs(normal).argmax() == 0:
        return replace(scan, unknown_sides="its sagittal frames do not say whether they run to the left or the right")
    mirror = affine_from(np.eye(3) - 2 * np.outer(normal, normal), 2 * normal * (normal @ start_mm))
    if likeness(scan) >= likeness(replace(scan, grid=scan.grid.moved(mirror))):
        return scan

    def mirrored(grid: Grid) -> Grid:
        """The grid at its mirrored place, with its slices in reverse, so that they still run along the normal."""
        return Grid(grid.shape, mirror @ grid.affine @ affine_from(np.diag([1, 1, -1]), [0, 0, grid.shape[2] - 1]))

    series = replace(scan.series, frames=scan.series.frames[::-1], planes=[*map(mirrored, scan.series.planes[::-1])])
    twice = 2 * normal @ start_mm
    gaps = (Gap(normal, (twice - gap.span_mm[1], twice - gap.span_mm[0]), "frames are broken") for gap in scan.gaps)
    return replace(scan, voxels=scan.voxels[..., ::-1], grid=mirrored(scan.grid), series=series, gaps=tuple(gaps))


def likeness(scan: Scan) -> float:
    """The highest correlation of a scan's details with the average head's, over all shifts and a few nods."""
    details, head, best = _details(scan), read_nifti(AVERAGE_HEAD), 0.0
    for pitch in np.radians(_PITCHES_DEGREES):
        nod = affine_from(
            np.array([[1, 0, 0], [0, np.cos(pitch), -np.sin(pitch)], [0, np.sin(pitch), np.cos(pitch)]]), 0
        )
        average = _details(replace(head, grid=head.grid.moved(nod)))
        shape = [-(-(one + other) // 16) * 16 for one, other in zip(details.shape, average.shape, strict=True)]
        product = torch.fft.rfftn(details, shape) * torch.fft.rfftn(average, shape).conj()
        best = max(best, float(torch.fft.irfftn(product, shape).max()))
    return best


def _details(scan: Scan) -> torch.Tensor:
    """On an upright, coarse grid: how far each place is brighter than its surroundings, and 0 beyond the scan."""
    thin = scan.thinned(_SPACING_MM / 2)
    corners_mm = thin.grid.corners_mm()
    centre_mm = corners_mm.mean(axis=0)
    corners_mm = corners_mm.clip(centre_mm - _LARGEST_MM / 2, centre_mm + _LARGEST_MM / 2)
    grid = Grid.around(corners_mm, affine_from(np.eye(3) * _SPACING_MM, centre_mm))
    values = np.nan_to_num(thin.intensities())
    low, high = np.percentile(values, [2, 99])
    image = torch.from_numpy(resample((values.clip(low, high) - low) / ((high - low) or 1), thin.grid, grid))
    inside = torch.from_numpy(resample(np.ones(values.shape, bool), thin.grid, grid))
    sigma = np.full(3, _DETAIL_MM / _SPACING_MM)
    return torch.tanh(8 * (image - inside * blur(image, sigma) / blur(inside, sigma).clamp(min=1e-3)))
