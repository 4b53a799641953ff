"""A mask together with its scan and the outcome of its checks."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from .errors import MastisegError
from .hounsfield import is_true_hu
from .label_map import LabelMap
from .landmarks import Landmarks
from .scan import Scan
from .structures import Muscle

NOT_FOUND = "not found, though the scan covers its place"

Kind = Literal["measured", "cut", "absent", "doubtful"]


@dataclass(frozen=True)
class Verdict:
    """What may be said of one muscle. Only a measured one has a volume, and a doubtful one is not in the mask."""

    kind: Kind
    reason: str = ""
    field_of_view: Literal["whole", "cut", "outside"] = "whole"


@dataclass(frozen=True)
class Checks:
    verdicts: Mapping[Muscle, Verdict]
    remarks: tuple[str, ...] = ()
    """What is unusual about the scan as a whole."""

    def judged(self, *kinds: Kind) -> frozenset[Muscle]:
        return frozenset(muscle for muscle, verdict in self.verdicts.items() if verdict.kind in kinds)

    @property
    def cut(self) -> frozenset[Muscle]:
        """The muscles of which the scan shows only a part."""
        return frozenset(muscle for muscle, verdict in self.verdicts.items() if verdict.field_of_view == "cut")

    @property
    def outside(self) -> frozenset[Muscle]:
        """The muscles that the scan does not show at all."""
        return frozenset(muscle for muscle, verdict in self.verdicts.items() if verdict.field_of_view == "outside")

    @property
    def failures(self) -> tuple[str, ...]:
        """Why each doubtful muscle is so."""
        return self._sentences("doubtful")

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self.remarks, *self._sentences("cut", "absent", "measured"))

    @property
    def passed(self) -> bool:
        """Whether no muscle is doubtful."""
        return not self.failures

    @property
    def outcome(self) -> str:
        return "failed" if self.failures else "passed"

    def accepted(self) -> "Checks":
        """The verdicts once the user has accepted the outlines. Each doubt stays on record."""
        verdicts = dict(self.verdicts)
        for muscle in self.judged("doubtful"):
            doubt = verdicts[muscle]
            kind: Kind = "cut" if doubt.field_of_view == "cut" else "measured"
            kind = "absent" if doubt.reason == NOT_FOUND else kind
            verdicts[muscle] = Verdict(
                kind, f"accepted by the user in spite of a doubt ({doubt.reason})", doubt.field_of_view
            )
        return Checks(verdicts, self.remarks)

    def as_json(self) -> dict[str, object]:
        return {
            "outcome": self.outcome,
            "failures": list(self.failures),
            "notes": list(self.notes),
            "cut": sorted(muscle.name for muscle in self.cut),
            "verdicts": {muscle.name: asdict(verdict) for muscle, verdict in self.verdicts.items()},
        }

    def _sentences(self, *kinds: Kind) -> tuple[str, ...]:
        """One for each reason, with all the muscles that have it."""
        titles = defaultdict(list)
        for muscle, verdict in self.verdicts.items():
            if verdict.kind in kinds and verdict.reason:
                titles[verdict.reason].append(muscle.title)
        return tuple(f"{reason}: {', '.join(names)}" for reason, names in titles.items())


@dataclass(frozen=True, eq=False)
class Segmentation:
    """A scan's muscles, on the scan's own grid."""

    scan: Scan
    labels: LabelMap
    """All that was outlined, doubtful muscles too."""
    checks: Checks
    to_head: np.ndarray | None = None
    """The matrix from patient space to the head's own frame, if the jaws were found."""
    certainty: dict[Muscle, float] = field(default_factory=dict)
    """For each muscle that a model outlined, the Dice that it is expected to have, from 0 to 1."""
    automatic: bool = True
    """False for a mask that the user gave."""
    landmarks: Landmarks | None = None
    """None if the jaws were not found and the user gave none."""

    @property
    def muscles(self) -> tuple[Muscle, ...]:
        """The muscles that were looked for."""
        return tuple(self.checks.verdicts)

    @property
    def verdicts(self) -> dict[str, Verdict]:
        return {muscle.name: verdict for muscle, verdict in self.checks.verdicts.items()}

    @cached_property
    def trusted(self) -> LabelMap:
        """The measured and the cut muscles."""
        return self.labels.only(self.checks.judged("measured", "cut"))

    @property
    def mask(self) -> np.ndarray:
        """The label values of the measured and cut muscles as uint8, with the axes of the scan's array."""
        return self.trusted.values

    @property
    def mask_with_doubtful(self) -> np.ndarray:
        return self.labels.values

    @property
    def affine(self) -> np.ndarray:
        """The matrix from the mask's indices to RAS millimetres, in the space of the scan's file."""
        return self.scan.to_header @ self.labels.grid.affine

    @cached_property
    def true_hu(self) -> bool:
        """Whether the scan is said to be conventional CT, and its intensities bear that out."""
        return is_true_hu(self.scan, self.trusted)

    @property
    def volumes_ml(self) -> dict[str, float]:
        """The volume of each measured muscle, by name."""
        return {m.name: volume for m, volume in self.labels.volumes_ml.items() if m in self.checks.judged("measured")}


class FailedChecksError(MastisegError):
    """A mask was made, but its muscles are doubtful. ``result`` holds it, for inspection."""

    def __init__(self, result: Segmentation, source: object = "the scan") -> None:
        super().__init__(f"{source}: it has doubtful muscles: {'; '.join(result.checks.failures)}")
        self.result = result


def require_no_doubt(result: Segmentation, source: object) -> None:
    """For a command that has written what it could, and must now say by its exit status that more was asked for."""
    if not result.checks.passed:
        raise FailedChecksError(result, source)
