"""The verdict on each muscle, for masks and scans that are wrong in known ways."""

import importlib.util
from dataclasses import replace

import numpy as np
import pydicom
import pytest
from scipy.ndimage import binary_dilation

import mastiseg
from helpers import array_of, cli, ct_slices, ellipsoid, rows_of, save_nifti, save_series, segment_once
from mastiseg import MUSCLES, FailedChecksError
from mastiseg.core.geometry import Grid
from mastiseg.core.label_map import LabelMap
from mastiseg.core.structures import mirrored_classes
from mastiseg.pipeline.step3_check.borders import border_of
from mastiseg.pipeline.step3_check.certainty import Look, certainty_of, signs_of
from mastiseg.pipeline.step3_check.findings import Inspection

SWAPPED = np.array(mirrored_classes(MUSCLES), np.uint8)


def verdicts(result, *, voxels=None, mask=None):
    """By label value."""
    scan = result.scan if voxels is None else replace(result.scan, voxels=voxels)
    labels = LabelMap(result.mask if mask is None else mask, scan.grid)
    return {
        m.value: verdict for m, verdict in Inspection(scan, labels, result.to_head).checks(MUSCLES).verdicts.items()
    }


def judged(found, kind):
    return {value for value, verdict in found.items() if verdict.kind == kind}


def filled(result, where, hu):
    noise = np.random.default_rng(0).normal(0, 8, where.shape)
    return np.where(where, hu + noise, result.scan.voxels).astype(np.int16)


def without_a_masseter(result):
    return filled(
        result,
        binary_dilation(result.mask == 1, iterations=2) & (np.abs(result.scan.voxels) < 200) & (result.mask < 2),
        -95,
    )


@pytest.mark.parametrize("spacing", [(0.4, 0.4, 0.4), (1, 1, 3)])
def test_a_borders_faces_add_up_to_twice_its_three_shadows(spacing):
    inside, affine = ellipsoid((30, 20, 12), spacing)
    border = border_of(LabelMap(inside.astype(np.uint8), Grid(inside.shape, affine)), MUSCLES[0])
    assert border.areas_mm2.sum() == pytest.approx(2 * np.pi * (30 * 20 + 30 * 12 + 20 * 12), rel=0.03)
    assert inside[tuple(border.starts.T)].all()
    assert inside[tuple(border.voxels.T)].all()
    assert not inside[tuple(border.probes(0.1).T)].any()


@pytest.mark.parametrize(
    ("spoil", "doubtful", "reason"),
    [
        (lambda mask: SWAPPED[mask], set(range(1, 9)), "wrong side"),
        (lambda mask: mask * (mask != 5), {5}, "not found"),
        (lambda mask: mask * ((mask != 2) | (np.abs(np.arange(225) - 83) < 3)), {2}, "implausible"),
        (
            lambda mask: np.roll(mask == 1, -40, axis=1) + mask * (mask > 1) * ~np.roll(mask == 1, -40, axis=1),
            {1},
            "from where",
        ),
        (
            lambda mask: np.where(np.roll(mask == 1, -7, axis=0) & (mask < 2), 1, mask * (mask > 1)).astype(np.uint8),
            {1},
            "bone or air",
        ),
    ],
)
def test_a_wrong_outline_costs_only_its_own_muscle(result, spoil, doubtful, reason):
    found = verdicts(result, mask=spoil(result.mask))
    assert judged(found, "doubtful") == doubtful
    assert all(reason in found[value].reason for value in doubtful)


def test_fat_in_a_muscles_place_is_doubtful_if_outlined_and_absent_if_not(result):
    voxels = without_a_masseter(result)
    assert verdicts(result, voxels=voxels)[1].reason == "it reads as fat, not as muscle"
    found = verdicts(result, voxels=voxels, mask=result.mask * (result.mask != 1))
    assert (judged(found, "absent"), judged(found, "measured")) == ({1}, set(range(2, 9)))


def test_a_skull_in_plastic_has_no_edges(result):
    found = verdicts(result, voxels=filled(result, np.abs(result.scan.voxels + 100) < 300, 40))
    assert {verdict.reason for verdict in found.values()} == {"the image has no edge where its outline runs"}


