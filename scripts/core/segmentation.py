"""A mask together with its scan and the outcome of its checks."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from .errors import MastisegError
from .label_map import LabelMap
from .scan import Scan
from .structures import Muscle

MUSCLE_HU = (-100.0, 200.0)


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


@dataclass(frozen=True, eq=False)
class Segmentation:
    """A scan's muscles, on the scan's own grid."""

    scan: Scan
    labels: LabelMap
    muscles: tuple[Muscle, ...]
    """The muscles that were looked for."""
    checks: Checks
    to_head: np.ndarray | None = None
    """The matrix from patient space to the head's own frame, if the jaws were found."""
    certainty: dict[Muscle, float] = field(default_factory=dict)
    automatic: bool = True
    """False for a mask that the user gave."""

    @property
    def mask(self) -> np.ndarray:
        """The label values as uint8, with the axes of the scan's array."""
        return self.labels.values

    @property
    def affine(self) -> np.ndarray:
        """The matrix from the mask's indices to RAS millimetres."""
        return self.labels.grid.affine

    @cached_property
    def true_hu(self) -> bool:
        """Whether the scan is said to be conventional CT, and its muscles' grey values bear that out."""
        medians = (np.median(self.scan.voxels[box][self.labels.part(m)[0]]) for m, box in self.labels.boxes.items())
        return self.scan.conventional_ct and all(
            MUSCLE_HU[0] < median * self.scan.slope + self.scan.intercept < MUSCLE_HU[1] for median in medians
        )

    @property
    def volumes_ml(self) -> dict[str, float]:
        """The volume of each muscle that the scan shows whole, by name."""
        return {m.name: volume for m, volume in self.labels.volumes_ml.items() if m not in self.checks.cut}


class FailedChecksError(MastisegError):
    """A mask was made, but it failed its checks. ``result`` holds it, for inspection."""

    def __init__(self, result: Segmentation, source: object = "the scan") -> None:
        super().__init__(f"{source}: its mask failed the checks: {'; '.join(result.checks.failures)}")
        self.result = result
