"""The checks that every mask goes through, and their outcome."""

from collections.abc import Iterator, Mapping

import numpy as np

from ...core.geometry import transform
from ...core.label_map import LabelMap
from ...core.scan import Scan
from ...core.segmentation import Checks
from ...core.structures import Muscle
from ..step1_locate.pose import centroids_mm
from .field_of_view import cut_muscles, in_field

MIN_CERTAINTY = 0.80
MAX_MISPLACEMENT_MM = 30.0
MAX_MISPLACEMENT_IF_CUT_MM = 75.0
MAX_SIDE_RATIO = 3.0

_JUDGED_FROM_ML = 2.0
"""A sliver at the field's edge is always uncertain, and says nothing about the rest."""


def check_mask(
    scan: Scan,
    labels: LabelMap,
    muscles: tuple[Muscle, ...],
    *,
    to_head: np.ndarray | None,
    certainty: Mapping[Muscle, float] | None = None,
    at_box_edge: frozenset[Muscle] = frozenset(),
) -> Checks:
    """Check a mask on the scan's grid. ``to_head`` is the head's pose, found without the mask, if known."""
    cut = cut_muscles(scan, labels)
    missing = [muscle for muscle in muscles if muscle not in labels.boxes]
    expected = [
        muscle
        for muscle in missing
        if to_head is not None and in_field(scan, transform(np.linalg.inv(to_head), muscle.centre_mm), 8)
    ]
    failures = [
        *(f"the {muscle.title} was not found, though the scan covers its place" for muscle in expected),
        *_volume_faults(labels.volumes_ml, cut),
        *_place_faults(labels, cut, to_head),
        *(f"the {m.title} runs past the region that was searched" for m in labels.boxes if m in at_box_edge - cut),
        *(
            f"the network is unsure of the {muscle.title} (certainty {value:.2f})"
            for muscle, value in (certainty or {}).items()
            if value < MIN_CERTAINTY and labels.volumes_ml[muscle] > _JUDGED_FROM_ML
        ),
    ]
    return Checks(tuple(failures), cut, frozenset(missing) - frozenset(expected))


def _volume_faults(volumes_ml: Mapping[Muscle, float], cut: frozenset[Muscle]) -> Iterator[str]:
    for muscle, volume in volumes_ml.items():
        low, high = muscle.plausible_ml
        if volume > high or (volume < low and muscle not in cut):
            yield f"the {muscle.title} measures {volume:.1f} ml, outside the plausible {low:g} to {high:g} ml"
        elif muscle not in cut and volumes_ml.get(muscle.twin, 0) > MAX_SIDE_RATIO * volume:
            yield f"the {muscle.title} has under a third of the volume of the {muscle.twin.title}"


def _place_faults(labels: LabelMap, cut: frozenset[Muscle], to_head: np.ndarray | None) -> Iterator[str]:
    centroids = centroids_mm(labels)
    for muscle, centroid in centroids.items():
        rightwards = 1 if muscle.side == "right" else -1
        if to_head is None:
            if muscle.twin in centroids and rightwards * (centroid - centroids[muscle.twin])[0] < 0:
                yield f"the {muscle.title} lies on the wrong side of the head"
            continue
        place = transform(to_head, centroid)
        distance = np.linalg.norm(place - muscle.centre_mm)
        if rightwards * place[0] < 0:
            yield f"the {muscle.title} lies on the wrong side of the head"
        elif distance > (MAX_MISPLACEMENT_IF_CUT_MM if muscle in cut else MAX_MISPLACEMENT_MM):
            yield f"the {muscle.title} lies {distance:.0f} mm from where the skull puts it"