def test_the_noise_of_fine_voxels_is_not_taken_for_bone_or_air(result):
    box = np.s_[120:170, 95:165, 40:130]
    voxels, mask = (np.kron(each[box], np.ones((3, 3, 3), each.dtype)) for each in (result.scan.voxels, result.mask))
    voxels += np.random.default_rng(0).normal(0, 300, voxels.shape).astype(np.int16)
    grid = result.scan.grid.crop(box)
    grid = Grid(voxels.shape, grid.affine @ np.diag([1 / 3] * 3 + [1]))
    labels = LabelMap(mask * (mask == 1), grid)
    assert Inspection(mastiseg.Scan(voxels, grid), labels, result.to_head).evidence[MUSCLES[0]].not_soft_share < 0.05


X, Y, Z = np.ogrid[:193, :225, :225]


@pytest.mark.parametrize("value", [-3024, -1000, 0])
@pytest.mark.parametrize(
    ("blanked", "cut", "whole"),
    [
        (Y > 133 + 0.3 * (Z - 83), {1, 2}, {5, 6}),
        (Z < 70 + 0.27 * (Y - 120), {1, 2, 7, 8}, {3, 4, 5, 6}),
        (Z == 75, {1, 2, 7, 8}, {3, 4, 5, 6}),
    ],
    ids=["face", "oblique", "one slice"],
)
def test_what_is_not_scan_cuts_the_muscles_that_run_into_it(default_result, blanked, cut, whole, value):
    found = verdicts(
        default_result, voxels=np.where(blanked, value, default_result.scan.voxels), mask=default_result.mask * ~blanked
    )
    assert cut <= judged(found, "cut")
    assert whole <= judged(found, "measured")


def test_a_field_that_leaves_out_the_insertion_cuts_a_muscle_that_stops_short_of_it(result):
    outside = np.hypot(X - 96, Y - 140) > 57
    mask = result.mask * ((result.mask == 5) & (np.hypot(X - 96, Y - 140) < 53) | (result.mask == 7))
    found = verdicts(result, voxels=np.where(outside, -1000, result.scan.voxels), mask=mask.astype(np.uint8))
    assert (found[5].kind, found[7].kind) == ("cut", "measured")


def test_one_doubtful_muscle_leaves_the_other_seven_in_every_output(result, tmp_path, monkeypatch):
    save_series(
        tmp_path / "a", ct_slices(result.scan.voxels[:, :, ::2], result.scan.grid.crop(np.s_[:, :, ::2]).affine)
    )
    real = Inspection._doubts
    monkeypatch.setattr(
        Inspection, "_doubts", lambda self, muscle: iter(["a doubt"]) if muscle.value == 1 else real(self, muscle)
    )
    for _ in range(2):
        assert segment_once(tmp_path / "a", "-o", tmp_path / "out", "--formats", "nifti,rtstruct,seg,stl") == 1
    out = tmp_path / "out/a"
    assert set(np.unique(array_of(out / "a_seg.nii.gz"))) == {0, *range(2, 9)}
    assert set(np.unique(array_of(out / "a_seg_doubtful.nii.gz"))) == set(range(9))
    assert len(list(out.glob("*.stl"))) == 7
    rtstruct, seg = (pydicom.dcmread(out / f"a_{name}.dcm") for name in ("rtstruct", "seg"))
    assert len(rtstruct.StructureSetROISequence) == len(seg.SegmentSequence) == 7
    assert rtstruct.StructureSetDescription == seg.ImageComments == "Left out: right masseter doubtful"
    assert seg.SegmentSequence[0].SegmentDescription == "left masseter, measured"
    rows = rows_of(tmp_path / "out/measurements.csv")
    assert [(row["verdict"], bool(row["volume_ml"])) for row in rows] == [
        ("doubtful", False),
        *[("measured", True)] * 7,
    ]
    assert (rows[0]["reason"], rows[0]["checks"], rows[1]["asymmetry_percent"]) == ("a doubt", "failed", "")
    assert "A doubt: right masseter" in (out / "report.html").read_text()
    assert "masseter_right" not in mastiseg.segment(tmp_path / "a").volumes_ml


def test_a_result_with_only_doubtful_muscles_raises(segmenter, head, monkeypatch):
    monkeypatch.setattr("mastiseg.pipeline.step3_check.findings.MIN_CERTAINTY", 1.0)
    with pytest.raises(FailedChecksError, match="unsure") as caught:
        segmenter(head[0])
    assert (caught.value.result.mask.max(), caught.value.result.mask_with_doubtful.max()) == (0, 8)


