"""The change of every patient in a manifest or a results folder."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from ...core.errors import naming
from ...pipeline.cohort.given import Case
from ...pipeline.step5_report.pages import write_page
from ...pipeline.store.tables import INPUT_COLUMNS
from ..groups.cohort_tables import COHORT, Faults, with_columns, write_tables, writing
from ..groups.strata import Row
from .change_summary import RELATIONS, plot_volume_changes, summary_tables
from .comparison import Comparison, compare_visits
from .pair_files import pair_tables, write_pair_files
from .timelines import Stop, Timeline, timelines_of
from .visit import Visit

_SHOWN = ("volume_ml", "above_foramen_area_mm2", "sagittal_angle_deg", "coronal_angle_deg")
"""The masseter's measures that the page summarises."""
_NOT_SHOWN = ("muscle", "sd_of_differences", "lower_limit", "upper_limit", "t")


def write_cohort_change(cases: list[Case], output: Path, *, report: bool, overwrite: bool) -> Faults:
    """Write the tables and change.html, and a folder under change/ for each pair of visits."""
    faults = Faults.among(cases)
    timelines = timelines_of(cases, faults)
    columns = {case.name: case.columns for case in cases}
    varying = _varying_columns(timelines)
    tables: dict[str, list[Row]] = defaultdict(list)
    entries = []
    with writing(output, "change", COHORT, overwrite=overwrite) as folder:
        for timeline in tqdm(timelines, unit="patient", disable=None):
            for before, after, comparison in _comparisons(timeline, faults):
                name = f"{before.case.name}_to_{after.case.name}"
                with faults.guarding(after.case.name):
                    write_pair_files(comparison, folder / "change" / name, report=report)
                    earlier = {f"{column}_before": before.case.columns.get(column) for column in varying}
                    for table, rows in pair_tables(comparison).items():
                        tables[table] += [_lead(timeline, before, after, row) | row | earlier | row for row in rows]
                    remark = "The mandible moved." if comparison.jaw.moved else ""
                    entries.append((name, report and f"change/{name}/change.html", remark))
        summaries = summary_tables(tables["change_measures"])
        carried = {name: with_columns(rows, columns) for name, rows in tables.items()}
        write_tables(folder, carried | summaries | {"change_failures": with_columns(faults.rows, columns)})
        shown = {name: _for_the_page(rows) for name, rows in summaries.items()}
        write_page(
            folder / "change.html",
            "cohort_analysis.html",
            title="Change in the muscles of mastication",
            failures=faults.found,
            plots=plot_volume_changes(tables["change_measures"], folder),
            tables=[
                ("The masseter: after less before", shown["change_summary"], "change_summary.csv"),
                ("The masseter: the deviated side less the other", shown["change_sides"], "change_sides.csv"),
            ],
            entries=entries,
        )
    return faults


def _comparisons(timeline: Timeline, faults: Faults) -> Iterator[tuple[Stop, Stop, Comparison]]:
    """No more than three of a patient's scans are in memory at once."""
    pairs, visits = timeline.pairs, {}
    for place, (before, after) in enumerate(pairs):
        comparison = None
        with faults.guarding(after.case.name), naming(f"against {before.case.name}"):
            for case in (before.case, after.case):
                if case.name not in visits:
                    visits[case.name] = Visit.stored_as(case)
            comparison = compare_visits(visits[before.case.name], visits[after.case.name])
        if comparison:
            yield before, after, comparison
        needed = {stop.case.name for pair in pairs[place + 1 :] for stop in pair}
        visits = {name: visit for name, visit in visits.items() if name in needed}


def _for_the_page(rows: list[Row]) -> list[Row]:
    wanted = (row for row in rows if row["muscle"] == "masseter" and row["measure"] in _SHOWN)
    return [{column: value for column, value in row.items() if column not in _NOT_SHOWN} for row in wanted]


def _varying_columns(timelines: list[Timeline]) -> list[str]:
    """The further columns, such as a weight, that differ between visits, and so are carried for both."""
    pairs = [(early.case.columns, late.case.columns) for each in timelines for early, late in each.pairs]
    names = (name for early, late in pairs for name in early if early[name] != late.get(name))
    return [name for name in dict.fromkeys(names) if name not in (*INPUT_COLUMNS, "visit", "group", "side")]


def _lead(timeline: Timeline, before: Stop, after: Stop, row: Row) -> Row:
    side = timeline.first("side")
    own_side = (row.get("muscle") or row["part"]).rpartition("_")[2]
    return {
        "case": after.case.name,
        "case_before": before.case.name,
        "patient": timeline.patient,
        "visit": after.visit,
        "visit_before": before.visit,
        "interval": f"{before.slot} to {after.slot}",
        "group": timeline.first("group"),
        "side": side,
        "laterality": RELATIONS[own_side != side] if {own_side, side} <= {"right", "left"} else None,
    }
