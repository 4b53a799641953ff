"""Measures at a level, on solids whose sections are known."""

import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from mastiseg import MUSCLES, Scan, Segmentation
from mastiseg.core.geometry import Grid, affine_from, transform
from mastiseg.core.label_map import LabelMap
from mastiseg.core.landmarks import Landmarks
from mastiseg.core.levels import BELOW_ARCH, LEVELS, parse_levels
from mastiseg.core.scan import Gap
from mastiseg.pipeline.step3_check.findings import Inspection
from mastiseg.pipeline.step4_measure.at_levels import section_at
from mastiseg.pipeline.step4_measure.measures import Measures, measure_case
from mastiseg.pipeline.step4_measure.shape import shapes_of
from mastiseg.pipeline.step5_report.level_figures import level_section
from mastiseg.pipeline.step5_report.viewer.view_grid import view_grid
from mastiseg.pipeline.step5_report.viewer.view_volume import view_volume

POINTS = {
    **{"porion_right": (60, -30, 0), "porion_left": (-60, -30, 0), "nasion": (0, 60, 30), "basion": (0, -30, -20)},
    **{"orbitale_right": (35, 45, 0), "orbitale_left": (-35, 45, 0), "roof_right": (30, 40, 38)},
    **{"arch_right": (60, 10, -8), "arch_left": (-60, 10, -14), "foramen_right": (43, 0, -50)},
}
"""The Frankfort plane is z = 0."""
SEMI_AXES = np.array([7.0, 19.0, 32.0])
CENTRE = np.array([25.0, 0.0, -30.0])


def phantom(inside, *, spacing=(1, 1, 1), seed=None, tilt=0, sides=(1,), bottom=None):
    """Masseters of 50 HU where ``inside(points)`` holds on the right, in a head that lies at random in its scan."""
    turn = Rotation.from_euler("x", tilt, degrees=True) if seed is None else Rotation.random(random_state=seed)
    matrix = affine_from(turn.as_matrix(), [11.3, -70.1, 200.2])
    middles = transform(matrix, [CENTRE * [sign, 1, 1] for sign in sides])
    grid = Grid.around(middles, np.diag([*spacing, 1.0])).widened(42)
    if bottom is not None:
        grid = grid.crop(np.s_[:, :, round(grid.to_index(transform(matrix, (0, 0, bottom)))[2] + 0.5) :])
    points = transform(np.linalg.solve(matrix, grid.affine), np.moveaxis(np.indices(grid.shape), 0, -1))
    values = sum(inside(points * [sign, 1, 1] - CENTRE) * np.uint8(1 if sign > 0 else 2) for sign in sides)
    fat = np.random.default_rng(0).integers(-110, -90, grid.shape)
    scan, labels = Scan(np.where(values, 50, fat).astype(np.int16), grid, conventional_ct=True), LabelMap(values, grid)
    landmarks = Landmarks.of({name: transform(matrix, point) for name, point in POINTS.items()})
    checks = Inspection(scan, labels, None).checks(MUSCLES[:2]).accepted()  # Some poses swap the header's sides.
    return Segmentation(scan, labels, checks, landmarks=landmarks)


def ellipsoid(axes=None, semi_axes=SEMI_AXES):
    return lambda points: ((points @ (np.eye(3) if axes is None else axes) / semi_axes) ** 2).sum(-1) < 1


def shrinking(height):
    """How much smaller than its middle one the upright ellipsoid's section is at a height."""
    return np.sqrt(1 - ((height - CENTRE[2]) / SEMI_AXES[2]) ** 2)


def measured(result, levels=LEVELS):
    measures = measure_case(result, shapes_of(result.labels), levels)
    return measures, {(row.muscle.removeprefix("masseter_"), row.level): row for row in measures.levels}


