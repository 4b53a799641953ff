"""Paired scans, change over time, and the atlas."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, map_coordinates

from helpers import array_of, cli, mean_dice, motion, rows_of, save_nifti
from mastiseg import InputError, MastisegError, Scan
from mastiseg.analyses.pair.pairing import register_pair
from mastiseg.core.extras import require
from mastiseg.core.files import AVERAGE_LABELS
from mastiseg.core.geometry import Grid, transform
from mastiseg.io.read.datasets import find_cases, split_cases
from mastiseg.training.simulate.cbct import simulate_cbct
from mastiseg.training.simulate.copies import deformed_head

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cbct(head):
    return simulate_cbct(*head, seed=1, field_mm=(160, 130))


def with_open_jaw(voxels, mm):
    """The lower face moved back by up to this much."""
    x, y, z = np.indices(voxels.shape, np.float32)
    return map_coordinates(voxels, [x, y + mm * np.clip((105 - z) / 15, 0, 1), z], order=1, cval=-1000)


@pytest.mark.parametrize(("degrees", "shift"), [((25, 0, 0), (100, 0, 0)), ((-8, 15, 18), (-40, 60, -70))])
def test_pair_recovers_a_known_motion(head, cbct, degrees, shift):
    moved = motion(degrees, shift)
    scan = replace(cbct.scan, grid=Grid(cbct.scan.grid.shape, moved @ cbct.scan.grid.affine))
    round_trip = register_pair(head[0], scan).fit.matrix @ moved @ cbct.from_ct
    masseters = head[1].grid.to_patient(np.argwhere(np.isin(head[1].values, (1, 2))))
    assert np.linalg.norm(transform(round_trip, masseters) - masseters, axis=1).max() < 0.5


def test_pair_refuses_another_person_and_a_moved_jaw(head, cbct):
    with pytest.raises(InputError, match=r"do not fit|does not fit"):
        register_pair(deformed_head(5)[0], cbct.scan)
    with pytest.raises(InputError, match="jaw"):
        register_pair(Scan(with_open_jaw(head[0].voxels, 4), head[0].grid), cbct.scan)


def test_pair_writes_a_dataset_that_trains(tmp_path, head, head_file, cbct):
    scan = save_nifti(tmp_path / "cbct.nii", cbct.scan.voxels, cbct.scan.grid.affine)
    labels = save_nifti(tmp_path / "labels.nii", head[1].values, head[1].grid.affine)
    out = tmp_path / "data"
    for patient, status in (("p1", 0), ("p2", 0), ("p1", 1)):
        assert cli("pair", head_file, scan, labels, "--output", out, "--patient", patient) == status
    assert mean_dice(array_of(out / "labelsTr/p1_cbct.nii.gz"), cbct.labels.values) > 0.96
    assert json.loads((out / "pairs/p1.json").read_text())["ramus_shift_mm"].keys() == {"right", "left"}
    assert (out / "pairs/p1.png").read_bytes()[1:4] == b"PNG"
    assert [r["patient"] for r in split_cases(find_cases(out), ["p2_ct"])["validation"]] == ["p2", "p2"]
    words = ("--finetune", "--epochs", 1, "--epoch-length", 1)
    assert cli("train", out, "--output", tmp_path / "run", *words) == 0


def test_change_with_given_masks_over_the_region_that_both_cover(tmp_path, head, head_file):
    scan, labels = head
    masseter = gaussian_filter((labels.values == 1).astype(float), 1)
    thinner = np.where(
        (labels.values == 1) & (masseter < np.percentile(masseter[labels.values == 1], 10)), 0, labels.values
    )
    affine = motion((10, -5, 8), (30, -20, 55)) @ scan.grid.crop(np.s_[:, :, :150]).affine
    files = [
        *(save_nifti(tmp_path / "after.nii", with_open_jaw(scan.voxels, 5)[:, :, :150], affine), "--before-mask"),
        *(save_nifti(tmp_path / "m1.nii", labels.values, scan.grid.affine), "--after-mask"),
        save_nifti(tmp_path / "m2.nii", thinner[:, :, :150], affine),
    ]
    assert cli("change", head_file, *files, "--output", tmp_path / "out", "--no-report") == 0
    rows = {row["muscle"]: row for row in rows_of(tmp_path / "out/change.csv")}
    changes = {name: float(row["volume_change_percent"]) for name, row in rows.items()}
    assert changes == pytest.approx(dict.fromkeys(rows, 0) | {"masseter_right": -10}, abs=0.5)
    assert (rows["temporalis_left"]["region"], rows["masseter_left"]["region"]) == ("shared", "whole")
    assert float(rows["masseter_right"]["mean_surface_shift_mm"]) < -0.2
    assert abs(float(rows["masseter_left"]["mean_surface_shift_mm"])) < 0.05
    assert rows["masseter_right"]["volume_explained_by"] == "muscle"
    ramus = rows_of(tmp_path / "out/mandible.csv")[0]
    assert float(ramus["shift_forward_mm"]) == pytest.approx(-5, abs=1.5)


def test_change_refuses_two_people(tmp_path, head_file, capsys):
    other = deformed_head(5, warp_mm=5)[0]
    assert (
        cli("change", head_file, save_nifti(tmp_path / "b.nii", other.voxels, other.grid.affine), "-o", tmp_path) == 1
    )
    assert "two people" in capsys.readouterr().err


@pytest.fixture
def elastix():
    if not hasattr(pytest.importorskip("itk"), "ElastixRegistrationMethod"):
        pytest.skip("needs the atlas extra")


def test_the_atlas_with_the_average_head(tmp_path, head, head_file, elastix):
    assert cli("atlas", head_file, "--output", tmp_path) == 0
    assert mean_dice(array_of(tmp_path / "head/head_seg.nii.gz"), head[1].values) > 0.9


def test_a_missing_extra_gives_the_install_command():
    with pytest.raises(MastisegError, match="pip install itk-elastix"):
        require("no_such_module", "atlas", "itk-elastix")


@pytest.mark.rare
def test_the_average_of_one_head_is_symmetric_and_keeps_its_muscles(tmp_path, head, elastix):
    for kind, array in (("images", head[0].voxels), ("labels", head[1].values)):
        save_nifti(tmp_path / f"{kind}Tr/a.nii", array, head[0].grid.affine)
    assert cli("average", tmp_path, "--output", tmp_path) == 0
    image, labels = (array_of(tmp_path / f"average_head{end}.nii.gz") for end in ("", "_labels"))
    assert np.array_equal(labels == 1, labels[::-1] == 2)
    assert 30 < np.median(image[labels > 0]) < 90
    assert mean_dice(labels, array_of(AVERAGE_LABELS)) > 0.8
