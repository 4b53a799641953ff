"""Measurements, a report and other formats from a mask that the user gives."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from ...core.errors import OutputError, naming
from ...core.options import Options
from ...core.segmentation import Segmentation
from ...io.read.labels import read_labels
from ...io.read.names import case_name
from ...io.read.scans import read_scan
from ..segmenter import Segmenter
from .case_folder import CaseFolder, scan_fingerprint
from .case_parts import describe_scan, require_formats_possible, wanted_parts, write_parts
from .records import as_recorded, is_shipped
from .summary import write_summary


def read_given(
    scan: str | Path,
    mask: str | Path,
    *,
    series: int | None = None,
    conventional_ct: bool = False,
    accept_doubtful: bool = False,
) -> Segmentation:
    """A scan and the user's mask of it, checked. ``accept_doubtful`` is their word that it is right."""
    loaded = read_scan(scan, series=series).marked_conventional(conventional_ct)
    with naming(mask):
        result = Segmenter().check_given(loaded, read_labels(mask, scan=loaded))
    return replace(result, checks=result.checks.accepted()) if accept_doubtful else result


def write_given(
    result: Segmentation, scan: Path, mask: Path, output: Path, options: Options, *, dose: dict[str, Any] | None = None
) -> tuple[Segmentation, Path]:
    """Write or renew the results of a given mask, and return them with their folder. The mask is never touched."""
    folder = CaseFolder(output, case_name(scan))
    fingerprint = scan_fingerprint(result.scan)
    if not options.overwrite:
        folder.require_same(scan=fingerprint)
    earlier = folder.record if folder.record and folder.record["scan"]["fingerprint"] == fingerprint else {}
    if earlier and not options.overwrite:
        result = replace(result, scan=result.scan.marked_conventional(earlier["scan"]["conventional_ct"]))
    uncorrected = bool(earlier) and folder.holds_models_mask(mask)
    result = as_recorded(result, earlier) if uncorrected else result
    with naming(scan), folder.staging() as staging:
        require_formats_possible(result.scan, options)
        parts = wanted_parts(options, any_trusted=bool(result.trusted.boxes), any_doubtful=False)
        shipped = uncorrected and is_shipped(earlier["method"])
        facts = write_parts(staging, folder.name, result, parts, options, shipped_model=shipped, dose=dose)
        if any((folder.path / file.name).resolve() == mask.resolve() for file in staging.glob("*/*")):
            raise OutputError(f"{mask} would be replaced; leave its format out, or choose another output folder")
        record = {"method": None, **earlier, **facts, "scan": describe_scan(result, scan, fingerprint)}
        record |= {} if uncorrected else {"given_masks": [mask.name]}
        folder.commit(staging, record, keep_others=bool(earlier), overwrite=options.overwrite)
    write_summary(output, [], measure=options.measure, report=options.report)
    return result, folder.path
