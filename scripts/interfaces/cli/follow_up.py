"""The commands that follow a treatment: change between visits, and radiation dose."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

from ...core.errors import InputError, MastisegError, SettingError, naming
from ...core.options import Options
from ...core.structures import SIDE_SNOMED
from .loading import loading

if TYPE_CHECKING:
    from ...pipeline.cohort.given import Case

logger = logging.getLogger("mastiseg")


def change(
    before: str,
    after: str | None = None,
    *,
    output: str | None = None,
    before_mask: str | None = None,
    after_mask: str | None = None,
    results: str | None = None,
    weights: str | None = None,
    accept_doubtful: bool = False,
    report: bool = True,
    overwrite: bool = False,
) -> None:
    """Measure how the muscles changed between a patient's visits.

    Usage: mastiseg change BEFORE AFTER | MANIFEST | RESULTS [--output DIR] [options]

    BEFORE and AFTER are two scans. MANIFEST is a CSV with the columns scan, patient and visit, and optionally
    group and side. RESULTS is a folder that mastiseg wrote. A scan with a stored case is not segmented again.

      --weights PATH                    a training run's folder or weights file
      --accept-doubtful                 your word that the masks are right, whatever the checks doubt
      --no-report                       no page, figures or meshes for each pair of visits
      --overwrite                       replace the result for other scans in DIR

    For two scans:
      --before-mask, --after-mask MASK  corrected masks, in place of the model's
      --results FOLDER                  where their cases are stored; by default DIR or the folder above it
    """
    if after is None:
        _refuse_for_a_cohort(before_mask=before_mask, after_mask=after_mask, results=results)
        with loading():
            from ...analyses.change.change_cohort import write_cohort_change

        cases, folder = _cohort(before, output, weights, accept_doubtful, "a second scan")
        with naming(before):
            faults = write_cohort_change(cases, folder, report=report, overwrite=overwrite)
        logger.info("The results are in %s", folder / "change.html")
        faults.require_none()
        return
    with loading():
        from ...analyses.change.change_files import write_change
        from ...core.segmentation import require_no_doubt
        from ...pipeline.store.cases import is_results_folder

    if results and not is_results_folder(Path(results)):
        raise InputError(f"{results}: it holds no case")
    folder = Path(output or "output/change")
    comparison = write_change(
        (Path(before), Path(after)),
        folder,
        masks=(before_mask, after_mask),
        results=[Path(results)] if results else [folder, folder.parent],
        weights=weights,
        accept_doubtful=accept_doubtful,
        report=report,
        overwrite=overwrite,
    )
    logger.info("The results are in %s", folder / ("change.html" if report else "change.csv"))
    require_no_doubt(comparison.before.result, before_mask or before)
    require_no_doubt(comparison.after.result, after_mask or after)


def dose(
    contours: str,
    dose: str | None = None,
    *,
    output: str | None = None,
    metrics: str | None = None,
    prescription: float | None = None,
    fractions: int | None = None,
    sum_plans: bool = False,
    side: str | None = None,
    drawn_by: str | None = None,
    reference: str | None = None,
    scan: str | None = None,
    series: int | None = None,
    weights: str | None = None,
    accept_doubtful: bool = False,
    report: bool = True,
    overwrite: bool = False,
) -> None:
    """Give the radiation dose to each muscle.

    Usage: mastiseg dose CONTOURS DOSE | MANIFEST | RESULTS [--output DIR] [options]

    CONTOURS is a mask, an RTSTRUCT or a DICOM SEG. DOSE is an RTDOSE file, a folder or zip that holds a
    plan's doses, or a volume in Gy. MANIFEST is a CSV with the columns scan and dose, and optionally side and
    group. RESULTS is a folder that mastiseg wrote.

      --metrics LIST        further figures, such as D0.1cc,D90,V35,V95%
      --prescription GY     in place of the plan's
      --fractions NUMBER    in place of the plan's
      --sum-plans           your word that the doses of several plans, such as a boost, were all given
      --accept-doubtful     your word that the contours are right, whatever the checks doubt
      --no-report           no page or figures for each case
      --overwrite           replace the result for other contours or another dose in DIR

    For one set of contours:
      --side right|left     the tumour's side, for tables by ipsilateral and contralateral
      --drawn-by WHO        clinic or mastiseg: whose outlines to take from a structure set that has both
      --reference CONTOURS  a second set, from which the relative dose differences are given
      --scan SCAN           also write the scan's report with the dose in it, and check the contours on it
      --series NUMBER       the DICOM series of that scan, in place of its best volume

    For a manifest:
      --weights PATH        a training run's folder or weights file, for scans that have no mask yet
    """
    tumour = next((each for each in SIDE_SNOMED if (side or "").lower() in (each, each[0])), None)
    if side is not None and not tumour:
        raise SettingError(f"--side must be right or left, not {side!r}")
    with loading():
        from ...analyses.dose.case_dose import DoseOptions
        from ...analyses.dose.dose_cohort import write_cohort_dose
        from ...analyses.dose.dose_files import DoseFiles, write_dose
        from ...analyses.dose.dose_metrics import metrics_named

    options = DoseOptions(metrics_named(metrics), prescription, fractions, sum_plans)
    if dose is None:
        _refuse_for_a_cohort(side=side, drawn_by=drawn_by, reference=reference, scan=scan, series=series)
        cases, folder = _cohort(contours, output, weights, accept_doubtful, "a dose")
        faults = write_cohort_dose(cases, folder, options, report=report, overwrite=overwrite)
        logger.info("The results are in %s", folder / "dose.html")
        faults.require_none()
        return
    if weights:
        raise SettingError("--weights is for a manifest; given contours are not segmented")
    extras = {name: Path(path) for name, path in (("reference", reference), ("scan", scan)) if path}
    files, folder = (
        DoseFiles(contours=Path(contours), dose=Path(dose), series=series, drawn_by=drawn_by, **extras),
        Path(output or "output/dose"),
    )
    checks = write_dose(
        files, folder, options, side=tumour, accept_doubtful=accept_doubtful, report=report, overwrite=overwrite
    )
    logger.info("The results are in %s", folder / ("dose.html" if report else "dose.csv"))
    if not checks.passed:
        raise MastisegError(f"{contours}: it has doubtful muscles: {'; '.join(checks.failures)}")


def _refuse_for_a_cohort(**options: object) -> None:
    if given := [name.replace("_", "-") for name, value in options.items() if value is not None]:
        raise SettingError(f"--{given[0]} is for one patient's files; for a cohort, use the manifest's columns")


def _cohort(
    cohort: str, output: str | None, weights: str | None, accept_doubtful: bool, missing: str
) -> tuple[list["Case"], Path]:
    """The cases of a manifest or a results folder, and the folder for the command's files."""
    with loading():
        from ...io.read.from_csv import TABLE_SUFFIXES
        from ...io.read.names import has_suffix
        from ...pipeline.cohort.given import cases_of
        from ...pipeline.segmenter import Segmenter
        from ...pipeline.store.cases import is_results_folder

    path = Path(cohort)
    stored = is_results_folder(path)
    if not stored and not has_suffix(path, TABLE_SUFFIXES):
        raise SettingError(f"{cohort} is no manifest (a CSV file) and no results folder, so {missing} must follow it")
    folder = Path(output or (path if stored else "output"))
    options = Options(formats=() if stored else ("nifti",), report=False)
    return cases_of(path, folder, Segmenter(weights=weights), options, accept_doubtful=accept_doubtful), folder
