"""The dose's tables, plot and page."""

import logging
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...core.errors import InputError, naming
from ...core.label_map import LabelMap
from ...core.options import Options
from ...core.segmentation import Checks, Verdict
from ...core.structures import Muscle
from ...io.read.labels import read_labels
from ...io.read.names import case_name
from ...io.write.to_text import renew_csv, write_csv
from ...pipeline.cohort.case_folder import read_record
from ...pipeline.cohort.given import read_given, write_given
from ...pipeline.cohort.records import verdicts_of
from ...pipeline.step3_check.findings import WRONG_SIDE, on_the_wrong_side
from ...pipeline.step5_report.pages import write_page
from ...pipeline.step5_report.plots import new_plot, save_plot
from .dose_grid import read_dose
from .histogram import BIN_GY, MuscleDose, muscle_doses, relative_differences

logger = logging.getLogger("mastiseg")


def write_dose(
    contours: Path,
    dose_path: Path,
    output: Path,
    *,
    reference: Path | None = None,
    scan: Path | None = None,
    series: int | None = None,
    accept_doubtful: bool = False,
) -> Checks:
    """Write dose.csv, dvh.csv, dvh.svg and dose.html; with a scan, also its report with the dose in it.

    Returns the checks of the contours. Only measured muscles get figures.
    """
    dose = read_dose(dose_path)
    result = read_given(scan, contours, series=series, accept_doubtful=accept_doubtful) if scan else None
    labels = result.labels if result else read_labels(contours)
    if result and result.scan.frame_of_reference:
        labels = replace(labels, frame_of_reference=result.scan.frame_of_reference)
    if not labels.boxes:
        raise InputError(f"{contours}: it outlines no muscle")
    checks = result.checks if result else _checks_without_scan(contours, labels)
    checks = checks.accepted() if accept_doubtful else checks
    with naming(dose_path):
        doses = muscle_doses(labels, dose, checks.judged("cut", "doubtful"))
        others = muscle_doses(read_labels(reference, scan=result.scan if result else None), dose) if reference else {}
    notes = [f"No figures for doubtful muscles. {failure.capitalize()}." for failure in checks.failures]
    if not (labels.frame_of_reference and dose.frame_of_reference):
        notes.append(
            "The contours or the dose name no frame of reference, so it is taken on trust that they share one."
        )
    if unknown := [
        muscle.title
        for muscle, each in doses.items()
        if each.sorted_gy is None and muscle not in checks.judged("doubtful")
    ]:
        notes.append(f"No figures, because the dose grid or the scan covers only a part: {', '.join(unknown)}.")
    for note in notes:
        logger.warning("%s", note)

    rows = [each.figures for each in doses.values()]
    differences = [
        {
            "muscle": muscle.name,
            **relative_differences(each.figures, doses[muscle].figures if muscle in doses else None),
        }
        for muscle, each in others.items()
    ]
    write_csv(output / "dose.csv", map(asdict, rows))
    renew_csv(output / "dose_differences.csv", differences)
    section = {"rows": rows, "differences": differences, "notes": notes, "plot_url": _write_histograms(doses, output)}
    write_page(output / "dose.html", "dose.html", case=case_name(contours), dose=section)
    if result and scan:
        write_given(result, scan, contours, output, Options(formats=()), dose=section)
    return checks


def _checks_without_scan(contours: Path, labels: LabelMap) -> Checks:
    """The recorded verdicts, if the contours lie in the case folder that mastiseg wrote them to, and their sides."""
    record = read_record(contours.parent)
    ours = any(contours.name in files for files in record.get("files", {}).values())
    recorded = (
        {muscle: verdict for muscle, verdict in verdicts_of(record).items() if muscle in labels.boxes} if ours else {}
    )
    return Checks(recorded | dict.fromkeys(on_the_wrong_side(labels), Verdict("doubtful", WRONG_SIDE)))


def _write_histograms(doses: dict[Muscle, MuscleDose], output: Path) -> str:
    highest_gy = max((each.figures.max_gy or 0 for each in doses.values()), default=0)
    bins_gy = np.arange(int(highest_gy / BIN_GY) + 2) * BIN_GY
    table: dict[str, Any] = {"dose_gy": bins_gy}
    axes = new_plot("Dose, Gy", "Volume with at least this dose, %")
    for muscle, each in doses.items():
        if each.sorted_gy is not None:
            curve = table[f"{muscle.name}_percent"] = each.percent_at_least(bins_gy)
            style = "-" if muscle.side == "right" else "--"
            axes.plot(bins_gy, curve, style, color=np.divide(muscle.colour, 255), label=muscle.title.capitalize())
    axes.set(xlim=(0, None), ylim=(0, 102))
    if axes.lines:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    write_csv(output / "dvh.csv", (dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)))
    return save_plot(axes, output / "dvh.svg")
