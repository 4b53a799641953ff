"""Measuring everything that a study compares, case by case."""

from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from tqdm import tqdm

from ...core.errors import InputError, naming
from ...io.read.labels import read_labels
from ...io.read.names import case_name, visible_children
from ...io.read.scans import require_exists
from ...pipeline.store.record_file import read_record
from ..dose.dose_grid import read_dose
from ..dose.histogram import muscle_doses, relative_differences
from ..evaluate.compare import compare_files, find_masks
from ..evaluate.metric_tables import metric_rows
from ..evaluate.metrics import compare_masks
from ..groups.strata import Row
from .plan import Plan


@dataclass(frozen=True)
class Observations:
    """Long tables. Every row has a ``case``, its ``patient`` and the ``method``, or pair of observers."""

    metrics: list[Row]
    observer_metrics: list[Row]
    doses: list[Row]
    times: list[Row]
    notes: list[str]


def observe(plan: Plan) -> Observations:
    references = find_masks(plan.reference)
    if unknown := (plan.patients.keys() | plan.modalities.keys()) - references.keys():
        raise InputError(f"the study lists cases that {plan.reference} lacks: {', '.join(sorted(unknown))}")
    masks = {name: find_masks(folder) for name, folder in plan.methods.items()}
    seen = Observations([], [], [], [], [])

    def tagged(method: str, rows: list[Row]) -> list[Row]:
        return [{"method": method, "case": row["case"], "patient": plan.patient(row["case"]), **row} for row in rows]

    for name, ours in masks.items():
        if not ours.keys() & references.keys():
            raise InputError(f"no case in {plan.methods[name]} has a partner in {plan.reference}")
        if absent := sorted(references.keys() - ours.keys()):
            seen.notes.append(f"{name} has no mask for {', '.join(absent)}; those muscles count as missed.")
        if spare := sorted(ours.keys() - references.keys()):
            seen.notes.append(f"Left out of {name}, for want of a reference: {', '.join(spare)}.")
        metrics = {
            case: compare_files(ours[case], path) if case in ours else compare_masks(None, read_labels(path))
            for case, path in tqdm(references.items(), desc=name, unit="case", disable=None)
        }
        seen.metrics.extend(tagged(name, metric_rows(metrics)))
        recorded = {case: record.seconds for case, path in ours.items() if (record := read_record(path.parent))}
        times = recorded | plan.seconds.get(name, {})
        seen.times.extend(tagged(name, [{"case": c, "seconds": t} for c, t in times.items() if t and c in references]))

    observers = {name: find_masks(folder) for name, folder in plan.observers.items()}
    for (one, ours), (other, theirs) in combinations(observers.items(), 2):
        metrics = {case: compare_files(ours[case], theirs[case]) for case in ours.keys() & theirs.keys()}
        seen.observer_metrics.extend(tagged(f"{one} and {other}", metric_rows(metrics)))

    for case, path in _dose_files(plan.doses, references, seen.notes).items():
        for name, rows in _dose_rows(case, path, references[case], masks).items():
            seen.doses.extend(tagged(name, rows))
    return seen


def _dose_files(folder: Path | None, references: dict[str, Path], notes: list[str]) -> dict[str, Path]:
    if folder is None:
        return {}
    with naming(folder):
        require_exists(folder)
    files = {case_name(path).removesuffix("_dose"): path for path in visible_children(folder)}
    if absent := sorted(references.keys() - files.keys()):
        notes.append(f"There is no dose for {', '.join(absent)}.")
    return {case: files[case] for case in references if case in files}


def _dose_rows(case: str, path: Path, reference: Path, masks: dict[str, dict[str, Path]]) -> dict[str, list[Row]]:
    dose, rows = read_dose(path), {}
    with naming(path):
        true = muscle_doses(read_labels(reference), dose)
        for name, ours in masks.items():
            found = muscle_doses(read_labels(ours[case]), dose) if case in ours else {}
            rows[name] = [
                {
                    "case": case,
                    "muscle": muscle.name,
                    **relative_differences(each, found.get(muscle)),
                }
                for muscle, each in true.items()
            ]
    return rows
