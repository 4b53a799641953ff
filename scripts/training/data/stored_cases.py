"""Training cases from a store: those that a user vouched for, and unlabelled scans as a model outlines them."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...core.errors import InputError, listing
from ...core.options import Options
from ...core.scan import Scan
from ...core.structures import MUSCLES
from ...io.read.datasets import Record
from ...io.read.labels import IGNORE_NAME
from ...io.write.to_markups import write_markups
from ...io.write.to_nifti import write_scan
from ...pipeline.cohort.given import Case, cases_of
from ...pipeline.segmenter import Segmenter
from .prepare import IGNORED, muscle_corners_mm

logger = logging.getLogger("mastiseg")

_MARGIN_MM = 75.0
_NAMES = {str(IGNORED): IGNORE_NAME, **{str(muscle.value): muscle.name for muscle in MUSCLES}}
_MASKS_ONLY = Options(formats=(), measure=False)


def reviewed_cases(results: Path, folder: Path) -> list[Record]:
    """The accepted and the corrected cases of a results folder. Their crops are written to ``folder``."""
    cases = [case for case in cases_of(results, results, None, _MASKS_ONLY) if _is_vouched_for(case)]
    if not cases:
        raise InputError(f"{results}: none of its cases has been accepted or corrected; see mastiseg review")
    return _exported(cases, folder)


def model_labelled_cases(scans: Path, weights: str, folder: Path, *, device: str) -> list[Record]:
    """Scans without labels, with the outlines that a model gives them when it takes its time."""
    teacher = Segmenter(weights=weights, augment="full", device=device)
    cases = cases_of(scans, folder / "outlines", teacher, _MASKS_ONLY)
    usable = [case for case in cases if case.record and case.record.checks.judged("measured", "cut")]
    logger.info("%d of %d unlabelled scans have outlines that pass the checks.", len(usable), len(cases))
    return _exported(usable, folder)


def _is_vouched_for(case: Case) -> bool:
    if case.record is None:
        return False
    outcome = case.record.review.outcome
    return outcome == "accepted" or (outcome is None and case.record.corrected)


def _exported(cases: list[Case], folder: Path) -> list[Record]:
    records, faults = [], []
    for case in cases:
        try:
            records.append(_export(case, folder))
        except InputError as error:
            faults.append(str(error))
    if faults:
        raise InputError(listing(faults, len(cases), "cannot be used"))
    return records


def _export(case: Case, folder: Path) -> Record:
    """Nothing is learned where a muscle is doubtful or rejected. One that is absent is learned as absent."""
    stored = case.record
    assert stored is not None
    place = folder / f"{stored.scan.fingerprint}_{stored.revision}"
    image, label, marks = (place / f"{case.name}{end}" for end in (".nii.gz", "_label.nii.gz", ".mrk.json"))
    if not label.exists():
        result = case.load()
        box = result.scan.grid.box_around(muscle_corners_mm(result.labels, _MARGIN_MM))
        part = result.scan.crop(box)
        crop = Scan(part.voxels, part.grid, part.slope, part.intercept)
        values = np.where(result.mask[box] == result.labels.values[box], result.mask[box], np.uint8(IGNORED))
        write_scan(image, crop)
        if result.landmarks and (stored.review.outcome == "accepted" or not result.landmarks.automatic):
            write_markups(marks, result.landmarks.points_mm)
        write_scan(label, replace(crop, voxels=values, slope=1.0, intercept=0.0))
    known = {"patient": case.columns.get("patient"), "landmarks": marks.exists() and str(marks)}
    judged = [muscle.name for muscle in stored.checks.verdicts]
    record = {"image": str(image), "label": str(label), "label_names": _NAMES, "judged": judged}
    return record | {key: value for key, value in known.items() if value}
