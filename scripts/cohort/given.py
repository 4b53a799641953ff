"""Measurements, a report and other formats from a mask that the user gives."""

from pathlib import Path
from typing import Any

from ..check.result import Segmentation
from ..errors import OutputError, naming
from ..options import Options
from ..read.files import read_scan
from ..read.label_files import read_labels
from ..read.names import case_name
from ..segmenter import Segmenter
from .case_folder import CaseFolder, scan_fingerprint
from .outputs import describe_scan, require_formats_possible, wanted_parts, write_parts
from .summary import write_summary


def read_given(
    scan: str | Path, mask: str | Path, *, series: int | None = None, conventional_ct: bool = False
) -> Segmentation:
    """A scan and the user's mask of it, checked."""
    loaded = read_scan(scan, series=series).vouched_for(conventional_ct)
    with naming(mask):
        return Segmenter().adopt(loaded, read_labels(mask, scan=loaded))


def write_given(
    result: Segmentation, scan: Path, mask: Path, output: Path, options: Options, *, dose: dict[str, Any] | None = None
) -> Path:
    """Write or renew the results of a given mask, and return their folder. The mask itself is never touched."""
    folder = CaseFolder(output, case_name(scan))
    fingerprint = scan_fingerprint(result.scan)
    same_scan = bool(folder.record) and folder.record["scan"]["fingerprint"] == fingerprint
    if not options.overwrite:
        folder.require_same(scan=fingerprint)
    with naming(scan), folder.staging() as staging:
        require_formats_possible(result.scan, options)
        parts = wanted_parts(options, trusted=True)
        facts = write_parts(staging, folder.name, result, parts, options, shipped_model=False, dose=dose)
        if any((folder.path / file.name).resolve() == mask.resolve() for file in staging.glob("*/*")):
            raise OutputError(f"{mask} would be replaced; leave its format out, or choose another output folder")
        earlier = folder.record if same_scan else {"method": None}
        record = {**earlier, **facts, "scan": describe_scan(result, scan, fingerprint), "given_masks": [mask.name]}
        folder.commit(staging, record, keep_others=same_scan, overwrite=options.overwrite)
    write_summary(output, [], measure=options.measure, report=options.report)
    return folder.path
