"""Which RTDOSE files add up to all that was planned. None is ever dropped unless another holds its dose."""

from collections import defaultdict
from collections.abc import Sequence

from pydicom.dataset import Dataset

from ...core.errors import InputError
from ...io.read.dicom.elements import code, items, number, whole
from ...io.read.dicom.frames import frame_count
from ...io.read.dicom.headers import DicomFile

GY_PER_UNIT = {"GY": 1.0, "CGY": 0.01}

_SUMMATIONS = ("MULTI_PLAN", "PLAN", "FRACTION", "BEAM")
_PARTS_OF_A_SESSION = ("FRACTION_SESSION", "BEAM_SESSION", "CONTROL_POINT", "RECORD", "BRACHY", "BRACHY_SESSION")

Beam = tuple[int, int]
"""A fraction group's number and a beam's."""


def plan_total(files: list[DicomFile], plans: Sequence[Dataset], *, sum_plans: bool) -> list[DicomFile]:
    doses = _usable(files)
    sums = [each for each in doses if _summation(each) == "MULTI_PLAN"]
    summed = {uid for each in sums for uid in _plan_uids(each)}
    by_plan: dict[frozenset[str], list[DicomFile]] = defaultdict(list)
    for each in doses:
        # A sum that does not name its plans is taken to hold them all.
        if each in sums or not (sums and (not summed or _plan_uids(each) <= summed)):
            by_plan[_plan_uids(each)].append(each)
    if len(by_plan) > 1 and not sum_plans:
        raise InputError(
            f"it holds the doses of {len(by_plan)} plans, which may be a course and its boost, or alternatives; "
            "pass --sum-plans if all were given, or give the files of one"
        )
    if sum(map(len, by_plan)) > len(frozenset().union(*by_plan)):
        raise InputError("it holds several sums of plans that share a plan; give the file of one")
    return [file for uids, own in by_plan.items() for file in _total(own, plans, sum_plans and not uids)]


def _usable(files: list[DicomFile]) -> list[DicomFile]:
    grids = (file for file in files if code(file.header, "Modality") == "RTDOSE" and "Rows" in file.header)
    doses = list({code(file.header, "SOPInstanceUID") or id(file): file for file in grids}.values())
    if not doses:
        raise InputError("it holds no RTDOSE grid")
    doses = [
        each
        for each in doses
        if code(each.header, "DoseUnits") in GY_PER_UNIT and code(each.header, "DoseType") != "ERROR"
    ]
    if not doses:
        raise InputError("its dose is in relative units, has none, or is a difference; export it in Gy")
    if all(frame_count(each.header) == 1 for each in doses):
        found = f"split into {len(doses)} files of one plane each" if len(doses) > 1 else "a single plane"
        raise InputError(f"its dose is {found}; export it as one 3D grid")
    if known := [each for each in doses if _summation(each) in _SUMMATIONS and frame_count(each.header) > 1]:
        return known
    if _summation(doses[0]) in _PARTS_OF_A_SESSION:
        raise InputError("its dose is that of one session, control point or source, not of the whole plan")
    raise InputError("it does not say what it is the dose of (DoseSummationType); export the plan's total dose")


def _summation(dose: DicomFile) -> str:
    return code(dose.header, "DoseSummationType")


def _plan_uids(dose: DicomFile) -> frozenset[str]:
    return frozenset(code(each, "ReferencedSOPInstanceUID") for each in items(dose.header, "ReferencedRTPlanSequence"))


def _total(doses: list[DicomFile], plans: Sequence[Dataset], several_plans: bool) -> list[DicomFile]:
    """The files whose sum is the dose of one plan, or of one sum of plans."""
    kind = min(map(_summation, doses), key=_SUMMATIONS.index)
    parts = [each for each in doses if _summation(each) == kind]
    if kind in ("MULTI_PLAN", "PLAN"):
        if len(parts) > 1 and not several_plans:
            raise InputError(f"it holds {len(parts)} plan doses; give the file of one")
        return parts
    plan = next((each for each in plans if {code(each, "SOPInstanceUID")} == _plan_uids(parts[0])), None)
    if plan is None:
        raise InputError(
            "it holds the dose of single beams or fraction groups; give a folder with all of one plan's and its RTPLAN"
        )
    planned = _planned_beams(plan)
    given = [beam for part in parts for beam in _dosed_beams(part, planned)]
    if not planned or sorted(given) != sorted(planned):
        raise InputError(
            f"its doses cover {len(set(given))} of the plan's {len(planned)} beams, and each is needed once"
        )
    return parts


def _planned_beams(plan: Dataset) -> list[Beam]:
    """The beams that deliver dose."""
    beams = [*items(plan, "BeamSequence"), *items(plan, "IonBeamSequence")]
    idle = {whole(beam, "BeamNumber") for beam in beams if code(beam, "TreatmentDeliveryType") not in ("TREATMENT", "")}
    return [
        (whole(group, "FractionGroupNumber"), whole(beam, "ReferencedBeamNumber"))
        for group in items(plan, "FractionGroupSequence")
        for beam in items(group, "ReferencedBeamSequence")
        if whole(beam, "ReferencedBeamNumber") not in idle and number(beam, "BeamMeterset") != 0
    ]


def _dosed_beams(dose: DicomFile, planned: list[Beam]) -> list[Beam]:
    groups = items(dose.header, "ReferencedRTPlanSequence", "ReferencedFractionGroupSequence")
    if not groups and _summation(dose) == "FRACTION" and len({group for group, _ in planned}) == 1:
        return planned
    beams = []
    for group in groups:
        numbers = {whole(beam, "ReferencedBeamNumber") for beam in items(group, "ReferencedBeamSequence")}
        own = [beam for beam in planned if beam[0] == whole(group, "ReferencedFractionGroupNumber")]
        beams += [beam for beam in own if beam[1] in numbers or not (numbers or _summation(dose) == "BEAM")]
    return beams
