"""One case's histogram table, figures and page."""

from pathlib import Path
from typing import Any

from ...io.write.to_text import write_csv
from ...pipeline.step5_report.pages import write_page
from .case_dose import NOT_OUTLINED, CaseDose
from .dose_figures import draw_isodoses, histogram_columns, plot_histograms


def write_histograms(case: CaseDose, name: str, folder: Path) -> None:
    columns = histogram_columns(case)
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    write_csv(folder / "dvh.csv", (row | {"case": name} for row in rows))


def write_dose_page(case: CaseDose, name: str, folder: Path) -> dict[str, Any]:
    """Write dose.html and its figures, and return the same content for the case's report."""
    section = {
        "rows": [row for row in case.rows if row["reason"] != NOT_OUTLINED],
        "metrics": case.metrics,
        "differences": case.differences,
        "notes": case.notes,
        "side": case.side,
        "prescription": case.prescription.sentence,
        "plot_url": plot_histograms(case, folder / "dvh.svg"),
        "isodoses_url": draw_isodoses(case, folder / "isodoses.svg"),
    }
    write_page(folder / "dose.html", "dose.html", case=name, dose=section | {"linked": True})
    return section | {"linked": False}
