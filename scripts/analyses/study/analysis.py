"""A study's tables. A patient's sides and scans are averaged first, so that each patient counts once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from itertools import combinations

import numpy as np

from ...core.structures import KINDS, MUSCLES
from ..groups.statistics import agreement, chi_square, describe, normalised_score
from ..groups.strata import Row, paired
from .observations import Observations
from .plan import Plan

GROUPS = (*KINDS, "all")
SCORED = {"dice": 1.0, "hd95_mean_of_directions_mm": 0.0, "surface_distance_mean_of_directions_mm": 0.0}
"""The measures of the normalised score, each with its perfect value."""
TESTED = ("dice", "hd95_mm", "average_surface_distance_mm")
DESCRIBED = (
    *TESTED,
    *("recall", "precision", "hausdorff_mm", "hd95_mean_of_directions_mm", "surface_distance_mean_of_directions_mm"),
    *("surface_dice_1mm", "average_hausdorff_mm", "background_dice", "mean_dice_both_sides_and_background"),
    *("revised_percent", "volume_error_percent"),
)
DOSE_MEASURES = ("d98_percent", "d95_percent", "d50_percent", "d2_percent")

_KIND_OF = {muscle.name: muscle.kind for muscle in MUSCLES}


def by_patient(rows: Iterable[Row], measure: str, kind: str = "all", method: str | None = None) -> dict[str, float]:
    """Each patient's mean of a measure, over one kind of muscle and for one method."""
    values = defaultdict(list)
    for row in rows:
        wanted = method in (None, row["method"]) and (kind == "all" or _KIND_OF[row["muscle"]] == kind)
        if wanted and row[measure] is not None:
            values[row["patient"]].append(row[measure])
    return {patient: float(np.mean(each)) for patient, each in sorted(values.items())}


def modality_pairs(
    seen: Observations, plan: Plan, measure: str, kind: str, method: str
) -> tuple[list[float], list[float]]:
    """The CBCT and the CT values of the patients who have both."""
    cbct, ct = (
        by_patient((row for row in seen.metrics if plan.modalities.get(row["case"]) == modality), measure, kind, method)
        for modality in ("CBCT", "CT")
    )
    return paired(cbct, ct)


def volume_pairs(seen: Observations, kind: str, method: str) -> tuple[list[float], list[float]]:
    return paired(*(by_patient(seen.metrics, each, kind, method) for each in ("volume_ml", "reference_volume_ml")))


def kinds_in(rows: list[Row]) -> list[str]:
    return [kind for kind in GROUPS if by_patient(rows, "dice", kind)]


def study_tables(seen: Observations, plan: Plan) -> dict[str, list[Row]]:
    """Every table of statistics, by file name. Those that the study has no data for are empty."""
    cells = [(method, kind) for method in plan.methods for kind in kinds_in(seen.metrics)]
    return {
        "summary": _descriptions(seen.metrics, DESCRIBED),
        "paired_tests": _tests(seen.metrics, TESTED),
        "volume_agreement": [
            {"method": method, "muscle": kind, **asdict(agreement(*volume_pairs(seen, kind, method)))}
            for method, kind in cells
        ],
        "cbct_against_ct": [
            {"method": method, "muscle": kind, "measure": measure, **asdict(agreement(*pairs))}
            for method, kind in cells
            for measure in ("dice", "volume_ml")
            if (pairs := modality_pairs(seen, plan, measure, kind, method))[0]
        ],
        "observer_agreement": _descriptions(seen.observer_metrics, tuple(SCORED)),
        "scores": list(_scores(seen, plan)),
        "chi_square": list(_chi_squares(seen, plan)),
        "dose_summary": _descriptions(seen.doses, DOSE_MEASURES),
        "dose_tests": _tests(seen.doses, DOSE_MEASURES),
        "time": [
            {"method": method, "measure": "seconds", **asdict(describe(list(times.values())))}
            for method in plan.methods
            if (times := by_patient(seen.times, "seconds", method=method))
        ],
    }


def _methods_in(rows: list[Row]) -> list[str]:
    return list(dict.fromkeys(row["method"] for row in rows))


def _descriptions(rows: list[Row], measures: tuple[str, ...]) -> list[Row]:
    return [
        {"method": method, "muscle": kind, "measure": measure, **asdict(describe(list(values.values())))}
        for measure in measures
        for method in _methods_in(rows)
        for kind in GROUPS
        if (values := by_patient(rows, measure, kind, method))
    ]


def _tests(rows: list[Row], measures: tuple[str, ...]) -> list[Row]:
    return [
        {"method": one, "against": other, "muscle": kind, "measure": measure, **asdict(agreement(*pairs))}
        for measure in measures
        for one, other in combinations(_methods_in(rows), 2)
        for kind in GROUPS
        if (pairs := paired(by_patient(rows, measure, kind, one), by_patient(rows, measure, kind, other)))[0]
    ]


def _observer_mean(seen: Observations, measure: str, kind: str) -> float | None:
    return describe(list(by_patient(seen.observer_metrics, measure, kind).values())).mean


def _worse_count(seen: Observations, method: str, kind: str) -> tuple[int, int]:
    dice, usual = by_patient(seen.metrics, "dice", kind, method), _observer_mean(seen, "dice", kind) or 0
    return sum(value < usual for value in dice.values()), len(dice)


def _score(seen: Observations, method: str, kind: str, *, pooled: bool) -> float | None:
    """The mean over patients, muscles and measures of the score against the observers' agreement."""
    scores = []
    for each in KINDS if kind == "all" else [kind]:
        for measure, perfect in SCORED.items():
            usual = _observer_mean(seen, measure, "all" if pooled else each)
            for patient, value in by_patient(seen.metrics, measure, each, method).items():
                score = None if usual is None else normalised_score(value, usual, perfect)
                if score is None:
                    return None
                scores.append({"method": method, "patient": patient, "score": score})
    return describe(list(by_patient(scores, "score").values())).mean


def _scores(seen: Observations, plan: Plan) -> Iterator[Row]:
    for method in plan.methods:
        for kind in kinds_in(seen.observer_metrics):
            worse, count = _worse_count(seen, method, kind)
            score = _score(seen, method, kind, pooled=False)
            yield {
                "method": method,
                "muscle": kind,
                "patients": count,
                "score": score,
                "score_pooled": _score(seen, method, kind, pooled=True),
                "worse_than_observers_percent": 100 * worse / count if count else None,
                "note": "" if score is not None else "the observers agree perfectly, or one of them lacks a muscle",
            }


def _chi_squares(seen: Observations, plan: Plan) -> Iterator[Row]:
    for one, other in combinations(plan.methods, 2):
        for kind in kinds_in(seen.observer_metrics):
            worse, totals = zip(_worse_count(seen, one, kind), _worse_count(seen, other, kind), strict=True)
            yield {"method": one, "against": other, "muscle": kind, **asdict(chi_square(worse, totals))}
