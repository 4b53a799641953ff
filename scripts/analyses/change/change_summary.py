"""The change of a cohort, by group and by the deviated side."""

from pathlib import Path

from ...pipeline.step5_report.plots import save_plot
from ..groups.box_plots import box_plot
from ..groups.strata import BOTH, EVERYONE, Row, Stratum, paired_statistics, patient_means, side_against_side

RELATIONS = ("deviated", "other")
_SORTED_BY = ("interval", "measure")


def summary_tables(rows: list[Row]) -> dict[str, list[Row]]:
    """From the rows of change_measures.csv."""
    rows = [row | {"jaw": float("jaw" in (row["explained_by"] or ""))} for row in rows]
    means = {value: patient_means(rows, value, RELATIONS, _SORTED_BY) for value in ("before", "after", "change", "jaw")}
    return {
        "change_summary": [
            _lead(stratum)
            | {"sides": stratum.sides}
            | paired_statistics(means["after"][stratum], before, ("after", "before"))
            | {"patients_with_jaw_effect": sum(share > 0 for share in means["jaw"][stratum].values())}
            for stratum, before in means["before"].items()
        ],
        "change_sides": [
            _lead(stratum) | {"of": value} | statistics
            for value in ("before", "after", "change")
            for stratum, statistics in side_against_side(means[value], RELATIONS)
        ],
    }


def plot_volume_changes(rows: list[Row], folder: Path) -> list[tuple[str, str, str]]:
    """For each interval, a plot's URL, file name and caption."""
    volumes = [row for row in rows if row["measure"] == "volume_ml"]
    means = patient_means(volumes, "change_percent", RELATIONS, ["interval"])
    plots = []
    for number, interval in enumerate(dict.fromkeys(row["interval"] for row in volumes), 1):
        strata = [stratum for stratum in means if stratum.rest == (interval,)]
        strata = [each for each in strata if each.group != EVERYONE] or strata
        series: dict[str, dict[str, list[float]]] = {}
        for stratum in strata:
            name = ", ".join(part for part in (stratum.group, stratum.sides) if part != EVERYONE)
            name += " sides" if stratum.sides == BOTH else " side"
            series.setdefault(name, {})[stratum.muscle] = list(means[stratum].values())
        axes, path = box_plot(series, "Change of volume, %"), folder / f"change_volume_{number}.svg"
        axes.axhline(0, color="0.3", linewidth=0.8)
        plots.append((save_plot(axes, path), path.name, f"Change of volume from {interval}."))
    return plots


def _lead(stratum: Stratum) -> Row:
    return {"group": stratum.group, "muscle": stratum.muscle, **dict(zip(_SORTED_BY, stratum.rest, strict=True))}
