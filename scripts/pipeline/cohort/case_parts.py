"""Writing the parts of one case's result, and describing it for its record."""

import logging
from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...core.options import DICOM_FORMATS, Options
from ...core.scan import Scan, Series
from ...core.segmentation import Segmentation
from ...core.structures import Muscle
from ...io.write.to_nifti import itk_snap_table, slicer_table, write_mask, write_scan
from ...io.write.to_nrrd import write_seg_nrrd
from ...io.write.to_rtstruct import write_rtstruct
from ...io.write.to_seg import write_seg
from ...io.write.to_stl import write_stl
from ...io.write.to_text import write_text
from ...version import __version__
from ..step4_measure.measurements import measure_muscles
from ..step4_measure.shape import Shape, shapes_of
from ..step4_measure.surface import surface_of
from ..step5_report.pages import case_pictures, write_report

logger = logging.getLogger("mastiseg")

THUMBNAIL_NAME = "thumbnail.jpg"
_REFERENCED_UIDS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID", "FrameOfReferenceUID")


def wanted_parts(options: Options, *, any_trusted: bool, any_doubtful: bool) -> set[str]:
    """The parts that a case gets. Its formats hold no doubtful muscle, since other systems would lose the warning."""
    extras = {"doubtful": any_doubtful, "report": options.report}
    return {*(options.formats if any_trusted else ()), *(part for part, wanted in extras.items() if wanted)}


def require_formats_possible(scan: Scan, options: Options) -> None:
    if wanted := sorted(DICOM_FORMATS & set(options.formats)):
        _referable(scan, " and ".join(wanted))


def write_parts(
    staging: Path,
    case: str,
    result: Segmentation,
    parts: Collection[str],
    options: Options,
    *,
    shipped_model: bool,
    dose: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """Write each part to its subfolder of ``staging``, and return what the record should say of the result."""
    shapes = shapes_of(result.labels) if options.measure or "stl" in parts else {}
    measurements = measure_muscles(result, shapes) if options.measure else []
    for part in parts:
        folder = staging / part
        folder.mkdir()
        if part == "report":
            pictures = case_pictures(result, shapes)
            write_report(
                folder / "report.html", case, result, pictures, measurements, shipped_model=shipped_model, dose=dose
            )
            thumbnail = pictures[0][1]
            thumbnail.image.thumbnail((240, 240))
            (folder / THUMBNAIL_NAME).write_bytes(thumbnail.jpeg())
        else:
            _write_format(part, folder, case, result, shapes, options)
    series, beside = result.scan.series, next((part for part in ("nifti", "doubtful") if part in parts), None)
    if series and series.regridded and beside:
        write_scan(staging / beside / f"{case}_scan.nii.gz", result.scan)
    if result.scan.conventional_ct and not result.true_hu:
        logger.warning("%s: its muscles' intensities are not HU, so no density is given", case)
    return {
        "version": __version__,
        "checks": result.checks.as_json(),
        "certainty": {muscle.name: round(value, 3) for muscle, value in result.certainty.items()},
        "measurements": [asdict(row) for row in measurements],
    }


def describe_scan(result: Segmentation, path: Path, fingerprint: str, stamp: str | None = None) -> dict[str, Any]:
    """What the record says of the scan."""
    scan = result.scan
    return {
        "file": path.name,
        "fingerprint": fingerprint,
        "stamp": stamp,
        "shape": list(scan.grid.shape),
        "spacing_mm": scan.grid.spacing_mm.round(4).tolist(),
        "series": scan.series.description if scan.series else None,
        "conventional_ct": result.true_hu,
    }


def _write_format(
    name: str, folder: Path, case: str, result: Segmentation, shapes: dict[Muscle, Shape], options: Options
) -> None:
    scan = result.scan
    if name == "doubtful":
        write_mask(folder / f"{case}_seg_doubtful.nii.gz", result.mask_with_doubtful, scan)
    elif name == "nifti":
        write_mask(folder / f"{case}_seg.nii.gz", result.mask, scan)
        write_text(folder / "labels_itksnap.txt", itk_snap_table())
        write_text(folder / "labels_slicer.ctbl", slicer_table())
    elif name == "nrrd":
        write_seg_nrrd(folder / f"{case}.seg.nrrd", result.trusted)
    elif name == "rtstruct":
        add_to = Path(options.add_to) if options.add_to else None
        write_rtstruct(folder / f"{case}_rtstruct.dcm", result, _referable(scan, name), add_to=add_to)
    elif name == "seg":
        write_seg(folder / f"{case}_seg.dcm", result, _referable(scan, name))
    else:
        for muscle in result.trusted.boxes:
            surface = surface_of(shapes[muscle])
            write_stl(folder / f"{case}_{muscle.name}.stl", muscle.name, surface.vertices_mm, surface.faces)


def _referable(scan: Scan, formats: str) -> Series:
    if scan.series is None:
        raise InputError(f"it is not DICOM, so {formats} would have no images to refer to")
    if missing := [keyword for keyword in _REFERENCED_UIDS if not scan.series.headers[0].get(keyword)]:
        raise InputError(f"its files have no {missing[0]}, which {formats} must refer to")
    return scan.series
