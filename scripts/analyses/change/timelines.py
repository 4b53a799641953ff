"""Sorting a cohort's cases into each patient's visits."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from ...core.errors import InputError
from ...pipeline.cohort.given import Case
from ..groups.cohort_tables import Fault, Faults
from .visit_order import in_time_order, tells_time


@dataclass(frozen=True)
class Stop:
    """A case on its patient's timeline."""

    case: Case
    visit: str
    slot: str
    """The name under which the visits of different patients are summarised together."""


@dataclass(frozen=True)
class Timeline:
    patient: str
    stops: list[Stop]

    def first(self, column: str) -> str:
        """What is true of a patient may be written on one row only, so the earliest visit that has it counts."""
        return next((value for stop in self.stops if (value := stop.case.columns.get(column))), "")

    @property
    def pairs(self) -> list[tuple[Stop, Stop]]:
        """Each later visit with the first, and with the one before it."""
        stops = [stop for stop in self.stops if stop.case.record]
        return [(stops[early], stops[late]) for late in range(1, len(stops)) for early in sorted({0, late - 1})]


def timelines_of(cases: list[Case], faults: Faults) -> list[Timeline]:
    """Cases that cannot be paired are added to ``faults``."""
    named = any("patient" in case.columns for case in cases)
    patients: dict[str, list[tuple[str, Case]]] = defaultdict(list)
    for case in cases:
        patient, visit = (case.columns.get(key, "") for key in ("patient", "visit")) if named else _from_name(case.name)
        if patient:
            patients[patient].append((visit, case))
        elif case.record:
            faults.found.append(Fault(case.name, "unpaired", "it has no patient"))
    if not any(len(visits) > 1 for visits in patients.values()):
        raise InputError("it has no patient with two visits; give a manifest with the columns scan, patient and visit")
    spellings = {visit.casefold(): visit for visits in reversed(patients.values()) for visit, _ in visits}
    # Dates and the like differ from patient to patient, and are of no use for summaries.
    shared = "" not in spellings and len(spellings) < 2 * max(map(len, patients.values()))
    timelines = []
    for patient, visits in patients.items():
        visits = _unambiguous(visits, faults)
        ordered = (visits[place] for place in in_time_order([visit for visit, _ in visits]))
        stops = [
            Stop(case, visit, spellings[visit.casefold()] if shared else f"visit {number}")
            for number, (visit, case) in enumerate(ordered, 1)
        ]
        timelines.append(Timeline(patient, stops))
        if not timelines[-1].pairs:
            cause = f"the patient {patient} has no other visit with a result"
            faults.found += [Fault(stop.case.name, "unpaired", cause) for stop in stops if stop.case.record]
    return timelines


def _from_name(name: str) -> tuple[str, str]:
    """The patient and visit of a case such as ``P01_T0``, which a scan gets that lies as ``P01/T0.nii.gz``."""
    words = name.split("_")
    for place, word in enumerate(words):
        if place and not word.isdecimal() and tells_time(word):
            rest = "_".join(words[place:])
            return "_".join(words[:place]), rest if tells_time(rest) else word
    return "", ""


def _unambiguous(visits: list[tuple[str, Case]], faults: Faults) -> list[tuple[str, Case]]:
    uses = Counter(visit.casefold() for visit, case in visits if visit and case.record)
    for visit, case in visits:
        if uses[visit.casefold()] > 1:
            faults.found.append(Fault(case.name, "refused", f"its patient has another case for the visit {visit}"))
    return [(visit, case) for visit, case in visits if uses[visit.casefold()] <= bool(case.record)]
