"""The part of a report that shows the levels: their slices, their figures, and each muscle's area by height."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ...core.geometry import Grid, affine_from, transform
from ...core.landmark_table import LANDMARKS, landmark_title
from ...core.levels import Level
from ...core.sample import Sampler, affine_indices
from ...core.segmentation import Segmentation
from ...core.structures import Muscle, Side
from ..step4_measure.at_levels import NOT_REACHED, level_plane, section_at
from ..step4_measure.measures import Measures
from ..step4_measure.sections import Section
from .height_plot import write_height_plot
from .picture import Picture
from .plates import Panel, Pen, write_plate
from .viewer.view_volume import ViewVolume

LEVELS_NAME, HEIGHTS_NAME = "levels.svg", "area_by_height.svg"

_THICKNESS = Pen((255, 255, 255))
_COLUMNS = 6
_PIXEL_MM, _MARGIN_MM = 0.4, 4.0
_SIGNS: dict[Side, int] = {"right": 1, "left": -1}

_Sections = dict[tuple[Level, Muscle], Section]


def level_section(
    folder: Path, result: Segmentation, view: ViewVolume, measures: Measures, levels: Sequence[Level]
) -> dict[str, Any]:
    """Write the two figures into a folder, and return what level_section.html takes as ``levels``."""
    trusted = {muscle.name for muscle in result.trusted.boxes}
    shown = [row for row in measures.levels if row.reason != NOT_REACHED and row.muscle in trusted]
    sections = {
        (level, muscle): section
        for level in levels
        for muscle in result.trusted.boxes
        if any((row.muscle, row.level) == (muscle.name, level.name) for row in shown)
        and (section := section_at(result, muscle, level))
    }
    measured = {(row.level, row.muscle) for row in shown if row.area_mm2 is not None}
    points_mm = result.landmarks.points_mm if result.landmarks else {}
    return {
        "landmarks": result.landmarks,
        "missing": [landmark_title(name) for name in LANDMARKS if name not in points_mm],
        "groups": [(level, [row for row in shown if row.level == level.name]) for level in levels],
        "slices": sections and (_write_slices(folder / LEVELS_NAME, result, view, sections, measured), LEVELS_NAME),
        "plot": any(profile.heights_mm for profile in measures.profiles)
        and (write_height_plot(folder / HEIGHTS_NAME, measures), HEIGHTS_NAME),
    }


def _write_slices(
    path: Path, result: Segmentation, view: ViewVolume, sections: _Sections, measured: set[tuple[str, str]]
) -> str:
    """A panel for each level and side, since each side's plane goes by its own landmark."""
    assert result.landmarks
    rings = {key: section.outlines_mm for key, section in sections.items()}
    # Each side's panels reach as far as either side's outlines, so that all are of one size.
    from_frame = result.landmarks.from_frame
    right_mm = transform(np.linalg.inv(from_frame), np.vstack([s.grid.corners_mm() for s in sections.values()]))
    right_mm[:, 0] = np.abs(right_mm[:, 0])
    reach_mm = {side: transform(from_frame, right_mm * [sign, 1, 1]) for side, sign in _SIGNS.items()}
    panels = []
    for level, side in itertools.product(dict.fromkeys(level for level, _ in sections), reach_mm):
        if (at := level_plane(level, side, result.landmarks)) is None:
            continue
        flat_mm = reach_mm[side] - np.outer(at.distance_mm(reach_mm[side]), at.normal)
        plane = Grid.around(flat_mm, affine_from(result.landmarks.axes * _PIXEL_MM, flat_mm[0])).widened(
            (_MARGIN_MM, _MARGIN_MM, 0)
        )
        outlines, lines = [], []
        for muscle in (muscle for each, muscle in sections if each == level and muscle.side == side):
            whole = (level.name, muscle.name) in measured
            outlines.append((Pen(muscle.colour, dashed=not whole), [_pixels(plane, r) for r in rings[level, muscle]]))
            lines += [_pixels(plane, sections[level, muscle].thickness_line_mm)] if whole else []
        marks = ("R", "") if side == "right" else ("", "L")
        named = Picture(view.picture_of(_codes_on(view, plane)), level.name, *marks)
        panels.append(Panel(named, [*outlines, (_THICKNESS, lines)], _PIXEL_MM))
    key = {
        muscle.title.capitalize(): Pen(muscle.colour) for muscle in result.muscles if muscle in {m for _, m in rings}
    }
    return write_plate(path, panels, columns=_COLUMNS, key=key | {"Thickness": _THICKNESS})


def _codes_on(view: ViewVolume, plane: Grid) -> np.ndarray:
    """Beyond the view, which is the muscles' box, all is black."""
    box = view.grid.box_around(plane.corners_mm())
    indices = affine_indices(np.linalg.solve(view.grid.crop(box).affine, plane.affine), plane.shape)
    codes = torch.from_numpy(view.codes[box])
    return Sampler(indices, codes.shape).linear(codes, fill=0).round().byte().numpy()[..., 0]


def _pixels(plane: Grid, points_mm: np.ndarray) -> np.ndarray:
    """Points as (column, row) in an axial panel, which has the patient's right on the left and the front on top."""
    return (np.array(plane.shape) - 1 - plane.to_index(points_mm))[:, :2]
