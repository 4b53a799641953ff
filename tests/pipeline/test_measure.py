from dataclasses import replace

import numpy as np
import pytest

import mastiseg
from helpers import cli, ellipsoid, motion, rows_of, save_nifti
from mastiseg.core.geometry import Grid
from mastiseg.core.label_map import LabelMap


def measure(folder, scan, mask, affine, *words):
    paths = [save_nifti(folder / name, array, affine) for name, array in (("a.nii", scan), ("m.nii", mask))]
    assert cli("measure", *paths, "--output", folder / "out", *words) == 0
    return {row["muscle"]: row for row in rows_of(folder / "out/measurements.csv")}


@pytest.mark.parametrize("spacing", [(0.3, 0.3, 0.3), (1, 1, 3)])
@pytest.mark.parametrize("degrees", [(0, 0, 0), (20, 35, -10), (0, 90, 0), (-50, 15, 70)])
def test_ellipsoids_give_their_analytic_size(tmp_path, spacing, degrees):
    a, b, c = 32, 19, 7
    inside, affine = ellipsoid((a, b, c), spacing, degrees)
    scan = np.where(inside, 50, -100).astype(np.int16)
    row = measure(tmp_path, scan, inside.astype(np.uint8), affine, "--no-report")["masseter_right"]
    assert list(row)[:3] == ["case", "muscle", "volume_ml"]
    assert float(row["volume_ml"]) == pytest.approx(4 / 3 * np.pi * a * b * c / 1000, rel=0.02)
    assert float(row["cross_section_mm2"]) == pytest.approx(np.pi * b * c, rel=0.05)
    sizes = [float(row[name]) for name in ("length_mm", "width_mm", "thickness_mm")]
    flat_in_thick_slices = spacing[2] == 3 and not any(degrees)  # Five slices cannot tell 14 mm from 15.
    assert sizes == pytest.approx([2 * a, 2 * b, 2 * c], rel=0.08 if flat_in_thick_slices else 0.05)


def test_asymmetry_density_and_a_cut_muscle_by_hand(tmp_path):
    mask, scan = np.zeros((90, 40, 60), np.uint8), np.full((90, 40, 60), -100, np.int16)
    mask[70:80, 5:25, 10:40], mask[10:20, 5:25, 10:30], mask[70:80, 5:25, 45:], mask[10:20, 5:25, 35:55] = 1, 2, 3, 4
    scan[mask > 0], scan[70:80, 5:10, 10:40] = 60, 0
    plain = measure(tmp_path, scan, mask, np.eye(4))
    assert plain["masseter_right"]["mean_density_hu"] == ""
    rows = measure(tmp_path, scan, mask, np.eye(4), "--conventional-ct")
    right, cut = rows["masseter_right"], rows["temporalis_right"]
    assert [right[key] for key in ("asymmetry_percent", "mean_density_hu", "low_density_percent")] == ["40", "45", "25"]
    assert [cut[key] for key in ("volume_ml", "visible_volume_ml", "field_of_view")] == ["", "3", "cut"]
    assert cut["asymmetry_percent"] == rows["temporalis_left"]["asymmetry_percent"] == ""


def test_the_word_that_a_cbct_is_ct_is_not_taken(result):
    scan = replace(result.scan, intercept=400, conventional_ct=True)
    assert {row.mean_density_hu for row in mastiseg.measurements(replace(result, scan=scan))} == {None}


@pytest.mark.parametrize("degrees", [(20, 0, 0), (-10, 15, 15)])
def test_measurements_do_not_depend_on_how_the_head_lay(segmenter, head, degrees):
    scan, labels = head
    grid = Grid(scan.grid.shape, motion(degrees) @ scan.grid.affine)
    straight = mastiseg.measurements(segmenter.check_given(scan, labels))
    turned = mastiseg.measurements(segmenter.check_given(replace(scan, grid=grid), LabelMap(labels.values, grid)))
    for one, other in zip(straight, turned, strict=True):
        assert other.thickness_mm == pytest.approx(one.thickness_mm, rel=0.02)
        assert other.cross_section_mm2 == pytest.approx(one.cross_section_mm2, rel=0.02)
        assert other.angle_to_vertical_deg == pytest.approx(one.angle_to_vertical_deg, abs=4)
    assert straight[0].angle_to_vertical_deg < 25 < 65 < straight[4].angle_to_vertical_deg


def test_a_mask_of_another_scan_is_refused(tmp_path, head, head_file, capsys):
    mask = save_nifti(tmp_path / "m.nii", head[1].values, motion(shift=(0, 0, 500)))
    assert cli("measure", head_file, mask, "--output", tmp_path / "out") == 1
    assert "m.nii: its muscles lie outside the scan" in capsys.readouterr().err
