"""The commands that outline and measure scans."""

import logging
from functools import partial
from pathlib import Path

from ...core.errors import SettingError
from ...core.files import AVERAGE_HEAD
from ...core.options import Options
from ...core.structures import muscle_set
from .loading import loading

logger = logging.getLogger("mastiseg")


def segment(
    *scans: str,
    output: str | None = None,
    formats: str = "nifti",
    muscles: str | None = None,
    weights: str | None = None,
    augment: str = "mirror",
    device: str = "auto",
    workers: int | None = None,
    series: int | None = None,
    axes: str | None = None,
    add_to: str | None = None,
    names: str | None = None,
    levels: str = "",
    conventional_ct: bool = False,
    measure: bool = True,
    report: bool = True,
    overwrite: bool = False,
) -> None:
    """Outline and measure the muscles on one or many scans.

    Usage: mastiseg segment SCAN... --output DIR [options]

    A SCAN is a NIfTI, NRRD or MetaImage file, a DICOM folder or zip, or a folder of any of these. It may
    also be a manifest, which is a CSV with the column scan, or a results folder, which then needs no --output.

      --formats LIST     any of nifti (the default), nrrd, rtstruct, seg and stl, separated by commas
      --muscles NAME     all, or masseter
      --weights PATH     a training run's folder or weights file, in place of the shipped weights
      --augment NAME     mirror (the default) adds a mirrored pass; none is one pass; full is six
      --device NAME      auto, cpu, cuda or mps
      --workers N        processes that share a cohort; by default one for every four cores
      --series NUMBER    the DICOM series to use, in place of each scan's best volume
      --axes LETTERS     where the scan's three axes truly point, such as LPI, if its header is wrong
      --add-to PATH      write the rtstruct as a copy of the structure set there, with the muscles added
      --names CSV        the clinic's own names and colours for the structures in rtstruct and seg
      --levels LIST      further levels to measure at, such as low=arch-25
      --conventional-ct  your word that the scans are CT in true HU, so that density is given
      --no-report        write no report.html or index.html
      --no-measure       write no measurements.csv, and no report
      --overwrite        segment again, and take the place of another scan's case of the same name
    """
    options = Options(
        formats=formats,
        measure=measure,
        report=report,
        overwrite=overwrite,
        series=series,
        conventional_ct=conventional_ct,
        add_to=add_to,
        names=names,
        axes=axes,
        levels=levels,
    )
    muscle_set(muscles or "all")
    if not scans:
        raise SettingError("no scan was given")
    if workers is not None and workers < 1:
        raise SettingError(f"workers must be 1 or more, not {workers}")
    output = output or _results_folder(scans, "segment SCAN...")
    with loading():
        from ...pipeline.cohort.run import cohort_run, require_all_ok
        from ...pipeline.cohort.updater import Updater
        from ...pipeline.cohort.workers import run_in_processes, worker_count
        from ...pipeline.segmenter import Segmenter

    make = partial(Segmenter, weights=weights, muscles=muscles, device=device, augment=augment)
    run = cohort_run(scans, output, Updater(options, segmenter := make()), shared=True)
    outcomes = run_in_processes(run, make, workers or worker_count(run, segmenter.model.device))
    logger.info("The results are in %s", Path(output, "index.html") if options.report else output)
    require_all_ok(outcomes)


def demo(*, output: str = "output/demo", overwrite: bool = False) -> None:
    """Segment the average head that comes with mastiseg.

    Usage: mastiseg demo [--output DIR] [--overwrite]
    """
    segment(str(AVERAGE_HEAD), output=output, formats="nifti,stl", conventional_ct=True, overwrite=overwrite)


def measure(
    scan: str,
    mask: str | None = None,
    *,
    output: str | None = None,
    landmarks: str | None = None,
    formats: str = "",
    series: int | None = None,
    axes: str | None = None,
    add_to: str | None = None,
    names: str | None = None,
    levels: str = "",
    conventional_ct: bool = False,
    accept_doubtful: bool = False,
    report: bool = True,
    overwrite: bool = False,
) -> None:
    """Measure, report and export masks that you have corrected or that are stored. It never segments.

    Usage: mastiseg measure SCAN MASK --output DIR [options]
           mastiseg measure MANIFEST --output DIR [options]
           mastiseg measure DIR [options]

    MASK is a label volume, a .seg.nrrd, an RTSTRUCT, a DICOM SEG or a folder with one file a muscle.
    A MANIFEST gives each case's in its column mask. In DIR, edits of the cases' own files are taken in.

      --landmarks FILE   the scan's corrected landmarks, with or without a MASK
      --formats LIST     also write the mask as any of nifti, nrrd, rtstruct, seg and stl
      --accept-doubtful  your word that the outlines are right, so that doubtful muscles are measured too
      --overwrite        set aside other files that are in the way

    --series, --axes, --add-to, --names, --levels, --conventional-ct and --no-report are as for mastiseg segment.
    """
    options = Options(
        formats=formats,
        report=report,
        overwrite=overwrite,
        series=series,
        conventional_ct=conventional_ct,
        add_to=add_to,
        names=names,
        axes=axes,
        levels=levels,
    )
    output = output or _results_folder((scan,), "measure SCAN MASK")
    with loading():
        from ...pipeline.cohort.given import measure_given
        from ...pipeline.cohort.run import cohort_run, require_all_ok
        from ...pipeline.cohort.updater import Updater

    if mask or landmarks:
        outcomes = measure_given(scan, mask, output, options, landmarks=landmarks, accept_doubtful=accept_doubtful)
    else:
        outcomes = cohort_run([scan], output, Updater(options, accept_doubtful=accept_doubtful), shared=True).run()
    logger.info("The results are in %s", Path(output, "index.html" if options.report else "measurements.csv"))
    require_all_ok(outcomes)


def _results_folder(scans: tuple[str, ...], usage: str) -> str:
    """Without --output, the one input must be a results folder, which is then brought up to date."""
    if len(scans) != 1 or not any(Path(scans[0]).glob("*/record.json")):
        raise SettingError(f"missing a required argument: 'output'\nUsage: mastiseg {usage} --output DIR [options]")
    return scans[0]
