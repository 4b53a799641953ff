"""Running a study, and writing its tables, figures and page."""

import logging
from pathlib import Path

import numpy as np

from ...io.write.to_text import write_csv
from ...pipeline.step5_report.pages import write_page
from ...pipeline.step5_report.plots import new_plot, plain, save_plot
from .analysis import TESTED, by_patient, kinds_in, modality_pairs, study_tables, volume_pairs
from .observations import Observations, Row, observe
from .plan import Plan, read_plan
from .statistics import agreement

logger = logging.getLogger("mastiseg")


def run_study(study: str | Path, output: str | Path) -> dict[str, list[Row]]:
    """Write study.html, with its tables as CSV and its figures as SVG. Returns the tables of statistics."""
    plan, output = read_plan(Path(study)), Path(output)
    seen = observe(plan)
    for note in seen.notes:
        logger.warning("%s", note)
    tables = study_tables(seen, plan)
    long = {"metrics": seen.metrics, "observer_metrics": seen.observer_metrics, "dose_differences": seen.doses}
    _remove_earlier_study(output, [name for name, rows in (long | tables).items() if not rows])
    for name, rows in (long | tables).items():
        if rows:
            write_csv(output / f"{name}.csv", rows)
    tables = {name: rows for name, rows in tables.items() if rows}
    kinds = kinds_in(seen.metrics)[:-1]
    figures = [_box_plot(seen, plan, measure, output / f"box_{measure}.svg") for measure in TESTED]
    for number, method in enumerate(plan.methods, 1):
        panels = {"volume": ("Volume, ml", "less reference", {k: volume_pairs(seen, k, method) for k in kinds})}
        for measure, label in (("dice", "Dice"), ("volume_ml", "Volume, ml")):
            pairs = {kind: modality_pairs(seen, plan, measure, kind, method) for kind in kinds}
            panels[f"cbct_ct_{measure}"] = (label, "CBCT less CT", pairs)
        for name, (label, difference, pairs) in panels.items():
            if any(first for first, _ in pairs.values()):
                path = output / f"bland_altman_{name}_{number}.svg"
                figures.append(_bland_altman(pairs, label, f"{plain(method)}: {difference}", path))
    write_page(output / "study.html", "study.html", tables=tables, figures=figures, notes=seen.notes, tested=TESTED)
    return tables


def _remove_earlier_study(output: Path, unused_tables: list[str]) -> None:
    """Remove what an earlier study left. A table of the same name may be the user's, or the dose command's."""
    if not (output / "study.html").exists():
        return
    paths = (output / f"{name}.csv" for name in unused_tables)
    tables = [path for path in paths if path.is_file() and path.read_bytes().startswith(b"method,")]
    for path in (*tables, *output.glob("bland_altman_*_[0-9]*.svg")):
        path.unlink()


def _box_plot(seen: Observations, plan: Plan, measure: str, path: Path) -> str:
    kinds, axes = kinds_in(seen.metrics), new_plot("", measure)
    width = 0.8 / len(plan.methods)
    for number, method in enumerate(plan.methods):
        groups = [np.array(list(by_patient(seen.metrics, measure, kind, method).values())) for kind in kinds]
        misses = sum(int(np.isinf(group).sum()) for group in groups[:-1])
        axes.boxplot(
            [group[np.isfinite(group)] for group in groups],
            positions=np.arange(len(kinds)) - 0.4 + (number + 0.5) * width,
            widths=0.85 * width,
            patch_artist=True,
            boxprops={"facecolor": f"C{number}"},
            medianprops={"color": "black"},
            label=" " + plain(method) + (f" ({misses} missed, not drawn)" if misses else ""),
        )
    axes.set_xticks(range(len(kinds)), [kind.replace("_", "\n") for kind in kinds])
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return save_plot(axes, path)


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
