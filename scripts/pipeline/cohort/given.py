"""The ways in for a mask that the user gives, and for commands that build on stored cases."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...core.errors import naming
from ...core.options import Options
from ...core.segmentation import Segmentation
from ...io.read.labels import read_labels
from ...io.read.names import case_name
from ...io.read.scans import find_scans, read_scan
from ..store.cases import Store, is_results_folder
from ..store.corrections import checker, with_skull
from ..store.draft import Draft
from ..store.identity import same_scan, scan_fingerprint
from ..store.record import Record
from ..store.record_file import read_record
from .drafting import Method
from .inputs import Found
from .run import CaseOutcome, CohortRun, cohort_run
from .source import Input
from .updater import Updater


@dataclass(frozen=True)
class Case:
    """One case of a cohort. Without a ``record`` it has no result, and ``cause`` says why."""

    store: Store
    name: str
    columns: dict[str, str]
    record: Record | None
    cause: str = ""

    def load(self) -> Segmentation:
        return self.store.load(self.name, self.record)


def read_given(
    scan: str | Path,
    mask: str | Path,
    *,
    series: int | None = None,
    axes: str | None = None,
    accept_doubtful: bool = False,
) -> Segmentation:
    """A scan and the user's mask of it, checked and not stored. ``accept_doubtful`` is their word that it is right."""
    loaded = read_scan(scan, series=series, axes=axes)
    with naming(mask):
        result = checker().check_given(loaded, read_labels(mask, scan=loaded))
    return replace(result, checks=result.checks.accepted()) if accept_doubtful else result


def measure_given(
    scan: str | Path,
    mask: str | Path | None,
    output: str | Path,
    options: Options,
    *,
    landmarks: str | Path | None = None,
    accept_doubtful: bool = False,
) -> list[CaseOutcome]:
    """Store the user's mask or landmarks as the present revision of a scan's case."""
    path, files = Path(scan).expanduser(), [Path(each).expanduser() if each else None for each in (mask, landmarks)]
    given = Input(name=case_name(path), path=path, mask=files[0], landmarks=files[1])
    updater = Updater(options, insist=True, accept_doubtful=accept_doubtful)
    return CohortRun(Found([given]), Store(output, overwrite=options.overwrite), updater).run()


def cases_of(
    cohort: str | Path, output: str | Path, method: Method | None, options: Options, *, accept_doubtful: bool = False
) -> list[Case]:
    """The cases of a manifest or a results folder, up to date and in the manifest's order.

    A results folder's cases stay where they are. A manifest's are stored in ``output``, and ``method`` outlines those
    that have no mask yet. Nothing is segmented twice.
    """
    folder = Path(cohort if is_results_folder(Path(cohort)) else output)
    updater = Updater(replace(options, overwrite=False), method, any_method=True, accept_doubtful=accept_doubtful)
    run = cohort_run([cohort], folder, updater)
    cases = {each.case: _case(run.store, each) for each in run.run()}
    return sorted(cases.values(), key=lambda case: case.record.order if case.record else 1 << 30)


def stored_case(scan: str | Path, results: str | Path) -> Case | None:
    """The case that a results folder has for a scan, up to date."""
    store = Store(results)
    if not is_results_folder(store.path) or len(found := find_scans(scan).scans) > 1:
        return None
    fingerprint = scan_fingerprint(found[0].as_stored())
    with store.lock:
        store.index.refresh()
        names = store.index.with_fingerprint(fingerprint)
    if not any(same_scan(fingerprint, store.record(name).scan.fingerprint) for name in names):
        return None
    return _case(store, *measure_given(scan, None, results, Options(formats=(), report=False)))


def record_of_export(mask: Path) -> Record | None:
    """The record of the case in whose folder a mask lies, if the file holds that case's present revision."""
    record = read_record(mask.parent)
    ours = record and record.ledger.part_of(mask.name) != "model"
    return record if record and ours and record.ledger.state(mask.parent, mask.name) == "current" else None


def add_dose_to_report(case: Case, result: Segmentation, dose: dict[str, Any]) -> None:
    """Write a case's report again, with a dose in it. ``result`` is the case as loaded."""
    assert case.record is not None
    draft = with_skull(Draft.of(case.store, case.name, case.record, result.scan, result.labels))
    draft.save(case.store, case.name, case.record, {"report"}, dose=dose)


def _case(store: Store, outcome: CaseOutcome) -> Case:
    if outcome.status == "refused":
        return Case(store, outcome.case, dict(outcome.given.columns if outcome.given else {}), None, outcome.cause)
    record = store.record(outcome.case)
    return Case(store, outcome.case, dict(record.columns), record)
