"""How often a wrong volume is given, and how often a right one is withheld, on altered heads.

python benchmarks/trust.py DATASET [--section test] [--cases a,b] [--weights PATH] [--repeats 7] [--rows FILE.csv]

The cases must be ones that the weights were not trained on.
"""

from pathlib import Path
from typing import Any

import fire
import numpy as np
from scipy.stats import mannwhitneyu

import mastiseg
from alterations import ALTERATIONS, altered
from mastiseg.io.read.datasets import find_cases, name_of
from mastiseg.io.read.labelled_case import read_labelled_case
from mastiseg.io.write.to_text import write_csv
from mastiseg.pipeline.step3_check.field_of_view import cut_muscles
from mastiseg.pipeline.step3_check.findings import Inspection
from timing import table

WRONG = 0.2


def observe(segmenter: mastiseg.Segmenter, record: dict[str, Any], repeats: int) -> list[dict[str, Any]]:
    """A row for each alteration of a case, and each muscle that its unaltered scan shows whole."""
    case, rows = read_labelled_case(record), []
    whole = [muscle for muscle in case.labels.boxes if muscle not in cut_muscles(case.scan, case.labels)]
    draws = [
        (ALTERATIONS[0], 0),
        *((alteration, repeat) for alteration in ALTERATIONS[1:] for repeat in range(repeats)),
    ]
    for number, (alteration, _) in enumerate(draws):
        scan, labels, true_ml = altered(
            case.scan, case.labels, alteration, sum(name_of(record).encode()) * 1000 + number
        )
        facts = {"case": name_of(record), "alteration": alteration.__name__, "draw": number}
        try:
            result = segmenter.outline(scan)
        except mastiseg.InputError as error:
            rows += [{**facts, "muscle": muscle.name, "verdict": "refused", "reason": str(error)} for muscle in whole]
            continue
        evidence = Inspection(scan, result.labels, result.to_head).evidence
        for muscle in whole:
            ours, theirs, verdict = (
                result.labels.values == muscle.value,
                labels.values == muscle.value,
                result.verdicts[muscle.name],
            )
            row = {**facts, "muscle": muscle.name, "verdict": verdict.kind, "reason": verdict.reason}
            row |= {"volume_ml": result.labels.volumes_ml.get(muscle, 0.0), "true_ml": float(true_ml[muscle.value])}
            row |= {"dice": 2 * float((ours & theirs).sum()) / max(ours.sum() + theirs.sum(), 1)}
            rows.append(
                row
                | {"certainty": result.certainty.get(muscle)}
                | (vars(evidence[muscle]) if muscle in evidence else {})
            )
    return rows


def is_wrong(row: dict[str, Any]) -> bool:
    return row["verdict"] == "measured" and abs(row["volume_ml"] - row["true_ml"]) > WRONG * row["true_ml"]


def main(
    dataset: str,
    section: str = "test",
    cases: Any = (),
    weights: str | None = None,
    repeats: int = 7,
    rows: str | None = None,
) -> None:
    segmenter, wanted = mastiseg.Segmenter(weights=weights), [cases] if isinstance(cases, str) else cases
    records = [record for record in find_cases(dataset, section) if not wanted or name_of(record) in wanted]
    seen = [row for record in records for row in observe(segmenter, record, repeats)]
    if rows:
        write_csv(Path(rows), seen)
    kinds = ("measured", "cut", "absent", "doubtful", "refused")
    line = table("Alteration", "Scans", *(kind.capitalize() for kind in kinds), "Measured, and over 20% off")
    groups = {each.__name__: [row for row in seen if row["alteration"] == each.__name__] for each in ALTERATIONS}
    for name, group in (groups | {"All altered": [row for row in seen if row["draw"]]}).items():
        counts = (sum(row["verdict"] == kind for row in group) for kind in kinds)
        line(name, len({(row["case"], row["draw"]) for row in group}), *counts, sum(map(is_wrong, group)))
    rated = [row for row in seen if row.get("certainty") is not None]
    poor, sound = ([row["certainty"] for row in rated if (row["dice"] < 0.8) == which] for which in (True, False))
    area = mannwhitneyu(sound, poor).statistic / len(sound) / len(poor) if poor else np.nan
    print(
        f"\nCertainty tells the {len(poor)} muscles with Dice under 0.8 from the other {len(sound)}: area {area:.3f}."
    )


if __name__ == "__main__":
    fire.Fire(main)
