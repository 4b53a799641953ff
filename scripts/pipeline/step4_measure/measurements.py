"""The row of measurements for each muscle of a scan."""

from dataclasses import dataclass, replace

import numpy as np

from ...core.segmentation import Segmentation
from ...core.structures import Muscle
from ..step1_locate.pose import head_axes
from .density import whole_density
from .morphology import morphology_of, surface_area_mm2
from .shape import Shape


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
    surface_area_mm2: float | None = None
    sagittal_angle_deg: float | None = None
    coronal_angle_deg: float | None = None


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
            row = _with_morphology(row, whole[muscle], result)
        if muscle in whole and muscle.twin in whole:
            right, left = (whole[m].volume_ml for m in sorted((muscle, muscle.twin), key=lambda m: m.value))
            row = replace(row, asymmetry_percent=200 * (right - left) / (right + left))
        mean_hu, low_percent = whole_density(result, muscle)
        rows.append(replace(row, mean_density_hu=mean_hu, low_density_percent=low_percent))
    return rows


def _with_morphology(row: Measurement, shape: Shape, result: Segmentation) -> Measurement:
    size = morphology_of(shape)
    row = replace(
        row,
        volume_ml=shape.volume_ml,
        length_mm=size.length_mm,
        width_mm=size.width_mm,
        thickness_mm=size.thickness_mm,
        cross_section_mm2=size.cross_section_mm2,
        surface_area_mm2=surface_area_mm2(shape),
    )
    if result.landmarks:
        sagittal, coronal = _tilts_deg(size.axes[:, 0] @ result.landmarks.axes, shape.muscle)
        row = replace(row, sagittal_angle_deg=sagittal, coronal_angle_deg=coronal)
    if result.to_head is None:
        return row
    cosines = np.abs(size.axes[:, 0] @ head_axes(result.to_head)).clip(max=1)
    sideways, forward, vertical = np.degrees(np.arccos(cosines)).tolist()
    return replace(row, angle_to_vertical_deg=vertical, angle_to_forward_deg=forward, angle_to_sideways_deg=sideways)


def _tilts_deg(axis: np.ndarray, muscle: Muscle) -> list[float]:
    """How far an axis, given as right, front and up, leans forwards and outwards from upright."""
    # The lateral pterygoid lies nearly flat, so that its upper end may be either; its front end is taken.
    right, front, up = axis * np.copysign(1, axis[1 if muscle.kind == "lateral_pterygoid" else 2])
    return np.degrees(np.arctan2([front, right if muscle.side == "right" else -right], up)).tolist()
