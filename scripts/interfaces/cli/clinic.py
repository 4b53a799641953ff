"""The commands that outline and measure scans."""

import logging
from pathlib import Path

from ...core.errors import SettingError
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
