"""The dose to one set of contours that is given by name."""

import hashlib
import logging
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...core.errors import InputError, naming
from ...core.label_map import LabelMap
from ...core.options import Options
from ...core.scan import Scan
from ...core.segmentation import Checks, Verdict
from ...core.structures import Side
from ...io.read.labels import read_labels
from ...io.read.names import case_name
from ...io.read.scans import read_scan
from ...pipeline.cohort.given import Case, add_dose_to_report, measure_given, record_of_export
from ...pipeline.cohort.run import require_all_ok
from ...pipeline.step3_check.findings import WRONG_SIDE, on_the_wrong_side
from ...pipeline.store.cases import Store
from ...pipeline.store.corrections import checker
from ...pipeline.store.identity import same_scan, scan_fingerprint
from ...pipeline.store.record import Record
from ...pipeline.store.record_file import read_record
from ..groups.cohort_tables import write_tables, writing
from .case_dose import CaseDose, Contours, DoseOptions
from .dose_page import write_dose_page, write_histograms

logger = logging.getLogger("mastiseg")


@dataclass(frozen=True, kw_only=True)
class DoseFiles:
    contours: Path
    dose: Path
    reference: Path | None = None
    scan: Path | None = None
    series: int | None = None
    drawn_by: str | None = None

    @property
    def reference_drawn_by(self) -> str | None:
        """A structure set that is its own reference is compared with its other outlines."""
        if self.reference and self.reference.resolve() == self.contours.resolve():
            return "mastiseg" if self.drawn_by == "clinic" else "clinic"
        return None


def write_dose(
    files: DoseFiles,
    output: Path,
    options: DoseOptions,
    *,
    side: Side | None,
    accept_doubtful: bool,
    report: bool,
    overwrite: bool,
) -> Checks:
    """Write the tables, figures and page; with a scan, also its case's report with the dose in it.

    Returns the checks of the muscles that the contours hold.
    """
    record = read_record(files.contours.parent)
    record = record if record and record.ledger.part_of(files.contours.name) else None
    contours = _read_contours(files, record, accept_doubtful=accept_doubtful)
    reference = None
    if files.reference:
        reference = read_labels(files.reference, scan=contours.scan, drawn_by=files.reference_drawn_by)
    case = CaseDose.of(contours, files.dose, options, side, reference)
    name = files.contours.resolve().parent.name if record else case_name(files.scan or files.contours)
    for note in case.notes:
        logger.warning("%s", note)
    # A case's corrected mask is still that patient's. Any other change of content may be another patient.
    parts = (contours.labels.part(muscle) for muscle in contours.labels.boxes)
    own = record and files.drawn_by != "clinic" and record.scan.fingerprint
    whose = own or _digest(array for inside, grid in parts for array in (inside, grid.affine))
    subject = f"{whose} {_digest(part.dose_gy for part in case.dose.parts)}"
    with writing(output, "dose", subject, overwrite=overwrite) as folder:
        tables = {"dose": case.rows, "dose_differences": case.differences}
        write_tables(folder, {table: [{"case": name} | row for row in rows] for table, rows in tables.items()})
        write_histograms(case, name, folder)
        section = write_dose_page(case, name, folder) if report else None
    if files.scan and section and files.drawn_by != "clinic":  # The case holds the outlines that mastiseg drew.
        wanted = Options(formats=(), report=False, series=files.series, overwrite=overwrite)
        [outcome] = measure_given(files.scan, files.contours, output, wanted, accept_doubtful=accept_doubtful)
        if outcome.status == "refused":
            require_all_ok([outcome])
        store = Store(output)
        stored = Case(store, outcome.case, {}, store.record(outcome.case))
        add_dose_to_report(stored, store.load(stored.name, stored.record, contours.scan), section)
    return Checks({muscle: each for muscle, each in contours.checks.verdicts.items() if muscle in case.muscles})


def _read_contours(files: DoseFiles, record: Record | None, *, accept_doubtful: bool) -> Contours:
    """``record`` is that of the case whose file they are. Its verdicts hold while the file is untouched."""
    path, scan = files.contours, _scan_of(files, record)
    labels, to_head = read_labels(path, scan=scan, drawn_by=files.drawn_by), None
    if record and files.scan and scan and not same_scan(scan_fingerprint(scan), record.scan.fingerprint):
        record = None
    with naming(path):
        if not labels.boxes:
            raise InputError("it outlines no muscle")
        if record and record_of_export(path) and files.drawn_by != "clinic":
            folder, checks = path.resolve().parent, record.checks
            if scan:  # Polygons hold a mask only to within a voxel here and there.
                labels = Store(folder.parent).labels(folder.name, record, record.outlines, scan).only(labels.boxes)
            to_head = np.array(record.outlines.to_head) if scan and record.outlines.to_head else None
        elif scan:
            result = checker().check_given(scan, labels)
            labels, checks, to_head = result.labels, result.checks, result.to_head
        else:
            checks = _checks_without_scan(labels, record)
    return Contours(labels, checks.accepted() if accept_doubtful else checks, scan, to_head)


def _scan_of(files: DoseFiles, record: Record | None) -> Scan | None:
    if files.scan:
        return read_scan(files.scan, series=files.series, axes=record.scan.axes if record else None)
    if record:
        folder = files.contours.resolve().parent
        with suppress(InputError):  # The figures need no scan.
            return Store(folder.parent).read_scan(folder.name, record)
    return None


def _checks_without_scan(labels: LabelMap, record: Record | None) -> Checks:
    """No correction can make a cut muscle whole."""
    cut = {muscle: record.checks.verdicts[muscle] for muscle in record.checks.cut} if record else {}
    return Checks(cut | dict.fromkeys(on_the_wrong_side(labels), Verdict("doubtful", WRONG_SIDE)))


def _digest(arrays: Iterable[np.ndarray]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(repr(array.shape).encode() + array.tobytes())
    return digest.hexdigest()[:16]
