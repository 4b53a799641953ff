"""The commands that follow a treatment: change between visits, and radiation dose."""

import logging
from pathlib import Path

from ...core.errors import MastisegError
from .loading import loading

logger = logging.getLogger("mastiseg")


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