@pytest.mark.parametrize(("spacing", "seed"), [((0.6, 0.6, 0.6), 0), ((1, 1, 1), 1), ((1, 1, 3), 2), ((1, 1, 3), 3)])
def test_an_ellipsoid_gives_its_sections_in_any_pose(spacing, seed):
    twisted = Rotation.from_euler("z", 35, degrees=True).as_matrix()
    measures, rows = measured(phantom(ellipsoid(twisted), spacing=spacing, seed=seed), parse_levels("top=arch-2"))
    for level, height in (("below_arch", -28), ("above_foramen", -45), ("top", -10)):
        row = rows["right", level]
        assert row.height_mm == pytest.approx(height)
        assert row.area_mm2 == pytest.approx(np.pi * 7 * 19 * shrinking(height) ** 2, rel=0.03)
        assert row.thickness_mm == pytest.approx(14 * shrinking(height), abs=0.5)
        assert (row.mean_density_hu, row.frankfort, row.reason) == (pytest.approx(50), "landmarks", "")
    assert rows["right", "orbital_roof"].reason == "the muscle does not reach this level"
    heights, areas = map(np.array, (measures.profiles[0].heights_mm, measures.profiles[0].areas_mm2))
    inner = np.abs(heights + 30) < 23
    np.testing.assert_allclose(areas[inner], np.pi * 7 * 19 * shrinking(heights[inner]) ** 2, rtol=0.03)
    assert 2 * areas.sum() == pytest.approx(4 / 3 * np.pi * SEMI_AXES.prod(), rel=0.01)
    powers = (SEMI_AXES * np.roll(SEMI_AXES, 1)) ** 1.6075  # Thomsen's formula, which is good to 1%.
    assert measures.muscles[0].surface_area_mm2 == pytest.approx(4 * np.pi * powers.mean() ** (1 / 1.6075), rel=0.04)


@pytest.mark.parametrize(("seed", "sagittal", "coronal"), [(4, 20, 8), (5, -15, 12), (6, 30, -25)])
def test_angles_keep_their_sign_in_any_pose_and_on_either_side(seed, sagittal, coronal):
    axis = np.array([np.tan(np.radians(coronal)), np.tan(np.radians(sagittal)), 1])
    axes = np.linalg.qr(np.column_stack([axis, np.eye(3)[:, :2]]))[0][:, ::-1]
    for row in measured(phantom(ellipsoid(axes, [6, 9, 30]), seed=seed, sides=(1, -1)))[0].muscles:
        assert (row.sagittal_angle_deg, row.coronal_angle_deg) == pytest.approx((sagittal, coronal), abs=0.5)


def test_thickness_is_that_of_a_curved_sheet_and_not_of_its_bow():
    def sheet(points):
        x, y, z = np.moveaxis(points, -1, 0)
        return (np.abs(np.hypot(x + 60, y) - 65) < 3) & (np.abs(np.arctan2(y, x + 60)) < 0.4) & (np.abs(z) < 20)

    section = section_at(phantom(sheet, seed=7), MUSCLES[0], BELOW_ARCH)
    assert section.area_mm2 == pytest.approx(0.8 * 65 * 6, rel=0.02)
    assert section.thickness_mm == pytest.approx(6.3, abs=0.35)  # Its ends cross the lines at 20°.
    outline = np.vstack(section.outlines_mm)
    assert all(np.linalg.norm(outline - end, axis=1).min() < 0.7 for end in section.thickness_line_mm)


@pytest.mark.parametrize("tilt", [15, -15])
def test_a_tilted_slab_gives_the_levels_that_it_holds_and_the_reason_for_the_others(tilt):
    result = phantom(ellipsoid(), spacing=(1, 1, 5), tilt=tilt, bottom=-38)
    measures, rows = measured(result, parse_levels("edge=arch-30,under=arch-50"))
    assert (measures.muscles[0].verdict, measures.muscles[0].volume_ml) == ("cut", None)
    assert rows["right", "below_arch"].area_mm2 == pytest.approx(np.pi * 7 * 19 * shrinking(-28) ** 2, rel=0.02)
    assert (rows["right", "edge"].area_mm2, rows["right", "under"].area_mm2) == (None, None)
    assert "holds only a part" in rows["right", "edge"].reason
    assert "the scan ends before" in rows["right", "under"].reason
    assert "does not reach" in rows["right", "orbital_roof"].reason
    lowest = measures.profiles[0].heights_mm[0]
    assert measures.profiles[0].areas_mm2[0] == pytest.approx(np.pi * 7 * 19 * shrinking(lowest) ** 2, rel=0.03)


