"""The files that sum up an output folder: measurements.csv, failures.csv and index.html."""

import base64
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

from ...io.write.to_text import renew_csv, write_csv
from ..step4_measure.measurements import Measurement
from ..step5_report.pages import write_page
from .case_folder import read_record
from .case_parts import THUMBNAIL_NAME
from .records import verdicts_of


@dataclass(frozen=True)
class CaseOutcome:
    case: str
    status: Literal["done", "skipped", "doubtful", "refused"]
    """``skipped`` was done before; ``doubtful`` has a doubtful muscle; ``refused`` has no result."""
    cause: str = ""
    summary: str = field(default="", compare=False)
    """What the log says of a case that has a result."""

    @property
    def ok(self) -> bool:
        return self.status in ("done", "skipped")


def write_summary(output: Path, outcomes: list[CaseOutcome], *, measure: bool, report: bool) -> None:
    """Sum up every case in the folder, whichever run made it, and list what this run could not do."""
    folders = sorted(path for path in output.iterdir() if path.is_dir())
    records = {folder.name: record for folder in folders if (record := read_record(folder))}
    failures = [{"case": each.case, "status": each.status, "cause": each.cause} for each in outcomes if not each.ok]
    renew_csv(output / "failures.csv", failures)
    if records and (measure or (output / "measurements.csv").exists()):
        rows = ({"case": name, **row} for name, record in records.items() for row in _measurements(record))
        write_csv(output / "measurements.csv", rows, ["case", *(each.name for each in fields(Measurement))])
    if report or (output / "index.html").exists():
        cases = [_entry(output / name, record) for name, record in records.items()]
        cases.sort(key=lambda case: (not case["checks"]["failures"], not case["checks"]["notes"]))
        refused = [outcome for outcome in outcomes if outcome.status == "refused"]
        write_page(output / "index.html", "index.html", cases=cases, refused=refused)


def _measurements(record: dict[str, Any]) -> list[dict[str, Any]]:
    """A record's rows. Those of 0.2.0 lack the verdicts."""
    verdicts = {
        muscle.name: {"verdict": each.kind, "reason": each.reason} for muscle, each in verdicts_of(record).items()
    }
    return [{**verdicts.get(row["muscle"], {}), **row} for row in record["measurements"]]


def _entry(folder: Path, record: dict[str, Any]) -> dict[str, Any]:
    thumbnail = folder / THUMBNAIL_NAME
    return {
        "name": folder.name,
        "checks": record["checks"],
        "rows": {row["muscle"]: row for row in _measurements(record)},
        "thumbnail": base64.b64encode(thumbnail.read_bytes()).decode() if thumbnail.is_file() else None,
    }
