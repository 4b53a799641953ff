"""The heights at which a scan cuts a muscle, so that it does not hold the whole of a section there."""

from dataclasses import dataclass

import numpy as np

from ...core.landmarks import Plane
from ...core.segmentation import Segmentation
from ...core.structures import Muscle
from ..step3_check.borders import border_of
from ..step3_check.field_of_view import FieldOfView

_MARGIN_MM = 1.5
_EMPTY_WITHIN_MM, _END_WITHIN_MM = 2.0, 3.0
"""An outline may stop a little short of the scan's end."""
_MIN_CUT_MM2 = 10.0


@dataclass(frozen=True, eq=False)
class CutEdge:
    """The faces of a muscle's mask that lie against what the scan does not show."""

    heights_mm: np.ndarray
    """Above the Frankfort plane."""
    reaches_mm: np.ndarray
    """How far up and down each face reaches from there."""
    areas_mm2: np.ndarray
    span_mm: tuple[float, float]
    """The lowest and the highest that the mask reaches."""

    def cuts(self, height_mm: float, margin_mm: float = _MARGIN_MM) -> bool:
        near = np.abs(self.heights_mm - height_mm) <= self.reaches_mm + margin_mm
        return bool(self.areas_mm2[near].sum() >= _MIN_CUT_MM2)

    def ends_towards(self, height_mm: float) -> bool:
        """Whether the muscle is cut at its end that is nearer to a height."""
        return self.cuts(float(np.clip(height_mm, *self.span_mm)), 2 * _END_WITHIN_MM)


def cut_edges(result: Segmentation, frankfort: Plane) -> dict[Muscle, CutEdge]:
    """The edge of each muscle that is cut."""
    labels, edges = result.trusted, {}
    if not (cut := [muscle for muscle in labels.boxes if muscle in result.checks.cut]):
        return {}
    view, grid = FieldOfView(result.scan, result.labels), labels.grid
    rises_mm = np.abs(frankfort.normal @ grid.affine[:3, :3])
    for muscle in cut:
        border = border_of(labels, muscle)
        first = border.starts + border.directions
        hidden = view.is_beyond(first) | view.is_beyond(border.probes(_END_WITHIN_MM))
        hidden |= view.is_empty(border.probes(_EMPTY_WITHIN_MM))
        faces_mm = grid.to_patient((border.starts + first) / 2)
        for gap in result.scan.gaps:
            hidden |= (faces_mm @ gap.normal > gap.span_mm[0]) & (faces_mm @ gap.normal < gap.span_mm[1])
        reaches_mm = (border.directions[hidden] == 0) @ rises_mm / 2
        heights_mm = frankfort.distance_mm(faces_mm)
        span_mm = (heights_mm.min(), heights_mm.max())
        edges[muscle] = CutEdge(heights_mm[hidden], reaches_mm, border.areas_mm2[hidden], span_mm)
    return edges
