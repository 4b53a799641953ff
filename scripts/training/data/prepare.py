"""A case made ready for drawing patches: checked, cropped to the muscles, and on one intensity scale."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ...core.geometry import Grid, bounding_box
from ...core.label_map import LabelMap
from ...core.resample import resample_labels
from ...core.scan import Scan
from ...core.structures import MUSCLES
from ...pipeline.step1_locate.intensity import IntensityScale, estimate_intensity_scale

_POINTS_PER_MUSCLE = 500


@dataclass(frozen=True, eq=False)
class Volume:
    """An int16 image in HU and its uint8 label on one grid, with sample points of each muscle in it."""

    image: Tensor
    label: Tensor
    grid: Grid
    points_mm: list[np.ndarray]
    to_head: np.ndarray | None = None
    """The matrix from patient space to the head's own frame, where the finder is being trained."""

    @classmethod
    def of(cls, image_hu: np.ndarray, label: np.ndarray, grid: Grid) -> "Volume":
        indices = np.argwhere(label)
        values = label[label > 0]
        groups = [indices[values == muscle.value] for muscle in MUSCLES]
        points = [grid.to_patient(g[:: len(g) // _POINTS_PER_MUSCLE + 1]) for g in groups if len(g)]
        image = torch.from_numpy(image_hu.round().astype(np.int16, order="C"))
        return cls(image, torch.from_numpy(np.ascontiguousarray(label)), grid, points)

    @property
    def centre_mm(self) -> np.ndarray:
        return self.grid.corners_mm().mean(axis=0)

    def to(self, device: torch.device) -> "Volume":
        return replace(self, image=self.image.to(device), label=self.label.to(device))


@dataclass(frozen=True, eq=False)
class PreparedCase:
    volume: Volume
    simulated: tuple[Volume, ...] = ()


def muscle_corners_mm(labels: LabelMap, margin_mm: float) -> np.ndarray:
    """The corners of the box around the muscles."""
    return labels.grid.crop(bounding_box(labels.values)).corners_mm(margin_mm)


def intensity_scale_at(scan: Scan, labels: LabelMap, *, calibrate: bool) -> IntensityScale:
    """The intensity scale that inference would find in the box around these muscles."""
    near = scan.crop(scan.grid.box_around(muscle_corners_mm(labels, 10)))
    return estimate_intensity_scale(near) if calibrate else IntensityScale()


def prepare_volume(scan: Scan, labels: LabelMap, *, spacing_mm: float, calibrate: bool, margin_mm: float) -> Volume:
    """The scan's muscles and a margin, on a grid along the scan's own axes."""
    scan = scan.canonical()
    scale = intensity_scale_at(scan, labels, calibrate=calibrate)
    kept = scan.grid.crop(scan.grid.box_around(muscle_corners_mm(labels, margin_mm)))
    # Splitting voxels into equal parts loses nothing, so a patch is only blurred once, when it is read.
    parts = np.round(kept.spacing_mm / spacing_mm).clip(min=1)
    grid = kept.with_spacing(np.where(kept.spacing_mm > 0.85 * spacing_mm, kept.spacing_mm / parts, spacing_mm))
    return Volume.of(scale.resample(scan, grid), resample_labels(labels.values, labels.grid, grid), grid)
