"""Bringing one case's folder up to date: only what is missing is made, and nothing of the user's is lost."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import Literal, Protocol

from ...core.errors import OutputError
from ...core.options import Options
from ...core.scan import Scan
from ...core.segmentation import Checks, Segmentation
from ...io.read.labels import on_grid, read_labels
from .case_folder import CaseFolder, scan_fingerprint
from .case_parts import describe_scan, require_formats_possible, wanted_parts, write_parts
from .inputs import stamp_of
from .records import as_recorded, is_shipped, verdicts_of
from .summary import CaseOutcome


class Method(Protocol):
    """A way to outline the muscles: a network, the atlas, or the steps of a bundle config."""

    @property
    def settings(self) -> dict[str, object]: ...

    def outline(self, scan: Scan) -> Segmentation: ...


def segment_case(
    folder: CaseFolder, path: Path, read: Callable[[], Scan], method: Method, options: Options
) -> CaseOutcome:
    """Segment the scan that ``read`` gets from ``path``, unless the folder holds all that is asked for."""
    started = perf_counter()
    stamp, old = f"{stamp_of(path)}-{options.series}", {} if options.overwrite else folder.record
    # Files that have not changed since their result was made need not be read to know that it is theirs.
    scan = None if old and old["scan"]["stamp"] == stamp else read()
    fingerprint = old["scan"]["fingerprint"] if scan is None else scan_fingerprint(scan)
    if old:
        folder.require_same(scan=fingerprint, method=method.settings)
        if not (missing := _missing(folder, options)):
            return _outcome(folder, "skipped", "done before")
        _require_uncorrected(folder)

    scan = (scan or read()).marked_conventional(
        options.conventional_ct or (bool(old) and old["scan"]["conventional_ct"])
    )
    require_formats_possible(scan, options)
    result = method.outline(scan)
    result = _with_stored_mask(result, folder) if old else result
    seconds = perf_counter() - started
    parts = wanted_parts(options, any_trusted=bool(result.trusted.boxes), any_doubtful=not result.checks.passed)
    shipped = is_shipped(method.settings)
    with folder.staging() as staging:
        facts = write_parts(
            staging, folder.name, result, parts & missing if old else parts, options, shipped_model=shipped
        )
        record = {
            **facts,
            "measurements": facts["measurements"] or old.get("measurements", []),
            "method": method.settings,
            "method_sha256": hashlib.sha256(json.dumps(method.settings, sort_keys=True).encode()).hexdigest(),
            "scan": describe_scan(result, path, fingerprint, stamp),
            "add_to": _add_to_stamp(options) if "rtstruct" in parts else old.get("add_to"),
            "seconds": round(seconds, 3),
        }
        folder.commit(staging, record, keep_others=bool(old), overwrite=options.overwrite)
    used = [scan.series.description] if scan.series else []
    return _outcome(
        folder,
        "done",
        "; ".join([*used, f"checks {result.checks.outcome}", *result.checks.failures, *result.checks.notes]),
    )


def _with_stored_mask(result: Segmentation, folder: CaseFolder) -> Segmentation:
    """New outputs must match the mask that is there, which another release or device may have drawn a little apart."""
    stored = folder.path / f"{folder.name}_seg{'_doubtful' * ('doubtful' in folder.record['files'])}.nii.gz"
    if not stored.is_file():
        return result
    return as_recorded(replace(result, labels=on_grid(read_labels(stored), result.scan.grid)), folder.record)


def _require_uncorrected(folder: CaseFolder) -> None:
    if edited := folder.edited() or folder.record.get("given_masks"):
        raise OutputError(
            f"{folder.path} holds a correction ({', '.join(edited)}), which new outputs would not match; "
            "make them with mastiseg measure, or pass --overwrite to discard it"
        )


def _missing(folder: CaseFolder, options: Options) -> set[str]:
    """The parts of an earlier result that are not there, or were made without what is now asked for."""
    record = folder.record
    any_trusted = bool(Checks(verdicts_of(record)).judged("measured", "cut"))
    wanted = wanted_parts(options, any_trusted=any_trusted, any_doubtful="doubtful" in record["files"])
    missing = {part for part in wanted if not folder.has(part)}
    if options.measure and (not record["measurements"] or options.conventional_ct > record["scan"]["conventional_ct"]):
        missing |= {"measurements"} | (wanted & {"report"})
    if "rtstruct" in wanted and record.get("add_to") != _add_to_stamp(options):
        missing.add("rtstruct")
    return missing


def _add_to_stamp(options: Options) -> str | None:
    return stamp_of(Path(options.add_to)) if options.add_to else None


def _outcome(folder: CaseFolder, status: Literal["done", "skipped"], summary: str) -> CaseOutcome:
    if failures := folder.record["checks"]["failures"]:
        return CaseOutcome(folder.name, "doubtful", f"it has doubtful muscles: {'; '.join(failures)}", summary)
    return CaseOutcome(folder.name, status, summary=summary)
