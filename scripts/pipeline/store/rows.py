"""What one case adds to the tables and the index of its output folder."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from ...core.landmarks import Landmarks
from ...core.structures import MUSCLES
from ...io.write.to_markups import landmark_rows
from ...io.write.to_text import csv_cells
from ..step4_measure.at_levels import LevelMeasurement
from ..step4_measure.measurements import Measurement
from ..step4_measure.measures import Measures
from .case_columns import RESULTS, yes_or_no
from .identity import SHORT_FINGERPRINT
from .record import Record

ROW_END = b"\x1e"
"""Ends each rendered row. The columns of a manifest go in its place."""

CASES, SARCOPENIA = "cases.csv", "sarcopenia.csv"
TABLES = {
    "measurements.csv": (
        "case",
        *(each.name for each in fields(Measurement)),
        *("corrected", "revised_percent", "review", "review_note"),
    ),
    "levels.csv": ("case", *(each.name for each in fields(LevelMeasurement)), "corrected"),
    "landmarks.csv": ("case", "landmark", "l_mm", "p_mm", "s_mm"),
    SARCOPENIA: ("case", *Measures().sarcopenia_row(), "corrected"),
    CASES: tuple(column.name for column in RESULTS),
}


def rendered_rows(name: str, record: Record) -> dict[str, bytes]:
    """A case's rows of each table, as CSV."""
    measures, corrected = record.measures, {"corrected": yes_or_no(record.corrected)}
    too_old = {} if measures.levels else {"reason": "it has not been measured at levels; run mastiseg measure"}
    rows: dict[str, Iterable[Mapping[str, Any]]] = {
        "measurements.csv": _measurements(record),
        "levels.csv": (vars(row) | corrected for row in measures.levels),
        "landmarks.csv": _landmarks(record),
        SARCOPENIA: [measures.sarcopenia_row() | corrected | too_old],
        CASES: [{column.name: column.cell(record) for column in RESULTS}],
    }
    lines = {
        file: [csv_cells(map({**row, "case": name}.get, TABLES[file])) for row in each] for file, each in rows.items()
    }
    return {file: b"".join(line.replace(ROW_END, b" ") + ROW_END for line in each) for file, each in lines.items()}


def overview_of(record: Record) -> dict[str, Any]:
    """The little that the lists of all cases need."""
    checks, source = record.checks, record.scan.source
    return {
        "fingerprint": record.scan.fingerprint[:SHORT_FINGERPRINT],
        "source": source.path if source else record.scan.file,
        "columns": record.columns,
        "measured": record.wanted.measure,
        "report": "report" in record.parts,
        "doubts": record.open_doubts,
        "notes": checks.notes,
        "verdicts": {muscle.name: verdict.kind for muscle, verdict in checks.verdicts.items()},
        "volumes_ml": {row.muscle: row.volume_ml for row in record.measures.muscles},
        "certainty": min(record.outlines.certainty.values(), default=None),
        "corrected": record.corrected,
        "review": record.review.outcome,
        "revision": record.revision,
    }


def _landmarks(record: Record) -> list[dict[str, Any]]:
    landmarks, to_header = record.outlines.landmarks, record.scan.to_header
    points_mm = Landmarks.from_json(landmarks).points_mm if landmarks else {}
    return landmark_rows(points_mm, None if to_header is None else np.array(to_header))


def _measurements(record: Record) -> Iterator[dict[str, Any]]:
    muscles = {muscle.name: muscle for muscle in MUSCLES}
    for row in record.measures.muscles:
        revised = record.outlines.revised_percent.get(row.muscle, None if record.corrected else 0.0)
        yield {
            **vars(row),
            "corrected": yes_or_no(revised != 0),
            "revised_percent": revised,
            "review": record.review.outcome_of(muscles[row.muscle]),
            "review_note": record.review.muscle_notes.get(row.muscle),
        }
