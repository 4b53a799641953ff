"""Projection and FDK reconstruction for a circular cone beam around the z axis through the origin.

Detector coordinates (u across, v up) are scaled to the axis of rotation. A ray's height depends only
on v and on the depth along the beam, so each view splits into a fan-beam step that treats whole
z columns as vectors (``embedding_bag``), and a step in height that is one matrix product.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from ...core.geometry import Grid

_VIEWS_AT_ONCE = 8
_SLAB_MM = 4.0
"""Depths this close share one magnification in height. At most, that misplaces a ray by 0.4 mm."""


@dataclass(frozen=True)
class ConeBeam:
    source_mm: float
    """The distance from the source to the axis of rotation."""
    views: int
    u_mm: Tensor
    v_mm: Tensor

    @property
    def angles(self) -> np.ndarray:
        return np.arange(self.views) * 2 * np.pi / self.views

    @property
    def cosines(self) -> Tensor:
        """For each detector pixel, the cosine between its ray and the central one."""
        return self.source_mm / (self.source_mm**2 + self.u_mm[:, None] ** 2 + self.v_mm**2).sqrt()

    def project(self, volumes: Tensor, grid: Grid) -> Tensor:
        """Line integrals (volume, view, u, v) in mm, of volumes (n, x, y, z) on an upright, even grid."""
        x, y, z = _lines(grid)
        step = float(grid.spacing_mm[0])
        per_slab = max(round(_SLAB_MM / step), 1)
        slabs = int(2 * max(x.abs().max(), y.abs().max()) / step / per_slab) + 1
        depth = (torch.arange(slabs * per_slab) - (slabs * per_slab - 1) / 2).view(slabs, per_slab) * step
        across = self.u_mm[:, None, None] * (1 + depth / self.source_mm)
        heights = _tent((1 + depth.mean(1, keepdim=True) / self.source_mm) * self.v_mm, z).transpose(1, 2)
        columns = volumes.permute(1, 2, 0, 3).reshape(len(x) * len(y), -1).contiguous()
        projections = torch.empty(len(volumes), self.views, len(self.u_mm), len(self.v_mm))
        for view, angle in enumerate(self.angles):
            cos, sin = np.cos(angle), np.sin(angle)
            i, i_weights = _neighbours(across * cos - depth * sin, x)
            j, j_weights = _neighbours(across * sin + depth * cos, y)
            rows = (i[..., None] * len(y) + j[..., None, :]).view(-1, 4 * per_slab)
            weights = (i_weights[..., None] * j_weights[..., None, :]).view(rows.shape)
            sums = embedding_bag(rows, columns, per_sample_weights=weights, mode="sum")
            sums = sums.view(len(self.u_mm), slabs, len(volumes), -1).permute(2, 0, 1, 3)
            projections[:, view] = sums.flatten(2) @ heights.flatten(0, 1)
        return projections.mul_(step / self.cosines)

    def reconstruct(self, projections: Tensor, grid: Grid, *, extension_mm: float) -> Tensor:
        """The volume on an upright grid, from line integrals (view, u, v).

        Where the head is wider than the detector, each row is faded out over ``extension_mm``.
        """
        x, y, z = _lines(grid)
        reach = float(max(x.abs().max(), y.abs().max()))
        depths = torch.arange(-reach, reach + _SLAB_MM, _SLAB_MM)
        shrink = self.source_mm / (self.source_mm + depths[:, None])
        heights = (_tent(shrink * z, self.v_mm) * shrink[..., None] ** 2).flatten(0, 1).T.contiguous()
        ramp = self._ramp(extension_mm)
        volume = torch.zeros(len(x) * len(y), len(z))
        for start in range(0, self.views, _VIEWS_AT_ONCE):
            batch = slice(start, start + _VIEWS_AT_ONCE)
            angles, views = self.angles[batch], projections[batch]
            columns = (ramp @ (views * self.cosines) @ heights).view(-1, len(z))
            cos, sin = (torch.tensor(f(angles), dtype=torch.float32) for f in (np.cos, np.sin))
            depth = y[:, None] * cos - x[:, None, None] * sin
            across = (x[:, None, None] * cos + y[:, None] * sin) / (1 + depth / self.source_mm)
            u, weights = _neighbours(across, self.u_mm)
            slab = ((depth + reach) / _SLAB_MM).round().clamp(0, len(depths) - 1).long()
            rows = (torch.arange(len(angles))[:, None] * len(self.u_mm) + u) * len(depths) + slab[..., None]
            rows, weights = rows.view(len(volume), -1), weights.view(len(volume), -1)
            volume += embedding_bag(rows, columns, per_sample_weights=weights, mode="sum")
        return volume.view(grid.shape).mul_(np.pi / self.views)

    def _ramp(self, extension_mm: float) -> Tensor:
        """The Shepp-Logan filter along u as a matrix, with the fading of both ends folded into it."""
        count, pitch = len(self.u_mm), float(self.u_mm[1] - self.u_mm[0])
        extra = int(extension_mm / pitch)
        offsets = torch.arange(count)[:, None] - torch.arange(-extra, count + extra)
        kernel = 2 / (np.pi**2 * pitch * (1 - 4.0 * offsets**2))
        fade = torch.cos(torch.arange(1, extra + 1) / (extra + 1) * np.pi / 2)
        ramp = kernel[:, extra : extra + count].clone()
        ramp[:, 0] += kernel[:, :extra] @ fade.flip(0)
        ramp[:, -1] += kernel[:, extra + count :] @ fade
        return ramp


def _lines(grid: Grid) -> list[Tensor]:
    return [torch.arange(size) * grid.affine[i, i] + grid.affine[i, 3] for i, size in enumerate(grid.shape)]


def _tent(positions: Tensor, line: Tensor) -> Tensor:
    """Weights that interpolate values on an even line at each position, repeating its ends."""
    distances = (positions.clamp(line[0], line[-1])[..., None] - line).abs()
    return (1 - distances / (line[1] - line[0])).clamp(min=0)


def _neighbours(positions: Tensor, line: Tensor) -> tuple[Tensor, Tensor]:
    """The two indices on an even line around each position, and their weights, which are 0 off the line."""
    index = (positions - line[0]) / (line[1] - line[0])
    low = index.floor().clamp(0, len(line) - 2)
    pair = torch.stack([low, low + 1], dim=-1)
    return pair.long(), (1 - (index[..., None] - pair).abs()).clamp_(min=0)
