"""``record.json``: format 2, and the migration from format 1."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from ...core.errors import OutputError
from ...core.options import FORMATS
from ...core.segmentation import NOT_FOUND, Checks, Verdict
from ...core.structures import MUSCLES, Muscle
from ..step4_measure.measurements import Measurement
from ..step4_measure.measures import Measures
from .ledger import Ledger
from .record import Outlines, Record, Review, ScanFacts, Source, Wanted

RECORD_NAME = "record.json"
RECORD_FORMAT = 2

_FIELD_OF_VIEW_1 = {"cut": "cut by the field of view", "outside": "outside the field of view"}


def read_record(folder: Path) -> Record | None:
    """A case's record; None if the folder is not a case's."""
    path = folder / RECORD_NAME
    if not path.is_file():
        return None
    try:
        facts = json.loads(path.read_bytes())
        if not isinstance(facts, dict) or not {"format", "scan", "files"} <= facts.keys():
            return None
        if facts["format"] > RECORD_FORMAT:
            raise OutputError(f"{path} was written by a later release of mastiseg; upgrade to open it")
        return _from_format_1(facts) if facts["format"] == 1 else _from_json(facts)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise OutputError(f"{path} is damaged; restore it, or move the case's folder away to make it anew") from error


def method_sha256(method: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(method, sort_keys=True).encode()).hexdigest()


def record_json(record: Record) -> dict[str, Any]:
    """``checks``, ``certainty`` and ``method_sha256`` follow from the rest, and are there for other programs."""
    facts = {
        each.name: getattr(record, each.name) for each in fields(record) if each.name not in ("ledger", "measures")
    }
    return {
        "format": RECORD_FORMAT,
        "checks": record.checks.as_json(),
        "certainty": record.outlines.certainty,
        "method_sha256": method_sha256(record.method) if record.method else None,
        **facts,
        **{name: asdict(facts[name]) for name in ("scan", "review", "wanted")},
        "outlines": _outlines_json(record.outlines),
        "model": "as outlines" if record.model == record.outlines else record.model and _outlines_json(record.model),
        "measurements": [vars(row) for row in record.measures.muscles],
        "levels": [vars(row) for row in record.measures.levels],
        **asdict(record.ledger),
    }


def _outlines_json(outlines: Outlines) -> dict[str, Any]:
    verdicts = {muscle.name: asdict(verdict) for muscle, verdict in outlines.checks.verdicts.items()}
    return {**vars(outlines), "checks": {"verdicts": verdicts, "remarks": outlines.checks.remarks}}


def _outlines_from(facts: dict[str, Any]) -> Outlines:
    return Outlines(**{**facts, "checks": Checks(_verdicts(facts["checks"]), tuple(facts["checks"]["remarks"]))})


def _verdicts(checks: dict[str, Any]) -> dict[Muscle, Verdict]:
    return {
        muscle: Verdict(**checks["verdicts"][muscle.name]) for muscle in MUSCLES if muscle.name in checks["verdicts"]
    }


def _from_json(facts: dict[str, Any]) -> Record:
    source, model, outlines = facts["scan"]["source"], facts["model"], _outlines_from(facts["outlines"])
    typed = {
        "scan": ScanFacts(**{**facts["scan"], "source": source and Source(**source)}),
        "outlines": outlines,
        "model": outlines if model == "as outlines" else model and _outlines_from(model),
        "review": Review(**facts["review"]),
        "wanted": Wanted(**facts["wanted"]),
        "measures": Measures.from_json({"muscles": facts["measurements"], "levels": facts["levels"], "profiles": ()}),
        "ledger": Ledger(facts["files"], facts["replaced"], facts["adopted"]),
    }
    facts = facts | typed
    return Record(**{each.name: facts[each.name] for each in fields(Record)})


def _from_format_1(facts: dict[str, Any]) -> Record:
    given, scan, files = bool(facts.get("given_masks")), facts["scan"], facts["files"]
    checks = _checks_of_format_1(facts)
    outlines = Outlines(checks=checks, certainty={} if given else facts.get("certainty", {}), automatic=not given)
    verdicts = {m.name: {"verdict": each.kind, "reason": each.reason} for m, each in checks.verdicts.items()}
    wanted = Wanted(
        formats=[name for name in FORMATS if name in files],
        report="report" in files,
        measure=bool(facts["measurements"]),
        conventional_ct=scan["conventional_ct"],
        stamps={"add_to": facts["add_to"]} if facts.get("add_to") else {},
    )
    known = {name: scan[name] for name in ("fingerprint", "file", "shape", "spacing_mm", "series", "conventional_ct")}
    return Record(
        version=facts["version"],
        scan=ScanFacts(**known),
        outlines=outlines,
        model=None if given else outlines,
        method=facts["method"],
        seconds=facts.get("seconds"),
        revision=int(given),
        wanted=replace(wanted, formats=wanted.formats or ["nifti"] * ("doubtful" in files)),
        measures=Measures(tuple(Measurement(**verdicts.get(row["muscle"], {}) | row) for row in facts["measurements"])),
        ledger=Ledger({**files, **({"measures": {}} if wanted.measure else {})}, facts.get("replaced", {})),
    )


def _checks_of_format_1(facts: dict[str, Any]) -> Checks:
    """0.2.0 judged a case as a whole, so its muscles share that outcome. It measured a given mask in any case."""
    checks, rows = facts["checks"], facts["measurements"]
    if "verdicts" in checks:
        return Checks(_verdicts(checks))
    outlined = {row["muscle"] for row in rows if row["visible_volume_ml"]} | set(facts.get("certainty") or ())
    verdicts = {}
    for muscle in (each for each in MUSCLES if each.name in {*outlined, *(row["muscle"] for row in rows)}):
        if checks["failures"] and not facts.get("given_masks"):
            failed = f"the case failed its checks ({'; '.join(checks['failures'])})"
            verdicts[muscle] = Verdict("doubtful", failed if muscle.name in outlined else NOT_FOUND)
        elif muscle.name in checks["cut"]:
            verdicts[muscle] = Verdict("cut", _FIELD_OF_VIEW_1["cut"], "cut")
        elif muscle.name in outlined:
            verdicts[muscle] = Verdict("measured")
        else:
            verdicts[muscle] = Verdict("absent", _FIELD_OF_VIEW_1["outside"], "outside")
    said = tuple(_FIELD_OF_VIEW_1.values())
    return Checks(verdicts, tuple(note for note in checks["notes"] if not note.startswith(said)))
