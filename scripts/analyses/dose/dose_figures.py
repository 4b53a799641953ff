"""The histogram's plot, and isodose lines over the outlines."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps

from ...core.geometry import canonical, transform
from ...pipeline.step1_locate.intensity import AIR_HU
from ...pipeline.step1_locate.pose import upright_axes
from ...pipeline.step4_measure.shape import shapes_of
from ...pipeline.step5_report.cut_planes import CutPlane
from ...pipeline.step5_report.plates import Pen, write_plate
from ...pipeline.step5_report.plots import new_plot, save_plot
from ...pipeline.step5_report.viewer.view_volume import display_scale
from .case_dose import CaseDose
from .histogram import BIN_GY

_STEPS_GY = (0.5, 1, 2, 5, 10, 20, 50)
_MOST_LINES = 8
_MARGIN_MM = 6
"""The slices go into the case's report, which shows no more of the face than lies around the muscles."""
_ON_PAPER = 0.85
"""The muscles' colours are made for dark slices, and are darkened this much for a white ground."""


def histogram_columns(case: CaseDose) -> dict[str, np.ndarray]:
    """The cumulative histograms, as the columns of dvh.csv."""
    known = {muscle: each.histogram for muscle, each in case.muscles.items() if each.histogram}
    highest_gy = max((histogram.sorted_gy[-1] for histogram in known.values()), default=0)
    bins_gy = np.arange(int(highest_gy / BIN_GY) + 2) * BIN_GY
    return {"dose_gy": bins_gy} | {f"{m.name}_percent": each.percent_at_least(bins_gy) for m, each in known.items()}


def plot_histograms(case: CaseDose, path: Path) -> str:
    """The right side, or the tumour's, in solid lines."""
    columns = histogram_columns(case)
    unit = "Effective dose, Gy" if case.prescription.effective else "Dose, Gy"
    axes = new_plot(unit, "Volume with at least this dose, %")
    for muscle in case.muscles:
        if (curve := columns.get(f"{muscle.name}_percent")) is not None:
            style = "-" if muscle.side == (case.side or "right") else "--"
            label = muscle.title.capitalize() + (f" ({case.laterality(muscle)})" if case.side else "")
            colour = _ON_PAPER * np.minimum(muscle.colour, muscle.twin.colour) / 255
            axes.plot(columns["dose_gy"], curve, style, color=colour, label=label)
    axes.set(xlim=(0, None), ylim=(0, 102))
    if axes.lines:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return save_plot(axes, path)


def draw_isodoses(case: CaseDose, path: Path) -> str:
    """Two axial slices and a coronal one; on black if there is no scan."""
    contours, scan = case.contours, case.contours.scan
    shapes = shapes_of(contours.labels)
    points_mm = np.vstack([shape.points_mm[::7] for shape in shapes.values()])
    axes = upright_axes(canonical(contours.labels.values, contours.labels.grid)[1], contours.to_head)
    places_mm = np.percentile(points_mm @ axes, (48, 18, 45), axis=0) @ np.linalg.inv(axes)
    planes = [
        CutPlane.through(place_mm, axis, points_mm, axes, _MARGIN_MM)
        for axis, place_mm in zip((2, 2, 1), places_mm, strict=True)
    ]
    doses_gy = [_dose_on(case, plane) for plane in planes]
    levels = _isodose_pens(max(each.max() for each in doses_gy))
    pens = {muscle: Pen(muscle.colour, filled=True) for muscle in shapes}
    scale = scan and display_scale(scan, points_mm)
    panels = []
    for plane, dose_gy in zip(planes, doses_gy, strict=True):
        image_hu = plane.image_hu(scan, scale) if scan and scale else np.full(plane.grid.shape, AIR_HU)
        fields = [(pens[muscle], plane.sample(shape.field, shape.grid)) for muscle, shape in shapes.items()]
        panels.append(plane.panel("", image_hu, fields + [(pen, dose_gy / gy / 2) for gy, pen in levels.items()]))
    key = {muscle.title.capitalize(): pen for muscle, pen in pens.items()}
    return write_plate(path, panels, key=key | {f"{gy:g} Gy": pen for gy, pen in levels.items()})


def _dose_on(case: CaseDose, plane: CutPlane) -> np.ndarray:
    indices = np.indices(plane.grid.shape).reshape(3, -1).T
    points_mm = transform(case.contours.to_header @ plane.grid.affine, indices)
    return np.nan_to_num(case.dose.at(points_mm)).reshape(plane.grid.shape)


def _isodose_pens(highest_gy: float) -> dict[float, Pen]:
    step_gy = next((step for step in _STEPS_GY if highest_gy / step <= _MOST_LINES), _STEPS_GY[-1])
    levels_gy = np.arange(step_gy, highest_gy, step_gy).tolist()
    colours = colormaps["turbo"](np.linspace(0.15, 0.92, len(levels_gy)), bytes=True)[:, :3].tolist()
    return {gy: Pen(tuple(colour), dashed=True) for gy, colour in zip(levels_gy, colours, strict=True)}
