"""One scan of a patient, with all that a comparison needs of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core.errors import InputError
from ...core.segmentation import Segmentation
from ...core.structures import Muscle
from ...pipeline.cohort.given import Case
from ...pipeline.step1_locate.pose import head_axes
from ...pipeline.step4_measure.measures import Measures, measure_case
from ...pipeline.step4_measure.shape import Shape, shapes_of
from ..registration.skull_image import Skull

OF_THE_WHOLE = (
    *("volume_ml", "length_mm", "width_mm", "thickness_mm", "cross_section_mm2", "surface_area_mm2"),
    *("sagittal_angle_deg", "coronal_angle_deg", "mean_density_hu", "low_density_percent"),
)
AT_A_LEVEL = ("area_mm2", "thickness_mm", "mean_density_hu")
_ALIKE_SPACING = 1.3

Figures = dict[str, float]
"""By the measure's name. One at a level has the level's name before its own."""


@dataclass(frozen=True, eq=False)
class Visit:
    case: str
    result: Segmentation
    stored: Measures | None = None
    """Its measures, if they have been taken already."""

    @classmethod
    def stored_as(cls, case: Case) -> "Visit":
        if case.record is None:
            raise InputError(case.cause)
        return cls(case.name, case.load(), case.record.measures)

    @cached_property
    def skull(self) -> Skull:
        if self.result.to_head is None:
            raise InputError(f"no jaws were found in {self.case}, so it cannot be registered")
        return Skull.of(self.result.scan, self.result.to_head)

    @property
    def axes(self) -> np.ndarray:
        """Right, front and up, as columns; by the Frankfort plane if the visit has its landmarks."""
        return self.result.landmarks.axes if self.result.landmarks else head_axes(self.skull.to_head)

    @cached_property
    def shapes(self) -> dict[Muscle, Shape]:
        return shapes_of(self.result.trusted)

    @cached_property
    def figures(self) -> dict[str, Figures]:
        """By the muscle's name."""
        measures = self.stored or measure_case(self.result, self.shapes)
        found = {
            row.muscle: {name: getattr(row, name) for name in OF_THE_WHOLE if row.volume_ml is not None}
            for row in measures.muscles
        }
        for section in measures.levels:
            found[section.muscle] |= {f"{section.level}_{name}": getattr(section, name) for name in AT_A_LEVEL}
        return {muscle: {k: v for k, v in each.items() if v is not None} for muscle, each in found.items()}

    def scanned_like(self, other: "Visit") -> bool:
        """Whether both are known to be conventional CT or neither is, and their voxels are of about one size."""
        ours, theirs = self.result.scan, other.result.scan
        ratios = np.sort(ours.grid.spacing_mm) / np.sort(theirs.grid.spacing_mm)
        return ours.conventional_ct == theirs.conventional_ct and np.abs(np.log(ratios)).max() < np.log(_ALIKE_SPACING)
