"""Writing all that is derived from a case's mask: its exports, measures and report."""

import logging
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...core.label_map import LabelMap
from ...core.levels import parse_levels
from ...core.options import DICOM_FORMATS
from ...core.scan import Scan, Series
from ...core.segmentation import Segmentation
from ...core.structures import Muscle, Style
from ...io.read.clinic_styles import read_styles
from ...io.write.to_markups import write_markups
from ...io.write.to_nifti import itk_snap_table, slicer_table, write_mask, write_scan
from ...io.write.to_nrrd import write_seg_nrrd
from ...io.write.to_rtstruct import write_rtstruct
from ...io.write.to_seg import write_seg
from ...io.write.to_stl import write_stl
from ...io.write.to_text import write_csv, write_text
from ...version import __version__
from ..step4_measure.measures import measure_case
from ..step4_measure.shape import Shape, shapes_of
from ..step4_measure.surface import surface_of
from ..step5_report.case_report import write_case_report
from .record import Record, Wanted
from .releases import is_shipped

logger = logging.getLogger("mastiseg")

LANDMARKS_ENDING = "_landmarks.mrk.json"
_REFERENCED_UIDS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID", "FrameOfReferenceUID")


def require_formats_possible(scan: Scan, formats: Collection[str]) -> None:
    if wanted := sorted(DICOM_FORMATS & set(formats)):
        _referable(scan, " and ".join(wanted))


def write_parts(
    staging: Path,
    case: str,
    record: Record,
    result: Segmentation,
    parts: Collection[str],
    *,
    model_labels: LabelMap | None = None,
    dose: dict[str, Any] | None = None,
) -> Record:
    """Write each part to its subfolder of ``staging``, and return the record with the figures that they show."""
    scan, levels = result.scan, parse_levels(list(record.wanted.levels))
    for part in parts:
        (staging / part).mkdir(parents=True)
    shapes = shapes_of(result.labels) if {"measures", "stl"} & set(parts) else {}
    if "measures" in parts:
        measures = measure_case(result, shapes, levels)
        write_csv(staging / "measures/area_by_height.csv", measures.area_rows(), ["muscle", "height_mm", "area_mm2"])
        if result.landmarks:
            write_markups(staging / f"measures/{case}{LANDMARKS_ENDING}", result.landmarks.points_mm, scan.to_header)
        facts = replace(record.scan, conventional_ct=result.true_hu)
        record = replace(record, version=__version__, scan=facts, measures=replace(measures, profiles=()))
        if scan.conventional_ct and not result.true_hu:
            logger.warning("%s: its intensities are not those of conventional CT, so no density is given", case)
    if "report" in parts:
        write_case_report(
            staging / "report",
            case,
            result,
            shapes,
            measures,
            levels,
            shipped_model=is_shipped(record.method),
            dose=dose,
            review=_history(record),
        )
    if "model" in parts and model_labels and record.model:
        trusted = model_labels.only(record.model.checks.judged("measured", "cut"))
        write_mask(staging / "model" / f"{case}_seg_model.nii.gz", trusted.values, scan)
    for part in set(parts) - {"measures", "report", "model"}:
        _write_format(part, staging / part, case, result, shapes, record.wanted)
    beside = next((part for part in ("nifti", "doubtful") if part in record.parts), None)
    if scan.series and scan.series.regridded and beside and beside in parts:
        write_scan(staging / beside / f"{case}_scan.nii.gz", scan)
    return record


def _history(record: Record) -> str:
    """What the report says of corrections and review."""
    review, revised = record.review, record.outlines.revised_percent.get("all")
    sentences = [
        f"Corrected, with {revised:.1f}% of the model's mask revised." if revised else "",
        f"{review.outcome.capitalize()} in review." if review.outcome else "",
        f"Note: {review.note}" if review.note else "",
    ]
    return " ".join(filter(None, sentences))


def _write_format(
    name: str, folder: Path, case: str, result: Segmentation, shapes: dict[Muscle, Shape], wanted: Wanted
) -> None:
    scan = result.scan
    if name == "doubtful":
        write_mask(
            folder / f"{case}_seg_doubtful.nii.gz", result.mask_with_doubtful, scan, hidden=result.labels.hidden()
        )
    elif name == "nifti":
        write_mask(folder / f"{case}_seg.nii.gz", result.mask, scan, hidden=result.trusted.hidden())
        write_text(folder / "labels_itksnap.txt", itk_snap_table())
        write_text(folder / "labels_slicer.ctbl", slicer_table())
    elif name == "nrrd":
        write_seg_nrrd(folder / f"{case}.seg.nrrd", result.trusted.moved(scan.to_header))
    elif name == "rtstruct":
        path, add_to = folder / f"{case}_rtstruct.dcm", _given(wanted, "add_to")
        write_rtstruct(path, result, _referable(scan, name), add_to=add_to, styles=_styles(wanted))
    elif name == "seg":
        write_seg(folder / f"{case}_seg.dcm", result, _referable(scan, name), styles=_styles(wanted))
    else:
        for muscle in result.trusted.boxes:
            surface = surface_of(shapes[muscle])
            path = folder / f"{case}_{muscle.name}.stl"
            write_stl(path, muscle.name, surface.vertices_mm, surface.faces, scan.to_header)


def _styles(wanted: Wanted) -> dict[Muscle, Style] | None:
    return read_styles(path) if (path := _given(wanted, "names")) else None


def _given(wanted: Wanted, option: str) -> Path | None:
    """A file of the user's that went into an export, and so must go into its renewal."""
    path = getattr(wanted, option)
    if option in wanted.stamps and not (path and Path(path).exists()):
        raise InputError(f"the file that --{option.replace('_', '-')} gave is not to be found; give it again")
    return Path(path) if path else None


def _referable(scan: Scan, formats: str) -> Series:
    if scan.series is None:
        raise InputError(f"it is not DICOM, so {formats} would have no images to refer to")
    if missing := [keyword for keyword in _REFERENCED_UIDS if not scan.series.headers[0].get(keyword)]:
        raise InputError(f"its files have no {missing[0]}, which {formats} must refer to")
    return scan.series
