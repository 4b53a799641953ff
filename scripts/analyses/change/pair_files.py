"""The tables, transform, meshes and page of one pair of visits."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from ...io.write.to_itk_transform import write_transform
from ...io.write.to_stl import write_stl
from ...pipeline.step5_report.pages import write_page
from ...pipeline.store.case_columns import yes_or_no
from ..groups.strata import Row
from .change_figures import draw_maps, draw_registered_slices
from .comparison import Comparison


def pair_tables(comparison: Comparison) -> dict[str, list[Row]]:
    """By file name, without the columns that say whose they are."""
    earlier, later = (yes_or_no(not visit.result.automatic) for visit in (comparison.before, comparison.after))
    corrected = {"corrected": later, "corrected_before": earlier}
    return {
        "change": [asdict(each) | corrected for each in comparison.changes],
        "change_measures": [asdict(each) | corrected for each in comparison.differences],
        "mandible": [asdict(each) for each in comparison.jaw.movements],
    }


def write_pair_files(comparison: Comparison, folder: Path, *, report: bool) -> None:
    """The transform and, with ``report``, the meshes in the earlier scan's space and the page with its figures."""
    earlier, later = (visit.result.scan.to_header for visit in (comparison.before, comparison.after))
    write_transform(folder / "registration.tfm", later @ comparison.fit.matrix @ np.linalg.inv(earlier))
    if not report:
        return
    for muscle, moved in comparison.surfaces.items():
        for when, surface in (("before", moved.earlier), ("after", moved.later)):
            name = f"{muscle.name}_{when}"
            write_stl(folder / "meshes" / f"{name}.stl", name, surface.vertices_mm, surface.faces, earlier)
    write_page(
        folder / "change.html",
        "change.html",
        comparison=comparison,
        maps=draw_maps(comparison, folder),
        slices=draw_registered_slices(comparison, folder / "registered_slices.svg"),
    )
