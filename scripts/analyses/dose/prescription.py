"""What was prescribed, and what kind of dose a grid holds. Only numbers are taken from a plan, never its text."""

from dataclasses import dataclass

from pydicom.dataset import Dataset

from .dose_grid import Dose


@dataclass(frozen=True)
class Prescription:
    dose_gy: float | None = None
    """That of the target which gets most."""
    fractions: int | None = None
    dose_type: str | None = None

    @property
    def effective(self) -> bool:
        return self.dose_type == "EFFECTIVE"

    @property
    def sentence(self) -> str:
        fractions = f"{self.fractions} fraction{'s' * (self.fractions != 1)}" if self.fractions else None
        if self.dose_gy:
            return f"Prescription: {self.dose_gy:.4g} Gy in {fractions or 'an unknown number of fractions'}."
        if not fractions:
            return "The prescription and the number of fractions are unknown: no plan with this dose states them."
        return f"The plan has {fractions}, and states no prescription."


def prescription_of(dose: Dose) -> Prescription:
    """From the plans that the dose refers to; for a sum of several, their totals."""
    kinds = {header.get("DoseType") for header in dose.headers}
    dose_type = next((kind for kind in ("EFFECTIVE", "PHYSICAL") if kind in kinds), None)
    found = {plan.get("SOPInstanceUID"): plan for plan in dose.plans}
    references = (each for header in dose.headers for each in header.get("ReferencedRTPlanSequence") or [Dataset()])
    uids = {reference.get("ReferencedSOPInstanceUID") for reference in references}
    if not uids or not uids <= found.keys():
        return Prescription(dose_type=dose_type)
    groups = [group for uid in uids for group in found[uid].get("FractionGroupSequence", ())]
    counts = [_number(group, "NumberOfFractionsPlanned") for group in groups]
    dose_gy = _total([_highest_target_gy(found[uid]) for uid in uids])
    return Prescription(dose_gy, int(_total(counts) or 0) or None, dose_type)


def _highest_target_gy(plan: Dataset) -> float:
    """A plan states it once for all fraction groups, or for each of them."""

    def highest(holder: Dataset, sequence: str) -> float:
        return max((_number(each, "TargetPrescriptionDose") for each in holder.get(sequence, ())), default=0)

    by_group = [highest(group, "ReferencedDoseReferenceSequence") for group in plan.get("FractionGroupSequence", ())]
    return highest(plan, "DoseReferenceSequence") or _total(by_group) or 0


def _number(dataset: Dataset, keyword: str) -> float:
    """0 where a value is missing or malformed: the dose is of use without it."""
    try:
        return max(0, float(dataset.get(keyword) or 0))
    except (TypeError, ValueError):
        return 0


def _total(parts: list[float]) -> float | None:
    return sum(parts) if parts and all(parts) else None