def test_a_given_mask_gets_the_same_checks_until_the_user_accepts_it(result, tmp_path):
    scan = save_nifti(tmp_path / "a.nii", without_a_masseter(result), result.affine)
    words = ("measure", scan, save_nifti(tmp_path / "m.nii", result.mask, result.affine), "-o", tmp_path, "--no-report")
    assert cli(*words) == 1
    assert [bool(row["volume_ml"]) for row in rows_of(tmp_path / "measurements.csv")] == [False, *[True] * 7]
    assert cli(*words, "--accept-doubtful") == 0
    row = rows_of(tmp_path / "measurements.csv")[0]
    assert float(row["volume_ml"]) == pytest.approx((result.mask == 1).sum() / 1000)
    assert "in spite of a doubt (it reads as fat" in row["reason"]


@pytest.mark.parametrize("with_scan", [True, False])
def test_swapped_sides_get_no_doses(result, head_file, tmp_path, with_scan):
    dose = save_nifti(tmp_path / "gy.nii", np.indices(result.mask.shape, np.float32)[0] / 3, result.affine)
    mask = save_nifti(tmp_path / "m.nii", SWAPPED[result.mask], result.affine)
    assert cli("dose", mask, dose, "-o", tmp_path, *(("--scan", head_file) if with_scan else ())) == 1
    assert {row["mean_gy"] for row in rows_of(tmp_path / "dose.csv")} == {""}


def test_change_gives_no_figure_for_a_muscle_that_turned_to_fat(result, head_file, tmp_path):
    later = save_nifti(tmp_path / "later.nii", without_a_masseter(result), result.affine)
    mask = save_nifti(tmp_path / "m.nii", result.mask, result.affine)
    assert cli("change", head_file, later, "--before-mask", mask, "--after-mask", mask, "-o", tmp_path) == 1
    assert [row["muscle"] for row in rows_of(tmp_path / "change.csv")] == [muscle.name for muscle in MUSCLES[1:]]


@pytest.mark.parametrize(
    ("expected", "kind", "noted"), [(0.96, "measured", False), (0.89, "measured", True), (0.8, "doubtful", True)]
)
def test_an_unsure_outline_is_noted_and_then_doubted(result, expected, kind, noted):
    inspection = Inspection(result.scan, result.labels, result.to_head, expected_dice={MUSCLES[0]: expected})
    [verdict] = inspection.checks(MUSCLES[:1]).verdicts.values()
    assert (verdict.kind, bool(verdict.reason)) == (kind, noted)


def test_certainty_falls_with_each_sign_of_error():
    sound = Look(expected_dice=0.96, whole=True, volume_ml=20, edge_hu=80)
    assert certainty_of(signs_of(sound, sound)) == pytest.approx(1 - np.exp(1.66) * 0.04**1.37)
    for change in ({"expected_dice": 0.9}, {"volume_ml": 10}, {"volume_ml": 40}, {"edge_hu": 20}):
        assert certainty_of(signs_of(replace(sound, **change), sound)) < certainty_of(signs_of(sound, sound)) - 0.01
    assert signs_of(replace(sound, whole=False, volume_ml=5), sound) == signs_of(sound, sound)


ALL = set(range(1, 9))
WITHHELD = {
    **dict.fromkeys(("windowed", "streaks", "small_child", "on_its_side"), frozenset()),
    **{"defaced": {1, 2}, "oblique_slab": {1, 2, 7, 8}, "blank_slices": {1, 2, 7, 8}, "muscle_gone": {1}},
    **{"flap": {1, 7}, "tumour": {7}, "phantom": ALL},
}


@pytest.fixture(scope="module", params=["chus_082", "cptac_01192"])
def real_head(request, data, default_segmenter):
    paths = [data / f"heads/{kind}Ts/{request.param}.nii.gz" for kind in ("images", "labels")]
    return paths, default_segmenter(paths[0]).volumes_ml


@pytest.mark.slow
@pytest.mark.parametrize("name", WITHHELD)
def test_altered_real_heads(real_head, data, default_segmenter, tmp_path, name):
    spec = importlib.util.spec_from_file_location("altered_heads", data.parent / "inputs/altered_heads.py")
    spec.loader.exec_module(script := importlib.util.module_from_spec(spec))
    getattr(script, name)(altered := script.Head(*real_head[0]))
    altered.save(tmp_path / "a.nii")
    volumes_ml = default_segmenter.outline(mastiseg.read_scan(tmp_path / "a.nii")).volumes_ml
    measured = {muscle.value for muscle in MUSCLES if muscle.name in volumes_ml}
    assert not measured & WITHHELD[name] if WITHHELD[name] else measured == ALL
    scale = 0.7**3 if name == "small_child" else 1
    assert volumes_ml == pytest.approx({muscle: real_head[1][muscle] * scale for muscle in volumes_ml}, rel=0.15)
