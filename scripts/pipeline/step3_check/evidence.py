"""What the image shows under and along an outline."""

from dataclasses import dataclass, replace

import numpy as np

from ...core.resample import resample
from ...core.scan import Scan
from .borders import Border
from .field_of_view import FieldOfView

_SOFT_SPREAD_HU = 330.0
"""Voxels further than this from a muscle's median are bone or air. A CBCT's shading moves the median too."""
_SHADED_RANGE_HU = (-150.0, 250.0)
_EDGE_RANGE_HU = (-300.0, 130.0)
"""Bone and air make an edge whatever lies beside them, so only faces within this of the median are judged."""
_DEPTH_MM = 2.0
_CALM_MM = 0.9


@dataclass(frozen=True)
class Evidence:
    median_hu: float
    not_soft_share: float
    """The share of its voxels that are bone or air."""
    edge_hu: float
    """How much brighter the image is just inside the outline than just outside it, on average."""


def evidence_of(field: FieldOfView, border: Border) -> Evidence | None:
    """None if the scan has no intensity scale, or the outline is too small to judge."""
    scale = field.scale
    if scale is None or len(border.voxels) < 20:
        return None

    calm = _averaged(field.scan, border.probes(2 * _DEPTH_MM))

    def hu(indices: np.ndarray) -> np.ndarray:
        nearest = calm.grid.to_index(field.scan.grid.to_patient(indices)).round().astype(int)
        return scale.to_hu(calm, calm.voxels[tuple(nearest.clip(0, np.array(calm.grid.shape) - 1).T)])

    own = hu(border.voxels)
    level = np.clip(np.median(own), *_SHADED_RANGE_HU)
    low, high = level + np.array(_EDGE_RANGE_HU)
    inner, outer, further = (hu(border.probes(depth_mm)) for depth_mm in (-_DEPTH_MM, _DEPTH_MM, 2 * _DEPTH_MM))
    soft = np.all([(each > low) & (each < high) for each in (inner, outer, further)], axis=0)
    soft &= ~field.is_beyond(border.probes(_DEPTH_MM))
    edge_hu = np.average((inner - outer)[soft], weights=border.areas_mm2[soft]) if soft.any() else 0.0
    return Evidence(float(np.median(own)), float(np.mean(np.abs(own - level) > _SOFT_SPREAD_HU)), float(edge_hu))


def _averaged(scan: Scan, indices: np.ndarray) -> Scan:
    """The part of a scan around some voxels, on voxels large enough that noise alone does not pass for bone or air."""
    if scan.grid.spacing_mm.min() >= _CALM_MM:
        return scan
    part = scan.crop(scan.grid.box_around(scan.grid.to_patient([indices.min(axis=0), indices.max(axis=0)])))
    grid = part.grid.with_spacing(np.maximum(part.grid.spacing_mm, _CALM_MM))
    return replace(
        part,
        voxels=resample(part.voxels, part.grid, grid, fill=float(np.median(part.voxels[::4, ::4, ::4]))),
        grid=grid,
    )
