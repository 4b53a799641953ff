"""Measures in planes parallel to the Frankfort plane: at named levels, and at every height."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...core.landmark_table import landmark_title, on_side
from ...core.landmarks import Landmarks, Plane
from ...core.levels import Level
from ...core.segmentation import Segmentation
from ...core.structures import Muscle, Side
from .cut_edges import CutEdge
from .density import section_density_hu
from .sections import Section, section_of
from .shape import Shape

HEIGHT_STEP_MM = 2
NOT_REACHED = "the muscle does not reach this level"


@dataclass(frozen=True)
class LevelMeasurement:
    """One muscle at one level; None where a value cannot be given. docs/measurements.md defines each."""

    muscle: str
    level: str
    area_mm2: float | None = None
    thickness_mm: float | None = None
    mean_density_hu: float | None = None
    height_mm: float | None = None
    frankfort: str | None = None
    reason: str = ""


@dataclass(frozen=True)
class AreaProfile:
    """A muscle's area at those heights above the Frankfort plane at which the scan holds its section whole."""

    muscle: str
    heights_mm: tuple[int, ...]
    areas_mm2: tuple[float, ...]


def level_plane(level: Level, side: Side, landmarks: Landmarks) -> Plane | None:
    """A side's plane at a level; None if its landmark is not shown."""
    point_mm, frankfort = landmarks.points_mm.get(on_side(level.landmark, side)), landmarks.frankfort
    return None if point_mm is None else replace(frankfort, point_mm=point_mm + level.offset_mm * frankfort.normal)


def section_at(result: Segmentation, muscle: Muscle, level: Level) -> Section | None:
    """What the mask has of a muscle at a level, whether or not the scan holds it whole."""
    landmarks = result.landmarks
    if landmarks and muscle in result.labels.boxes and (plane := level_plane(level, muscle.side, landmarks)):
        return section_of(result, muscle, plane.point_mm, landmarks.axes)
    return None


def measure_levels(
    result: Segmentation, levels: Sequence[Level], edges: dict[Muscle, CutEdge]
) -> list[LevelMeasurement]:
    """A row for each muscle that was looked for and each level, with its figures or the reason that it has none."""
    return [_at_level(result, muscle, level, edges.get(muscle)) for muscle in result.muscles for level in levels]


def _at_level(result: Segmentation, muscle: Muscle, level: Level, edge: CutEdge | None) -> LevelMeasurement:
    row, landmarks, verdict = (
        LevelMeasurement(muscle.name, level.name),
        result.landmarks,
        result.checks.verdicts[muscle],
    )
    if muscle not in result.trusted.boxes:
        return replace(row, reason=f"the muscle is {verdict.kind}" + f": {verdict.reason}" * bool(verdict.reason))
    if landmarks is None:
        return replace(row, reason="no skull was found to take landmarks from")
    if (plane := level_plane(level, muscle.side, landmarks)) is None:
        return replace(row, reason=f"the scan does not show the {landmark_title(on_side(level.landmark, muscle.side))}")
    height_mm = float(landmarks.frankfort.distance_mm(plane.point_mm))
    row = replace(row, height_mm=height_mm, frankfort="estimated" if plane.estimated else "landmarks")
    if edge and edge.cuts(height_mm):
        return replace(row, reason="the scan holds only a part of the muscle at this level")
    if (section := section_at(result, muscle, level)) is None:
        beyond = edge and edge.ends_towards(height_mm)
        return replace(row, reason="the scan ends before the muscle reaches this level" if beyond else NOT_REACHED)
    density_hu = section_density_hu(result, section)
    return replace(row, area_mm2=section.area_mm2, thickness_mm=section.thickness_mm, mean_density_hu=density_hu)


def area_profile(shape: Shape, frankfort: Plane, edge: CutEdge | None) -> AreaProfile:
    """Each voxel's volume is shared between the two heights nearest to it."""
    indices = np.argwhere(shape.field > 0.005)
    steps = frankfort.distance_mm(shape.grid.to_patient(indices)) / HEIGHT_STEP_MM
    below, lowest = np.floor(steps).astype(int), int(np.floor(steps.min()))
    parts_mm2 = shape.field[tuple(indices.T)] * (shape.grid.voxel_ml * 1000 / HEIGHT_STEP_MM)
    upper_mm2 = parts_mm2 * (steps - below)
    areas_mm2 = np.bincount(np.r_[below, below + 1] - lowest, np.r_[parts_mm2 - upper_mm2, upper_mm2])
    # The smooth shape fades towards a cut, over about a slice.
    fading_mm = HEIGHT_STEP_MM + np.abs(frankfort.normal @ shape.grid.axes) @ shape.mask_spacing_mm
    kept = {
        height_mm: round(area_mm2, 1)
        for step, area_mm2 in enumerate(areas_mm2.tolist(), start=lowest)
        for height_mm in [step * HEIGHT_STEP_MM]
        if area_mm2 >= 1 and not (edge and edge.cuts(height_mm, fading_mm))
    }
    return AreaProfile(shape.muscle.name, tuple(kept), tuple(kept.values()))
