"""The change between two scans that are given by name."""

import logging
from collections.abc import Sequence
from pathlib import Path

from ...core.errors import naming
from ...io.read.names import case_name, name_from
from ...pipeline.cohort.given import read_given, stored_case
from ...pipeline.segmenter import Segmenter
from ...pipeline.store.identity import scan_fingerprint
from ..groups.cohort_tables import write_tables, writing
from .comparison import Comparison, compare_visits
from .pair_files import pair_tables, write_pair_files
from .visit import Visit

logger = logging.getLogger("mastiseg")


def write_change(
    scans: tuple[Path, Path],
    output: Path,
    *,
    masks: tuple[str | None, str | None],
    results: Sequence[Path],
    weights: str | None,
    accept_doubtful: bool,
    report: bool,
    overwrite: bool,
) -> Comparison:
    """Write the pair's files. A scan without a mask, and without a case in one of ``results``, is segmented."""
    segmenter, visits = Segmenter(weights=weights), []
    for scan, name, mask in zip(scans, _names(*scans), masks, strict=True):
        if mask:
            visits.append(Visit(name, read_given(scan, mask, accept_doubtful=accept_doubtful)))
        elif case := next(filter(None, (stored_case(scan, folder) for folder in results)), None):
            logger.info("%s has its mask in %s", scan, case.store.path / case.name)
            visits.append(Visit.stored_as(case))
        else:
            visits.append(Visit(name, segmenter(scan)))
    subject = " ".join(scan_fingerprint(visit.result.scan) for visit in visits)
    with naming(f"{scans[0]} and {scans[1]}"):
        comparison = compare_visits(*visits)
    lead = {"case": visits[1].case, "case_before": visits[0].case}
    with writing(output, "change", subject, overwrite=overwrite) as folder:
        write_tables(folder, {name: [lead | row for row in rows] for name, rows in pair_tables(comparison).items()})
        write_pair_files(comparison, folder, report=report)
    return comparison


def _names(before: Path, after: Path) -> list[str]:
    """Scans of one name are told apart by their folders."""
    alike = case_name(before) == case_name(after)
    return [name_from(p.resolve().parent.parent, p.resolve()) if alike else case_name(p) for p in (before, after)]
