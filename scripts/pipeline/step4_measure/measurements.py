"""The row of measurements for each muscle of a scan."""

from dataclasses import dataclass, replace

import numpy as np

from ...core.resample import resample
from ...core.segmentation import Segmentation
from ...core.structures import Muscle
from ..step1_locate.pose import head_axes
from .morphology import morphology_of
from .shape import Shape

LOW_DENSITY_HU = 30.0


@dataclass(frozen=True)
class Measurement:
    """What is known of one muscle; None where a value cannot be given. docs/measurements.md defines each."""

    muscle: str
    volume_ml: float | None = None
    visible_volume_ml: float | None = None
    field_of_view: str = "whole"
    checks: str = "passed"
    asymmetry_percent: float | None = None
    length_mm: float | None = None
    width_mm: float | None = None
    thickness_mm: float | None = None
    cross_section_mm2: float | None = None
    angle_to_vertical_deg: float | None = None
    angle_to_forward_deg: float | None = None
    angle_to_sideways_deg: float | None = None
    mean_density_hu: float | None = None
    low_density_percent: float | None = None
    verdict: str | None = None
    reason: str = ""
    certainty: float | None = None


def measure_muscles(result: Segmentation, shapes: dict[Muscle, Shape]) -> list[Measurement]:
    """A row for each muscle that was looked for. Only a measured one gets a volume and sizes."""
    whole = {muscle: shapes[muscle] for muscle in result.checks.judged("measured")}
    rows = []
    for muscle, verdict in result.checks.verdicts.items():
        row = Measurement(
            muscle.name,
            visible_volume_ml=result.trusted.volumes_ml.get(muscle),
            field_of_view=verdict.field_of_view,
            checks="failed" if verdict.kind == "doubtful" else "passed",
            verdict=verdict.kind,
            reason=verdict.reason,
            certainty=round(result.certainty[muscle], 3) if muscle in result.certainty else None,
        )
        if muscle in whole:
            row = _with_morphology(row, whole[muscle], result.to_head)
        if muscle in whole and muscle.twin in whole:
            right, left = (whole[m].volume_ml for m in sorted((muscle, muscle.twin), key=lambda m: m.value))
            row = replace(row, asymmetry_percent=200 * (right - left) / (right + left))
        if muscle in result.trusted.boxes and result.true_hu:
            row = _with_density(row, result, muscle)
        rows.append(row)
    return rows


def _with_morphology(row: Measurement, shape: Shape, to_head: np.ndarray | None) -> Measurement:
    size = morphology_of(shape)
    row = replace(
        row,
        volume_ml=shape.volume_ml,
        length_mm=size.length_mm,
        width_mm=size.width_mm,
        thickness_mm=size.thickness_mm,
        cross_section_mm2=size.cross_section_mm2,
    )
    if to_head is None:
        return row
    cosines = np.abs(size.axes[:, 0] @ head_axes(to_head)).clip(max=1)
    sideways, forward, vertical = np.degrees(np.arccos(cosines)).tolist()
    return replace(row, angle_to_vertical_deg=vertical, angle_to_forward_deg=forward, angle_to_sideways_deg=sideways)


def _with_density(row: Measurement, result: Segmentation, muscle: Muscle) -> Measurement:
    inside, grid = result.labels.part(muscle)
    scan = result.scan.crop(result.labels.boxes[muscle])
    values = scan.voxels[inside] * np.float32(scan.slope) + np.float32(scan.intercept)
    # Fine voxels are noisier, and noise alone would push more of them under the threshold.
    coarse = grid.with_spacing(np.maximum(grid.spacing_mm, 1.0))
    share = resample(inside, grid, coarse)
    kept = share >= min(0.5, share.max())
    averaged = resample(scan.intensities() * inside, grid, coarse)[kept] / share[kept]
    low_percent = 100 * float(np.mean(averaged < LOW_DENSITY_HU))
    return replace(row, mean_density_hu=float(values.mean()), low_density_percent=low_percent)
