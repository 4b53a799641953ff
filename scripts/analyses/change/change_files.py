"""The table and the page of the change between two scans."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from scipy.spatial import KDTree

from ...core.errors import naming
from ...io.read.names import case_name
from ...io.write.to_text import write_csv
from ...pipeline.cohort.given import read_given
from ...pipeline.segmenter import Segmenter
from ...pipeline.step1_locate.pose import upright_axes
from ...pipeline.step4_measure.shape import Shape
from ...pipeline.step5_report.pages import write_page
from ...pipeline.step5_report.views_3d import surface_pictures
from .comparison import Comparison, compare_scans

MAP_LIMIT_MM = 3.0


def write_change(
    before: Path,
    after: Path,
    output: Path,
    *,
    masks: tuple[str | None, str | None],
    weights: str | None,
    accept_doubtful: bool = False,
) -> Comparison:
    """Write change.csv and change.html. A scan without a mask is segmented."""
    segmenter = Segmenter(weights=weights, augment="full")
    scans = zip((before, after), masks, strict=True)
    results = [
        read_given(scan, mask, accept_doubtful=accept_doubtful) if mask else segmenter(scan) for scan, mask in scans
    ]
    with naming(f"{before} and {after}"):
        comparison = compare_scans(*results)
    write_csv(output / "change.csv", map(asdict, comparison.changes))
    _write_map(comparison, (case_name(before), case_name(after)), output / "change.html")
    return comparison


def _write_map(comparison: Comparison, names: tuple[str, str], path: Path) -> None:
    surfaces, colours = comparison.surfaces, colormaps["coolwarm"]
    trees = {muscle: KDTree(surface.vertices_mm) for muscle, surface in surfaces.items()}

    def colouring(shape: Shape, points_mm: np.ndarray) -> np.ndarray:
        nearby = trees[shape.muscle].query(points_mm, k=4, workers=-1)[1]
        shifts_mm = surfaces[shape.muscle].shifts_mm[nearby].mean(axis=1)
        return colours(0.5 + shifts_mm / (2 * MAP_LIMIT_MM), bytes=True)[:, :3]

    axes = upright_axes(comparison.before.scan.canonical().grid, comparison.before.to_head)
    write_page(
        path,
        "change.html",
        names=names,
        comparison=comparison,
        views=surface_pictures([surface.shape for surface in surfaces.values()], axes, colouring),
        scale=[tuple(colour[:3]) for colour in colours(np.linspace(0, 1, 9), bytes=True).tolist()],
        limit_mm=MAP_LIMIT_MM,
    )
