"""Segmenting a cohort into an output folder."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import Literal, Protocol

from tqdm import tqdm

from .. import distributed
from ..check.result import Segmentation
from ..errors import MastisegError, OutputError, SettingError, naming
from ..files import SHIPPED_WEIGHTS, sha256
from ..options import DICOM_FORMATS, Options
from ..read.scan import Scan
from .case_folder import CaseFolder, scan_fingerprint
from .inputs import Input, find_inputs
from .outputs import describe_scan, require_formats_possible, wanted_parts, write_parts
from .summary import CaseOutcome, write_summary

logger = logging.getLogger("mastiseg")


class Method(Protocol):
    """A way to outline the muscles: a network, the atlas, or the steps of a bundle config."""

    @property
    def settings(self) -> dict[str, object]: ...

    def outline(self, scan: Scan) -> Segmentation: ...


def segment_cohort(
    scans: Iterable[str | Path], output: str | Path, method: Method, options: Options | None = None
) -> list[CaseOutcome]:
    """Segment every scan that has no result in ``output`` yet. One that fails does not stop the others."""
    output, options = Path(output).expanduser(), options or Options()
    inputs = find_inputs(scans, output=output)
    if not inputs:
        raise SettingError("no scan was given")
    wanted = sorted(DICOM_FORMATS & set(options.formats))
    if wanted and (others := [str(each.path) for each in inputs if not each.is_dicom]):
        raise SettingError(f"{' and '.join(wanted)} can only be written for DICOM scans, not for {', '.join(others)}")
    output.mkdir(parents=True, exist_ok=True)

    outcomes: list[CaseOutcome] = []
    taken = {each.name for each in inputs}
    for source in tqdm(distributed.own_share(inputs), unit="scan", disable=True if len(inputs) == 1 else None):
        readers: dict[str, Callable[[], Scan]] = {}
        with _guarded(source.name, source, outcomes):
            readers = source.scans(options.series)
        for name, read in readers.items():
            with _guarded(name, source, outcomes):
                if name != source.name and name in taken:
                    raise OutputError(f"another input is named {name} too; rename one of them")
                outcomes.append(_segment_case(CaseFolder(output, name), source, read, method, options))
    outcomes = distributed.gather(outcomes)
    if distributed.rank() == 0:
        write_summary(output, outcomes, measure=options.measure, report=options.report)
    return outcomes


def require_all_ok(outcomes: list[CaseOutcome]) -> None:
    """Raise one error that lists every case without a good result."""
    if failed := [f"  {outcome.case}: {outcome.cause}" for outcome in outcomes if not outcome.ok]:
        raise MastisegError("\n".join([f"{len(failed)} of {len(outcomes)} cases have no good result:", *failed]))


@contextmanager
def _guarded(name: str, source: Input, outcomes: list[CaseOutcome]) -> Iterator[None]:
    try:
        with naming(source.path):
            yield
    except Exception as error:
        cause = str(error) if isinstance(error, MastisegError) else f"{source.path}: {type(error).__name__}: {error}"
        logger.debug("Details:", exc_info=True)
        _say(logging.ERROR, f"{name}: no result")
        outcomes.append(CaseOutcome(name, "refused", cause))


def _segment_case(
    folder: CaseFolder, source: Input, read: Callable[[], Scan], method: Method, options: Options
) -> CaseOutcome:
    started = perf_counter()
    stamp = f"{source.stamp()}-{options.series}"
    old = {} if options.overwrite else folder.record
    # Files that have not changed since their result was made need not be read to know that it is theirs.
    scan = None if old and old["scan"]["stamp"] == stamp else read()
    fingerprint = old["scan"]["fingerprint"] if scan is None else scan_fingerprint(scan)
    if old:
        folder.require_same(scan=fingerprint, method=method.settings)
        if not _missing(folder, options):
            _say(logging.INFO, f"{folder.name}: done before")
            return _outcome(folder, "skipped")
        if edited := folder.edited() or old.get("given_masks"):
            raise OutputError(
                f"{folder.path} holds a correction ({', '.join(edited)}), which new outputs would not match; "
                "make them with mastiseg measure, or pass --overwrite to discard it"
            )

    scan = scan or read()
    scan = replace(scan, conventional_ct=scan.conventional_ct or options.conventional_ct)
    require_formats_possible(scan, options)
    result = method.outline(scan)
    seconds = perf_counter() - started
    parts = wanted_parts(options, trusted=result.checks.passed)
    new_parts = _missing(folder, options) & parts if old else parts
    shipped = method.settings.get("weights_sha256") == sha256(SHIPPED_WEIGHTS)
    with folder.staging() as staging:
        facts = write_parts(staging, folder.name, result, new_parts, options, shipped_model=shipped)
        record = {
            **facts,
            "measurements": facts["measurements"] or old.get("measurements", []),
            "method": method.settings,
            "scan": {
                "file": source.path.name,
                "fingerprint": fingerprint,
                "stamp": stamp,
                **describe_scan(result),
            },
            "add_to": _add_to_stamp(options) if "rtstruct" in parts else old.get("add_to"),
            "seconds": round(seconds, 3),
        }
        folder.commit(staging, record, keep_others=bool(old), overwrite=options.overwrite)
    used = [scan.series.description] if scan.series else []
    summary = "; ".join([*used, f"checks {result.checks.outcome}", *result.checks.notes])
    _say(logging.INFO if result.checks.passed else logging.WARNING, f"{folder.name}: {summary}")
    return _outcome(folder, "done")


def _missing(folder: CaseFolder, options: Options) -> set[str]:
    """The parts of an earlier result that are not there, or were made without what is now asked for."""
    record = folder.record
    wanted = wanted_parts(options, trusted="doubtful" not in record["files"])
    missing = {part for part in wanted if not folder.has(part)}
    if options.measure and (not record["measurements"] or options.conventional_ct > record["scan"]["conventional_ct"]):
        missing |= {"measurements"} | (wanted & {"report"})
    if "rtstruct" in wanted and record.get("add_to") != _add_to_stamp(options):
        missing.add("rtstruct")
    return missing


def _add_to_stamp(options: Options) -> str | None:
    return Input("", Path(options.add_to)).stamp() if options.add_to else None


def _outcome(folder: CaseFolder, status: Literal["done", "skipped"]) -> CaseOutcome:
    if failures := folder.record["checks"]["failures"]:
        return CaseOutcome(folder.name, "doubtful", f"its mask failed the checks: {'; '.join(failures)}")
    return CaseOutcome(folder.name, status)


def _say(level: int, message: str) -> None:
    with tqdm.external_write_mode():
        logger.log(level, "%s", message)
