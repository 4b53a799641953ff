"""The dose to one patient's muscles, as rows of a table."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...core.errors import SettingError, naming
from ...core.label_map import LabelMap
from ...core.scan import Scan
from ...core.segmentation import Checks
from ...core.structures import MUSCLES, Muscle, Side
from .dose_grid import MAX_PLAUSIBLE_GY, Dose, read_dose
from .dose_metrics import Metric, metrics_named
from .histogram import MIN_COVERED_PERCENT, MuscleDose, muscle_doses, relative_differences
from .prescription import Prescription, prescription_of

LATERALITIES = ("ipsilateral", "contralateral")
MEAN_MARKS_GY = {"masseter": 22.0, "medial_pterygoid": 58.0}
"""Mean doses on the tumour's side above which trismus was more common (doi:10.1002/hed.25573)."""
NOT_OUTLINED = "not among the contours"
_V68_MARK = "V68 < 10 cm³"


@dataclass(frozen=True)
class DoseOptions:
    metrics: list[Metric] = field(default_factory=metrics_named)
    prescription_gy: float | None = None
    fractions: int | None = None
    sum_plans: bool = False

    def __post_init__(self) -> None:
        if self.prescription_gy is not None and not 0 < self.prescription_gy <= MAX_PLAUSIBLE_GY:
            raise SettingError(
                f"the prescription must be in Gy, up to {MAX_PLAUSIBLE_GY:g}, not {self.prescription_gy:g}"
            )
        if self.fractions is not None and self.fractions < 1:
            raise SettingError(f"the number of fractions must be 1 or more, not {self.fractions}")


@dataclass(frozen=True, eq=False)
class Contours:
    """Outlines with their verdicts and, if it is at hand, the scan in whose patient space they lie."""

    labels: LabelMap
    checks: Checks
    scan: Scan | None = None
    to_head: np.ndarray | None = None

    @property
    def to_header(self) -> np.ndarray:
        """The matrix to the patient space of the headers, in which the dose lies."""
        return self.scan.to_header if self.scan else np.eye(4)


@dataclass(frozen=True, eq=False)
class CaseDose:
    contours: Contours
    dose: Dose
    prescription: Prescription
    side: Side | None
    """That of the tumour."""
    metrics: list[Metric]
    muscles: dict[Muscle, MuscleDose]
    reference: dict[Muscle, MuscleDose]

    @classmethod
    def of(
        cls, contours: Contours, path: Path, options: DoseOptions, side: Side | None, reference: LabelMap | None = None
    ) -> "CaseDose":
        dose, labels = read_dose(path, sum_plans=options.sum_plans), contours.labels.moved(contours.to_header)
        if contours.scan and contours.scan.frame_of_reference:
            labels = replace(labels, frame_of_reference=contours.scan.frame_of_reference)
        with naming(path):
            muscles = muscle_doses(labels, dose, contours.checks.judged("cut", "doubtful"))
            others = muscle_doses(reference.moved(contours.to_header), dose) if reference else {}
        planned = prescription_of(dose)
        prescription = replace(
            planned,
            dose_gy=options.prescription_gy or planned.dose_gy,
            fractions=options.fractions or planned.fractions,
        )
        return cls(contours, dose, prescription, side, options.metrics, muscles, others)

    def laterality(self, muscle: Muscle) -> str | None:
        return self.side and LATERALITIES[muscle.side != self.side]

    @property
    def rows(self) -> list[dict[str, Any]]:
        """One for each muscle: those of the tumour's side first, and those that the contours know nothing of last."""
        known = sorted(self._known, key=lambda muscle: (muscle.side != (self.side or muscle.side), muscle.value))
        return [self._row(muscle) for muscle in (*known, *(each for each in MUSCLES if each not in known))]

    @property
    def _known(self) -> set[Muscle]:
        return {*self.muscles, *self.contours.checks.verdicts}

    @property
    def differences(self) -> list[dict[str, Any]]:
        return [
            {"muscle": muscle.name, **relative_differences(each, self.muscles.get(muscle))}
            for muscle, each in self.reference.items()
        ]

    @property
    def notes(self) -> list[str]:
        """What a reader of the figures must know."""
        contours, notes = self.contours, []
        if self.prescription.effective:
            notes.append(
                "The dose is of type EFFECTIVE: it is weighted for biological effect, as for protons or EQD2. "
                "Every figure is in those weighted Gy, and is not compared with the marks, which are for physical dose."
            )
        ours = contours.labels.frame_of_reference or (contours.scan and contours.scan.frame_of_reference)
        if not (ours and self.dose.frame_of_reference):
            notes.append(
                "The contours or the dose name no frame of reference, so it is taken on trust that they share one."
            )
        if not self.prescription.dose_gy and any(metric.level_unit == "%" for metric in self.metrics):
            notes.append("Volumes at a share of the prescription are left empty; give --prescription for them.")
        titles: dict[str, list[str]] = {}
        for muscle in MUSCLES:
            if reason := self._reason(muscle):
                titles.setdefault(reason, []).append(muscle.title)
        return notes + [f"{reason[0].upper()}{reason[1:]}: {', '.join(names)}." for reason, names in titles.items()]

    def _reason(self, muscle: Muscle) -> str:
        verdict, found = self.contours.checks.verdicts.get(muscle), self.muscles.get(muscle)
        if verdict and verdict.kind != "measured":
            return f"no figures for a muscle that is {verdict.kind} ({verdict.reason})"
        if found is None:
            return NOT_OUTLINED
        if found.histogram is None:
            return f"no figures, because the dose grid covers under {MIN_COVERED_PERCENT}%"
        return "figures for the part that the dose grid covers" if found.covered_percent < 100 else ""

    def _row(self, muscle: Muscle) -> dict[str, Any]:
        found, planned = self.muscles.get(muscle), self.prescription
        histogram = found.histogram if found else None
        figures = {metric.column: histogram and metric.of(histogram, planned.dose_gy) for metric in self.metrics}
        marked = found is not None and self.side in (None, muscle.side)
        mark_gy = MEAN_MARKS_GY.get(muscle.kind) if marked else None
        compared = self.side and mark_gy and histogram and not planned.effective
        return {
            "muscle": muscle.name,
            "laterality": self.laterality(muscle),
            "volume_cm3": found and found.volume_cm3,
            "covered_percent": found and found.covered_percent,
            **figures,
            "published_mark": _V68_MARK if marked and muscle.kind == "medial_pterygoid" else None,
            "mean_mark_gy": mark_gy,
            "over_mean_mark": ("yes" if figures["mean_gy"] > mark_gy else "no") if compared else None,  # type: ignore[operator]
            "prescription_gy": planned.dose_gy,
            "fractions": planned.fractions,
            "dose_type": planned.dose_type,
            "reason": self._reason(muscle),
        }