def rechecked(result, scan, values):
    labels = LabelMap(values, scan.grid)
    return replace(result, scan=scan, labels=labels, checks=Inspection(scan, labels, None).checks(MUSCLES[:2]))


def test_a_section_that_is_cut_from_the_side_or_lies_in_lost_slices_has_no_area():
    result = phantom(ellipsoid())
    box = np.s_[:, : result.labels.boxes[MUSCLES[0]][1].stop - 4, :]
    rows = measured(rechecked(result, result.scan.crop(box), result.labels.values[box]), parse_levels("top=arch+6"))[1]
    assert (rows["right", "below_arch"].area_mm2, rows["right", "top"].reason) == (None, "")
    gap = Gap(np.array([0, 0, 1.0]), (200.2 - 32, 200.2 - 24), "7 slices are missing")
    rows = measured(rechecked(result, replace(result.scan, gaps=(gap,)), result.labels.values))[1]
    assert (rows["right", "below_arch"].area_mm2, rows["right", "above_foramen"].reason) == (None, "")


@pytest.fixture(scope="module")
def pair():
    return phantom(ellipsoid(), sides=(1, -1), tilt=10)


def test_each_side_goes_by_its_own_landmark_and_the_table_takes_their_mean(pair):
    measures, rows = measured(pair)
    assert rows["left", "above_foramen"].reason == "the scan does not show the left foramen"
    row, areas = measures.sarcopenia_row(), np.pi * 7 * 19 * shrinking(np.array([-28, -34])) ** 2
    assert [row["masseter_right_area_mm2"], row["masseter_left_area_mm2"]] == pytest.approx(areas, rel=0.01)
    assert row["masseter_area_mm2"] == pytest.approx(
        (row["masseter_right_area_mm2"] + row["masseter_left_area_mm2"]) / 2
    )
    assert Measures.from_json(json.loads(json.dumps(measures.as_json()))) == measures
    points = {name: point for name, point in pair.landmarks.points_mm.items() if name != "arch_left"}
    lone = measured(replace(pair, landmarks=Landmarks.of(points)))[0].sarcopenia_row()
    assert (lone["masseter_area_mm2"], lone["reason"]) == (None, "left masseter: the scan does not show the left arch")


def test_the_figures_are_files_that_show_each_thickness_to_scale(pair, tmp_path):
    measures, rows = measured(pair)
    level_section(tmp_path, pair, view_volume(pair, view_grid(pair, 6, 10**7)), measures, LEVELS)
    plate, plot = (ElementTree.parse(tmp_path / name).getroot() for name in ("levels.svg", "area_by_height.svg"))
    assert [float(figure.get("width").removesuffix("mm")) for figure in (plate, plot)] == [180, 180]
    paths = {path.get("stroke"): path.get("d") for path in plate.find("{*}g").iterfind(".//{*}path")}
    ends = np.array([point.split(",") for point in paths["rgb(255, 255, 255)"].strip("MZ").split()], float)
    bar_of_20_mm = float(paths["white"].partition("h")[2])
    drawn_mm = 20 * np.linalg.norm(ends[0] - ends[1]) / bar_of_20_mm
    assert drawn_mm == pytest.approx(rows["right", "below_arch"].thickness_mm, abs=0.05)
    assert len(plot.findall("{*}circle")) == 3


def test_the_low_density_share_follows_fat_and_not_noise():
    result = phantom(ellipsoid())
    x, _, z = np.indices(result.mask.shape)
    fatty = (z > np.percentile(z[result.mask > 0], 80)) & (result.mask > 0)
    for deviation in (0, 40):
        voxels = np.where(fatty, 10, result.scan.voxels) + np.random.default_rng(0).normal(0, deviation, x.shape)
        row = measured(replace(result, scan=replace(result.scan, voxels=voxels)))[0].muscles[0]
        assert row.low_density_percent == pytest.approx(100 * fatty.sum() / (result.mask > 0).sum(), abs=1)


def test_a_sliver_has_no_density():
    measures, rows = measured(phantom(ellipsoid(semi_axes=[3, 4, 20])))
    assert rows["right", "below_arch"].area_mm2 == pytest.approx(np.pi * 12 * 0.99, rel=0.06)
    assert (rows["right", "below_arch"].mean_density_hu, measures.muscles[0].mean_density_hu) == (None, None)
