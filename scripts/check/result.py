"""A mask together with its scan and the outcome of its checks."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..errors import InputError, MastisegError, NoJawsError
from ..muscles import Muscle
from ..outline.draw import Outline
from ..read.labels import LabelMap
from ..read.scan import Scan
from .findings import Checks, check_mask

MIN_TOTAL_ML = 1.0
MUSCLE_HU = (-100.0, 200.0)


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


def conclude(scan: Scan, outline: Outline, muscles: tuple[Muscle, ...], to_head: np.ndarray) -> Segmentation:
    """Refuse an outline that is empty or rests on missing slices, and check any other."""
    labels = outline.labels
    if sum(labels.volumes_ml.values()) < MIN_TOTAL_ML:
        raise NoJawsError("it shows none of the muscles, or too little of them to outline")
    for gap in scan.gaps:
        for muscle in labels.boxes:
            if gap.touches(*labels.part(muscle)):
                raise InputError(f"{gap.description}, where the {muscle.title} lies")
    checks = check_mask(
        scan, labels, muscles, to_head=to_head, certainty=outline.certainty, at_box_edge=outline.at_box_edge
    )
    return Segmentation(scan, labels, muscles, checks, to_head, outline.certainty)
