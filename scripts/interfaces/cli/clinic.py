"""The commands that work on a patient's scans."""

import logging
from pathlib import Path

from ...core.errors import MastisegError, SettingError
from ...core.files import AVERAGE_HEAD
from ...core.options import Options
from ...core.structures import muscle_set
from .loading import loading

logger = logging.getLogger("mastiseg")


def segment(
    *scans: str,
    output: str,
    formats: str = "nifti",
    muscles: str | None = None,
    weights: str | None = None,
    augment: str = "mirror",
    device: str = "auto",
    series: int | None = None,
    add_to: str | None = None,
    conventional_ct: bool = False,
    measure: bool = True,
    report: bool = True,
    overwrite: bool = False,
) -> None:
    """Outline and measure the muscles on one or many scans.

    Usage: mastiseg segment SCAN... --output DIR [options]

    A SCAN is a NIfTI, NRRD or MetaImage file, a DICOM folder or zip, or a folder of any of these.

      --formats LIST     any of nifti (the default), nrrd, rtstruct, seg and stl, separated by commas
      --muscles NAME     all, or masseter
      --weights PATH     a training run's folder or weights file, in place of the shipped weights
      --augment NAME     mirror (the default) adds a mirrored pass; none is one pass; full is six
      --device NAME      auto, cpu or cuda
      --series NUMBER    the DICOM series to use, in place of each study's best volume
      --add-to PATH      write the rtstruct as a copy of the structure set there, with the muscles added
      --conventional-ct  your word that the scans are CT in true HU, so that density is given
      --no-report        write no report.html or index.html
      --no-measure       write no measurements.csv, and no report
      --overwrite        replace earlier results, even those of another scan and those that were edited
    """
    options = Options(
        formats=formats,
        measure=measure,
        report=report,
        overwrite=overwrite,
        series=series,
        conventional_ct=conventional_ct,
        add_to=add_to,
    )
    muscle_set(muscles or "all")
    if not scans:
        raise SettingError("no scan was given")
    with loading():
        from ...pipeline.cohort.run import require_all_ok, segment_cohort
        from ...pipeline.segmenter import Segmenter

    segmenter = Segmenter(weights=weights, muscles=muscles, device=device, augment=augment)
    outcomes = segment_cohort(scans, output, segmenter, options, shared=True)
    logger.info("The results are in %s", Path(output, "index.html") if options.report else output)
    require_all_ok(outcomes)


def demo(*, output: str = "output/demo", overwrite: bool = False) -> None:
    """Segment the average head that comes with mastiseg.

    Usage: mastiseg demo [--output DIR] [--overwrite]
    """
    segment(str(AVERAGE_HEAD), output=output, formats="nifti,stl", conventional_ct=True, overwrite=overwrite)


def measure(
    scan: str,
    mask: str,
    *,
    output: str,
    formats: str = "",
    series: int | None = None,
    add_to: str | None = None,
    conventional_ct: bool = False,
    accept_doubtful: bool = False,
    report: bool = True,
    overwrite: bool = False,
) -> None:
    """Measure and report a mask that you have corrected.

    Usage: mastiseg measure SCAN MASK --output DIR [options]

    MASK is a label volume, a .seg.nrrd, an RTSTRUCT, a DICOM SEG or a folder with one file a muscle.

      --formats LIST     also write the mask as any of nifti, nrrd, rtstruct, seg and stl
      --accept-doubtful  your word that the outlines are right, so that doubtful muscles are measured too

    --series, --add-to, --conventional-ct, --no-report and --overwrite are as for mastiseg segment.
    """
    options = Options(formats=formats, report=report, overwrite=overwrite, series=series, add_to=add_to)
    with loading():
        from ...core.segmentation import require_no_doubt
        from ...pipeline.cohort.given import read_given, write_given

    result = read_given(scan, mask, series=series, conventional_ct=conventional_ct, accept_doubtful=accept_doubtful)
    result, folder = write_given(result, Path(scan), Path(mask), Path(output), options)
    for line in result.checks.notes:
        logger.warning("%s: %s", mask, line)
    logger.info("The results are in %s and %s", Path(output, "measurements.csv"), folder)
    require_no_doubt(result, mask)


def change(
    before: str,
    after: str,
    *,
    output: str = "output/change",
    before_mask: str | None = None,
    after_mask: str | None = None,
    weights: str | None = None,
    accept_doubtful: bool = False,
    overwrite: bool = False,
) -> None:
    """Measure how the muscles changed between two scans of one patient.

    Usage: mastiseg change BEFORE AFTER [--output DIR] [options]

      --before-mask, --after-mask MASK  corrected masks, in place of the model's
      --weights PATH                    a training run's folder or weights file
      --accept-doubtful                 your word that those masks are right, whatever the checks doubt
      --overwrite                       replace the result for other scans in DIR
    """
    with loading():
        from ...analyses.change.change_files import write_change
        from ...core.segmentation import require_no_doubt
        from ...pipeline.cohort.claim import claimed

    with claimed(Path(output), "change", [before, after], overwrite=overwrite):
        paths, masks = (Path(before), Path(after), Path(output)), (before_mask, after_mask)
        comparison = write_change(*paths, masks=masks, weights=weights, accept_doubtful=accept_doubtful)
    logger.info("The results are in %s", Path(output, "change.html"))
    require_no_doubt(comparison.before, before_mask or before)
    require_no_doubt(comparison.after, after_mask or after)


def dose(
    contours: str,
    dose: str,
    *,
    output: str = "output/dose",
    reference: str | None = None,
    scan: str | None = None,
    series: int | None = None,
    accept_doubtful: bool = False,
    overwrite: bool = False,
) -> None:
    """Give the radiation dose to each muscle.

    Usage: mastiseg dose CONTOURS DOSE [--output DIR] [options]

    CONTOURS is a mask, an RTSTRUCT or a DICOM SEG. DOSE is an RTDOSE file, a folder or zip that holds a
    plan's doses, or a volume in Gy.

      --reference CONTOURS  a second set, from which the relative dose differences are given
      --scan SCAN           also write the scan's report with the dose in it, and check the contours on it
      --series NUMBER       the DICOM series of that scan, in place of its best volume
      --accept-doubtful     your word that the contours are right, whatever those checks doubt
      --overwrite           replace the result for other contours or another dose in DIR
    """
    with loading():
        from ...analyses.dose.dose_files import write_dose
        from ...pipeline.cohort.claim import claimed

    extras = {name: Path(path) for name, path in (("reference", reference), ("scan", scan)) if path}
    with claimed(Path(output), "dose", [contours, dose], overwrite=overwrite):
        paths = (Path(contours), Path(dose), Path(output))
        checks = write_dose(*paths, series=series, accept_doubtful=accept_doubtful, **extras)
    logger.info("The results are in %s", Path(output, "dose.html"))
    if not checks.passed:
        raise MastisegError(f"{contours}: it has doubtful muscles: {'; '.join(checks.failures)}")
