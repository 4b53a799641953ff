"""A case made ready for drawing patches: cropped to the muscles, and on one intensity scale."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...core.geometry import Grid, bounding_box
from ...core.label_map import LabelMap
from ...core.options import as_flag
from ...core.resample import resample_labels
from ...core.scan import Scan
from ...core.structures import Muscle
from ...io.read.labelled_case import LabelledCase
from ...io.read.labels import on_grid
from ...pipeline.step1_locate.intensity import IntensityScale, estimate_intensity_scale
from ...pipeline.step1_locate.pose import centroids_mm
from ...pipeline.step3_check.field_of_view import cut_muscles

IGNORED = 255
"""The value, in a prepared label, of voxels that the loss leaves out."""

_POINTS_PER_VALUE = 500


@dataclass(frozen=True, eq=False)
class Volume:
    """An int16 image in HU and its uint8 label, on one grid."""

    image: np.ndarray
    label: np.ndarray
    grid: Grid
    points_mm: np.ndarray
    """Where patches may be centred: as many points for each label value."""
    to_head: np.ndarray | None = None
    """The matrix from patient space to the head's own frame, where the finder is being trained."""

    @classmethod
    def of(cls, image_hu: np.ndarray, label: np.ndarray, grid: Grid) -> "Volume":
        labelled = (label > 0) & (label != IGNORED)
        indices, values = np.argwhere(labelled), label[labelled]
        groups = [indices[values == value] for value in np.unique(values)]
        points = [group[np.linspace(0, len(group) - 1, _POINTS_PER_VALUE).astype(int)] for group in groups]
        image = image_hu.round().astype(np.int16, order="C")
        return cls(image, np.ascontiguousarray(label), grid, grid.to_patient(np.reshape(points, (-1, 3))))


Preparation = Callable[[LabelledCase], Volume]
"""Its repr must name all that it depends on, since that goes into the cache's key."""


@dataclass(frozen=True, kw_only=True)
class AroundMuscles:
    """Prepares a scan's muscles and a margin, on a grid along the scan's own axes."""

    spacing_mm: float = 1.0
    calibrate: bool = True
    margin_mm: float = 40.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "calibrate", as_flag("calibrate", self.calibrate))

    def __call__(self, case: LabelledCase) -> Volume:
        scan, labels, spacing_mm = case.scan.canonical(), case.labels, self.spacing_mm
        scale = intensity_scale_at(scan, labels, calibrate=self.calibrate)
        kept = scan.grid.crop(scan.grid.box_around(muscle_corners_mm(labels, self.margin_mm)))
        # Splitting voxels into equal parts loses nothing, so a patch is only blurred once, when it is read.
        parts = np.round(kept.spacing_mm / spacing_mm).clip(min=1)
        grid = kept.with_spacing(np.where(kept.spacing_mm > 0.85 * spacing_mm, kept.spacing_mm / parts, spacing_mm))
        label = resample_labels(labels.values, labels.grid, grid)
        label[case.ignored_on(grid)] = IGNORED
        return Volume.of(scale.resample(scan, grid), label, grid)


def muscle_corners_mm(labels: LabelMap, margin_mm: float) -> np.ndarray:
    """The corners of the box around the muscles."""
    return labels.grid.crop(bounding_box(labels.values)).corners_mm(margin_mm)


def intensity_scale_at(scan: Scan, labels: LabelMap, *, calibrate: bool) -> IntensityScale:
    """The intensity scale that inference would find in the box around these muscles."""
    near = scan.crop(scan.grid.box_around(muscle_corners_mm(labels, 10)))
    return estimate_intensity_scale(near) if calibrate else IntensityScale()


def whole_centroids_mm(scan: Scan, labels: LabelMap) -> dict[Muscle, np.ndarray]:
    """The centroids of the muscles that the scan does not cut."""
    cut = cut_muscles(scan, on_grid(labels, scan.grid))
    return {muscle: centroid for muscle, centroid in centroids_mm(labels).items() if muscle not in cut}
