"""The dose of a cohort, by group and by the tumour's side."""

from dataclasses import asdict
from pathlib import Path

from ...pipeline.step5_report.plots import save_plot
from ..groups.box_plots import box_plot
from ..groups.statistics import describe
from ..groups.strata import EVERYONE, Row, patient_means, side_against_side
from .case_dose import LATERALITIES, MEAN_MARKS_GY
from .dose_metrics import Metric


def summary_tables(rows: list[Row], metrics: list[Metric]) -> dict[str, list[Row]]:
    """From the rows of dose.csv. Effective and physical doses are never pooled."""
    rows = [row | {"scale": "effective" if row["dose_type"] == "EFFECTIVE" else "physical"} for row in rows]
    summary, sides = [], []
    for column in (metric.column for metric in metrics):
        means = patient_means(rows, column, LATERALITIES, ["scale"])
        leads = {
            each: {"group": each.group, "muscle": each.muscle, "dose": each.rest[0], "measure": column}
            for each in means
        }
        for stratum, values in means.items():
            marked = (column, stratum.sides, *stratum.rest) == ("mean_gy", LATERALITIES[0], "physical")
            mark_gy = MEAN_MARKS_GY.get(stratum.muscle) if marked else None
            over = {"mark_gy": mark_gy, "patients_over_mark": mark_gy and sum(gy > mark_gy for gy in values.values())}
            summary.append(leads[stratum] | {"sides": stratum.sides} | asdict(describe(list(values.values()))) | over)
        sides += [leads[stratum] | statistics for stratum, statistics in side_against_side(means, LATERALITIES)]
    return {"dose_groups": summary, "dose_sides": sides}


def plot_mean_doses(rows: list[Row], path: Path) -> str | None:
    """The physical mean doses of all patients, with the published marks."""
    series: dict[str, dict[str, list[float]]] = {}
    physical = [row for row in rows if row["dose_type"] != "EFFECTIVE"]
    for stratum, values in patient_means(physical, "mean_gy", LATERALITIES).items():
        if stratum.group == EVERYONE:
            series.setdefault(stratum.sides, {})[stratum.muscle] = list(values.values())
    if not series:
        return None
    axes = box_plot({side: series[side] for side in LATERALITIES if side in series} or series, "Mean dose, Gy")
    for place, label in enumerate(axes.get_xticklabels()):
        if mark_gy := MEAN_MARKS_GY.get(label.get_text().replace("\n", "_")):
            axes.hlines(mark_gy, place - 0.45, place + 0.45, "black", "dashed", linewidth=1)
    axes.set_ylim(bottom=0)
    return save_plot(axes, path)
