"""The verdict on each muscle of a mask."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ...core.geometry import transform
from ...core.label_map import LabelMap
from ...core.scan import Scan
from ...core.segmentation import NOT_FOUND, Checks, Verdict
from ...core.structures import Muscle
from ..step1_locate.pose import centroids_mm, head_axes, head_size
from .borders import Border, border_of
from .certainty import Look, Signs, certainty_of, signs_of
from .evidence import Evidence, evidence_of
from .field_of_view import FieldOfView

MIN_CERTAINTY = 0.60
"""The highest tenth that doubts no sound outline of the heads on which certainty was fitted, once their errors are
raised by the fifth by which the shipped weights are less sure than those of that fit."""
ROUGH_CERTAINTY = 0.80
MAX_MISPLACEMENT_MM = 30.0
MAX_MISPLACEMENT_IF_CUT_MM = 75.0
MAX_SIDE_RATIO = 3.0
MAX_NOT_SOFT_SHARE = 0.15
FAT_BELOW_HU = -45.0
MAX_UNDER_OTHERS_HU = 85.0
MIN_EDGE_HU = 5.0
MIN_EDGE_OF_TWINS = 0.3

_CLEAR_EDGE_HU = 30.0
"""Where even the twin's edge is fainter than this, as deep in a CBCT, their ratio says nothing."""
_JUDGED_FROM_ML = 2.0
"""A sliver at the field's edge is always uncertain. It gets no volume, so it need not be doubted as well."""
WRONG_SIDE = "on the wrong side of the head"
_ROLLED_COSINE = 0.5
_ROLLED = "the head lies prone or on its side by its header; if that is mirrored instead, the sides are swapped"
_ROUGH = "the model expects its outline to be rough, so look at it before you use its figures"
_CUT = "cut by the field of view"


