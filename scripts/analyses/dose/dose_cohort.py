"""The dose of every case in a manifest or a results folder."""

import re
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from ...core.errors import InputError
from ...core.structures import SIDE_SNOMED
from ...pipeline.cohort.given import Case
from ...pipeline.step5_report.pages import write_page
from ...pipeline.store.case_columns import yes_or_no
from ..groups.cohort_tables import COHORT, Faults, with_columns, write_tables, writing
from ..groups.strata import Row
from .case_dose import CaseDose, Contours, DoseOptions
from .dose_page import write_dose_page, write_histograms
from .dose_summary import plot_mean_doses, summary_tables

_SHOWN = ("mean_gy", "v40_percent")


def write_cohort_dose(
    cases: list[Case], output: Path, options: DoseOptions, *, report: bool, overwrite: bool
) -> Faults:
    """Write the tables and dose.html, and a folder under dose/ for each case."""
    faults, columns = Faults.among(cases), {case.name: case.columns for case in cases}
    rows: list[Row] = []
    entries = []
    with writing(output, "dose", COHORT, overwrite=overwrite) as folder:
        for case in tqdm([each for each in cases if each.record], unit="case", disable=None):
            with faults.guarding(case.name):
                found = _dose_of(case, options)
                write_histograms(found, case.name, folder / "dose" / case.name)
                if report:
                    write_dose_page(found, case.name, folder / "dose" / case.name)
                corrected = yes_or_no(bool(case.record and case.record.corrected))
                rows += [{"case": case.name, **row, "corrected": corrected} for row in found.rows]
                remark = " ".join([found.prescription.sentence, *found.notes])
                entries.append((case.name, report and f"dose/{case.name}/dose.html", remark))
        rows = with_columns(rows, columns)
        summaries = summary_tables(rows, options.metrics)
        write_tables(folder, {"dose": rows, "dose_failures": with_columns(faults.rows, columns)} | summaries)
        shown = {name: [row for row in each if row["measure"] in _SHOWN] for name, each in summaries.items()}
        url, caption = plot_mean_doses(rows, folder / "mean_doses.svg"), "Mean doses, with the published marks dashed."
        write_page(
            folder / "dose.html",
            "cohort_analysis.html",
            title="Dose to the muscles of mastication",
            failures=faults.found,
            plots=[(url, "mean_doses.svg", caption)] if url else [],
            tables=[
                ("By group and side", shown["dose_groups"], "dose_groups.csv"),
                ("Ipsilateral less contralateral", shown["dose_sides"], "dose_sides.csv"),
            ],
            entries=entries,
        )
    return faults


def _dose_of(case: Case, options: DoseOptions) -> CaseDose:
    """Without a dose in the manifest, that which lies with a DICOM scan is taken."""
    result = case.load()
    path = Path(case.columns["dose"]) if case.columns.get("dose") else result.scan.series and result.scan.source
    if not path:
        raise InputError("it has no dose; name its file in the manifest's column dose")
    if not result.labels.boxes:
        raise InputError("its mask holds no muscle")
    side = next((each for each in SIDE_SNOMED if each == case.columns.get("side")), None)
    fractions = options.fractions or _number(case, "fractions")
    options = replace(
        options,
        prescription_gy=options.prescription_gy or _number(case, "prescription_gy"),
        fractions=round(fractions) if fractions else None,
    )
    return CaseDose.of(Contours(result.labels, result.checks, result.scan, result.to_head), path, options, side)


def _number(case: Case, column: str) -> float | None:
    """A cell of the manifest, if it holds a number. The plan stands in for any other."""
    found = re.fullmatch(r"(\d+(?:[.,]\d+)?) ?(?:gy)?", case.columns.get(column, "").lower())
    return found and float(found[1].replace(",", "."))
