"""Running a study, and writing its tables, figures and page."""

import logging
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...pipeline.step5_report.pages import write_page
from ...pipeline.step5_report.plots import new_plot, plain, save_plot
from ...pipeline.store.output_folder import OutputFolder
from ..groups.box_plots import box_plot
from ..groups.cohort_tables import write_tables
from ..groups.statistics import agreement
from ..groups.strata import Row
from .analysis import TESTED, by_patient, kinds_in, modality_pairs, study_tables, volume_pairs
from .observations import Observations, observe
from .plan import Plan, read_plan

logger = logging.getLogger("mastiseg")

_TITLES = {"dice": "Dice", "hd95_mm": "HD95, mm", "average_surface_distance_mm": "Average surface distance, mm"}


def run_study(study: str | Path, output: str | Path, *, overwrite: bool = False) -> dict[str, list[Row]]:
    """Write study.html, with its tables as CSV and its figures as SVG. Returns the tables of statistics."""
    plan, output = read_plan(Path(study)), Path(output)
    earlier = (output / "study.html").is_file() and (output / "box_dice.svg").is_file()
    with OutputFolder(output, overwrite=overwrite).writing("study", inherited=earlier) as folder:
        seen = observe(plan)
        for note in seen.notes:
            logger.warning("%s", note)
        tables = {name: rows for name, rows in study_tables(seen, plan).items() if rows}
        long = {"metrics": seen.metrics, "observer_metrics": seen.observer_metrics, "dose_differences": seen.doses}
        write_tables(folder, long | tables)
        summary = [row for row in tables["summary"] if row["muscle"] == "all" or row["measure"] in TESTED]
        shown, plots = tables | {"summary": summary}, list(_plots(seen, plan, folder))
        write_page(folder / "study.html", "study.html", tables=shown, plots=plots, notes=seen.notes)
    return tables


def _plots(seen: Observations, plan: Plan, folder: Path) -> Iterator[tuple[str, str, str]]:
    """Each figure's URL, file name and caption."""
    for measure in TESTED:
        path = folder / f"box_{measure}.svg"
        yield _box_plot(seen, plan, measure, path), path.name, f"{_TITLES[measure]}, by method."
    kinds = kinds_in(seen.metrics)[:-1]
    for number, method in enumerate(plan.methods, 1):
        panels = {"volume": ("Volume, ml", "less reference", {k: volume_pairs(seen, k, method) for k in kinds})}
        for measure, label in (("dice", "Dice"), ("volume_ml", "Volume, ml")):
            pairs = {kind: modality_pairs(seen, plan, measure, kind, method) for kind in kinds}
            panels[f"cbct_ct_{measure}"] = (label, "CBCT less CT", pairs)
        for name, (label, difference, pairs) in panels.items():
            if any(first for first, _ in pairs.values()):
                path = folder / f"bland_altman_{name}_{number}.svg"
                url = _bland_altman(pairs, label, f"{plain(method)}: {difference}", path)
                yield url, path.name, f"Bland-Altman plot of {method}: {difference}."


def _box_plot(seen: Observations, plan: Plan, measure: str, path: Path) -> str:
    series = {}
    for method in plan.methods:
        values = {kind: by_patient(seen.metrics, measure, kind, method).values() for kind in kinds_in(seen.metrics)}
        misses = sum(math.isinf(value) for kind, each in values.items() if kind != "all" for value in each)
        series[method + (f" ({misses} missed, not drawn)" if misses else "")] = values
    return save_plot(box_plot(series, _TITLES[measure]), path)


def _bland_altman(pairs: dict[str, tuple[list[float], list[float]]], label: str, title: str, path: Path) -> str:
    axes = new_plot(f"{label}: mean of the two", f"{label}: difference")
    axes.set_title(title)
    for number, (kind, (first, second)) in enumerate(pairs.items()):
        means, colour = np.add(first, second) / 2, f"C{number}"
        axes.scatter(means, np.subtract(first, second), s=14, color=colour, label=kind.replace("_", " "))
        limits = agreement(first, second)
        for level, style in ((limits.mean_difference, "-"), (limits.lower_limit, "--"), (limits.upper_limit, "--")):
            if level is not None:
                axes.plot([means.min(), means.max()], [level, level], style, color=colour, linewidth=1)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return save_plot(axes, path)