@dataclass(eq=False)
class Inspection:
    """All that is known of a mask on the scan's grid.

    Args:
        to_head: the head's pose, found without the mask. If it is None, only sides and the field are checked.
        at_box_edge: the muscles that reach the edge of the region that a model searched.
        expected_dice: what a network's own probabilities say of each outline.
    """

    scan: Scan
    labels: LabelMap
    to_head: np.ndarray | None
    at_box_edge: frozenset[Muscle] = frozenset()
    expected_dice: Mapping[Muscle, float] = field(default_factory=dict)

    @cached_property
    def field_of_view(self) -> FieldOfView:
        return FieldOfView(self.scan, self.labels)

    @cached_property
    def borders(self) -> dict[Muscle, Border]:
        return {muscle: border_of(self.labels, muscle) for muscle in self.labels.boxes}

    @cached_property
    def evidence(self) -> dict[Muscle, Evidence]:
        found = {muscle: evidence_of(self.field_of_view, border) for muscle, border in self.borders.items()}
        return {muscle: evidence for muscle, evidence in found.items() if evidence}

    @cached_property
    def cuts(self) -> dict[Muscle, str]:
        """What cuts each muscle that is cut."""
        cuts = {}
        for muscle, border in self.borders.items():
            if gap := next((gap for gap in self.scan.gaps if gap.touches(*self.labels.part(muscle))), None):
                cuts[muscle] = f"cut where {gap.description}"
            elif self.field_of_view.cuts(muscle, border, self.to_head):
                cuts[muscle] = _CUT
            elif muscle in self.at_box_edge:
                cuts[muscle] = "cut by the region that was searched"
        return cuts

    @cached_property
    def centroids_mm(self) -> dict[Muscle, np.ndarray]:
        return centroids_mm(self.labels)

    @cached_property
    def signs(self) -> dict[Muscle, Signs]:
        """Of the outlines that a network drew."""
        looks = {muscle: self._look(muscle) for muscle in self.expected_dice if muscle in self.labels.boxes}
        return {muscle: signs_of(look, looks.get(muscle.twin, look)) for muscle, look in looks.items()}

    @cached_property
    def certainty(self) -> dict[Muscle, float]:
        return {muscle: certainty_of(signs) for muscle, signs in self.signs.items()}

    def checks(self, muscles: tuple[Muscle, ...]) -> Checks:
        verdicts = {m: self._present(m) if m in self.labels.boxes else self._missing(m) for m in muscles}
        rolled = self.to_head is not None and head_axes(self.to_head)[0, 0] < _ROLLED_COSINE
        return Checks(verdicts, (_ROLLED,) if rolled else ())

    def _look(self, muscle: Muscle) -> Look:
        edge_hu = self.evidence[muscle].edge_hu if muscle in self.evidence else 0.0
        return Look(self.expected_dice[muscle], muscle not in self.cuts, self.labels.volumes_ml[muscle], edge_hu)

    def _present(self, muscle: Muscle) -> Verdict:
        cut = self.cuts.get(muscle)
        if doubt := next(self._doubts(muscle), None):
            return Verdict("doubtful", doubt, "cut" if cut else "whole")
        if cut:
            return Verdict("cut", cut, "cut")
        return Verdict("measured", _ROUGH if self.certainty.get(muscle, 1.0) < ROUGH_CERTAINTY else "")

    def _missing(self, muscle: Muscle) -> Verdict:
        if self.to_head is None:
            return Verdict("absent", "not in the mask")
        view, from_head = self.field_of_view, np.linalg.inv(self.to_head)
        middle_mm = transform(from_head, muscle.centre_mm + 8 * np.vstack([np.eye(3), -np.eye(3)]))
        if view.hides(middle_mm).any():
            return Verdict("absent", "outside the field of view", "outside")
        place_mm = transform(from_head, muscle.centre_mm + np.indices((5, 5, 5)).reshape(3, -1).T * 3.0 - 6)
        stored = view.values(self.scan.grid.to_index(place_mm).round().astype(int))
        if view.scale and np.median(view.scale.to_hu(self.scan, stored)) < FAT_BELOW_HU:
            return Verdict("absent", "fat or air lies in its place")
        return Verdict("doubtful", NOT_FOUND)

    def _doubts(self, muscle: Muscle) -> Iterator[str]:
        yield from self._doubts_on_place(muscle)
        if self.to_head is None or (muscle in self.cuts and self.labels.volumes_ml[muscle] < _JUDGED_FROM_ML):
            return
        yield from self._doubts_on_intensities(muscle)
        yield from self._doubts_on_volume(muscle, head_size(self.to_head))
        if (certainty := self.certainty.get(muscle, 1.0)) < MIN_CERTAINTY:
            yield f"the model is unsure of its outline (certainty {certainty:.2f})"

    def _doubts_on_place(self, muscle: Muscle) -> Iterator[str]:
        if self.to_head is None:
            if muscle in on_the_wrong_side(self.labels):
                yield WRONG_SIDE
            return
        place = transform(self.to_head, self.centroids_mm[muscle])
        distance = np.linalg.norm(place - muscle.centre_mm)
        if (place[0] > 0) != (muscle.side == "right"):
            yield WRONG_SIDE
        elif distance > (MAX_MISPLACEMENT_IF_CUT_MM if muscle in self.cuts else MAX_MISPLACEMENT_MM):
            yield f"{distance:.0f} mm from where the skull puts it"

    def _doubts_on_intensities(self, muscle: Muscle) -> Iterator[str]:
        if (own := self.evidence.get(muscle)) is None:
            return
        twin = self.evidence.get(muscle.twin, own)
        if own.not_soft_share > MAX_NOT_SOFT_SHARE:
            yield f"{own.not_soft_share:.0%} of it lies in bone or air"
        # A CBCT's shading sets sound muscles far apart, so darkness counts only against the spread of the others.
        others = np.array([each.median_hu for each in self.evidence.values() if each is not own] or [own.median_hu])
        if np.median(others) - own.median_hu > MAX_UNDER_OTHERS_HU + 3 * np.median(np.abs(others - np.median(others))):
            yield "it reads as fat, not as muscle"
        if own.edge_hu < MIN_EDGE_HU or (
            twin.edge_hu > _CLEAR_EDGE_HU and own.edge_hu < MIN_EDGE_OF_TWINS * twin.edge_hu
        ):
            yield "the image has no edge where its outline runs"

    def _doubts_on_volume(self, muscle: Muscle, size: float) -> Iterator[str]:
        volumes_ml, whole = self.labels.volumes_ml, muscle not in self.cuts
        low, high = np.multiply(muscle.plausible_ml, size**3)
        if volumes_ml[muscle] > high or (whole and volumes_ml[muscle] < low):
            yield f"{volumes_ml[muscle]:.1f} ml is implausible for this skull ({low:.1f} to {high:.0f} ml)"
        elif whole and volumes_ml.get(muscle.twin, 0) > MAX_SIDE_RATIO * volumes_ml[muscle]:
            yield "it has under a third of its twin's volume"


def on_the_wrong_side(labels: LabelMap) -> list[Muscle]:
    """The muscles whose twin lies further towards their own side, in the header's axes."""
    x_mm = {muscle: centroid[0] for muscle, centroid in centroids_mm(labels).items()}
    return [m for m, x in x_mm.items() if (x < x_mm.get(m.twin, x) if m.side == "right" else x > x_mm.get(m.twin, x))]
