"""The checks that every mask goes through, and their outcome."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from ..geometry import transform
from ..locate.anatomy import centroids_mm
from ..muscles import Muscle
from ..read.labels import LabelMap
from ..read.scan import Scan
from .field import cut_muscles, in_field

MIN_CERTAINTY = 0.80
MAX_MISPLACEMENT_MM = 30.0
MAX_MISPLACEMENT_IF_CUT_MM = 75.0
MAX_SIDE_RATIO = 3.0

_JUDGED_FROM_ML = 2.0
"""A sliver at the field's edge is always uncertain, and says nothing about the rest."""


@dataclass(frozen=True)
class Checks:
    failures: tuple[str, ...] = ()
    """Why the mask should not be trusted; empty if it passed."""
    cut: frozenset[Muscle] = frozenset()
    """The muscles of which the scan shows only a part."""
    outside: frozenset[Muscle] = frozenset()
    """The muscles that the scan does not show at all."""

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def outcome(self) -> str:
        return "failed" if self.failures else "passed"

    @property
    def notes(self) -> tuple[str, ...]:
        kinds = (("cut by the field of view", self.cut), ("outside the field of view", self.outside))
        return tuple(
            f"{fact}: {', '.join(m.title for m in sorted(muscles, key=lambda m: m.value))}"
            for fact, muscles in kinds
            if muscles
        )

    def as_json(self) -> dict[str, object]:
        cut = sorted(muscle.name for muscle in self.cut)
        return {"outcome": self.outcome, "failures": list(self.failures), "notes": list(self.notes), "cut": cut}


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
