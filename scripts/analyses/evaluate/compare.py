"""Comparing two folders of masks, whichever tool made them."""

import logging
import re
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ...core.errors import InputError, listing, naming
from ...core.scan import Scan, frames_differ
from ...core.structures import muscle_named
from ...io.read.labels import read_labels
from ...io.read.names import NIFTI_SUFFIXES, VOLUME_SUFFIXES, case_name, has_suffix, visible_children
from ...io.read.scans import require_exists
from .metric_tables import metric_rows, write_metrics
from .metrics import Metrics, compare_masks

logger = logging.getLogger("mastiseg")

_MASK_ENDING = re.compile(
    r"([_-](seg|segmentation|labels?|mask|pred|trans|gt|rtstruct|doubtful|0000))+$", re.IGNORECASE
)
_FILE_SUFFIXES = (*VOLUME_SUFFIXES, ".dcm", ".zip")


def find_masks(path: str | Path) -> dict[str, Path]:
    """The masks at a path by case: its files and subfolders, without endings such as ``_seg``."""
    path = Path(path)
    with naming(path):
        require_exists(path)
        if path.is_file() or any(muscle_named(case_name(child)) for child in visible_children(path)):
            return {_case_of(path): path}
        masks: dict[str, Path] = {}
        for child in visible_children(path):
            if mask := _mask_in(child) if child.is_dir() else has_suffix(child, _FILE_SUFFIXES) and child:
                if _case_of(child) in masks:
                    raise InputError(f"{masks[_case_of(child)].name} and {child.name} are masks of the same case")
                masks[_case_of(child)] = mask
        if not masks:
            raise InputError("it holds no masks")
    return masks


def compare_files(prediction: Path, reference: Path) -> list[Metrics]:
    """Contours beside a NIfTI mask are filled on that mask's grid, which is the scan's."""
    volumes = {path: read_labels(path) for path in (prediction, reference) if has_suffix(path, NIFTI_SUFFIXES)}
    scan = next((Scan(labels.values, labels.grid) for labels in volumes.values()), None)
    ours, theirs = (
        volumes.get(p) or read_labels(p, scan=None if p.is_dir() else scan) for p in (prediction, reference)
    )
    if frames_differ(ours.frame_of_reference, theirs.frame_of_reference):
        raise InputError(f"{prediction} and {reference} are in different frames of reference")
    with naming(f"{prediction} and {reference}"):
        return compare_masks(ours, theirs)


def compare_folders(predictions: str | Path, references: str | Path, output: str | Path) -> list[dict[str, Any]]:
    """Write metrics.csv, summary.csv and, if a case has no partner, unpaired.csv. Returns the rows of the first."""
    output, ours, theirs = Path(output), find_masks(predictions), find_masks(references)
    if len(ours) == len(theirs) == 1 and (Path(predictions) in ours.values() or Path(references) in theirs.values()):
        ours = dict(zip(theirs, ours.values(), strict=True))
    cases = sorted(ours.keys() & theirs.keys())
    if not cases:
        raise InputError(
            f"no case in {predictions} ({min(ours)}, ...) has a partner in {references} ({min(theirs)}, ...)"
        )
    metrics, faults = {}, []
    for case in tqdm(cases, unit="case", disable=None):
        try:
            metrics[case] = compare_files(ours[case], theirs[case])
        except InputError as error:
            faults.append(str(error))
    if faults:
        raise InputError(listing(faults, len(cases), "cannot be compared"))
    rows = metric_rows(metrics)
    unpaired = [
        {"case": case, "lacks": "reference" if case in ours else "prediction"}
        for case in sorted(ours.keys() ^ theirs.keys())
    ]
    write_metrics(output, rows, unpaired=unpaired)
    if unpaired:
        logger.warning("Left out: %s", "; ".join("{case} has no {lacks}".format(**row) for row in unpaired))
    return rows


def _case_of(path: Path) -> str:
    return _MASK_ENDING.sub("", case_name(path))


def _mask_in(folder: Path) -> Path | None:
    """A case folder's mask: the folder itself if it has one file a muscle, else its one label file."""
    files = [file for file in visible_children(folder) if has_suffix(file, _FILE_SUFFIXES)]
    if any(muscle_named(case_name(file)) for file in files):
        return folder
    own = [file for file in files if _case_of(file) == _case_of(folder)] or files
    volumes = [file for file in own if has_suffix(file, VOLUME_SUFFIXES)]
    marked = [file for file in volumes if _MASK_ENDING.search(case_name(file))] or volumes
    if len({_case_of(file) for file in marked}) > 1:
        raise InputError(f"it is not clear which file in {folder.name} is the mask")
    # Of mastiseg's own outputs, NIfTI comes before NRRD, and a sound mask before a doubtful one.
    return min(marked or own, key=lambda file: ("doubtful" in file.name, ".nii" not in file.name), default=None)
