"""``mastiseg segment`` over many scans: nothing is lost, and nothing is done twice."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import mastiseg
from helpers import PATIENT_ID, PATIENT_NAME, ROOT, array_of, cli, ct_slices, rows_of, save_nifti, save_series
from mastiseg.core.files import sha256
from mastiseg.pipeline.cohort.inputs import find_inputs


@pytest.fixture(scope="module")
def small(head):
    return head[0].crop(np.s_[::2, ::2, ::2])


@pytest.fixture
def scan(tmp_path, small):
    return save_nifti(tmp_path / "in/a.nii.gz", small.voxels, small.grid.affine)


def snapshot(folder):
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.rglob("*") if path.is_file()}


def test_a_bad_scan_does_not_stop_the_rest(tmp_path, scan, capsys):
    (scan.parent / "0 broken.nii").write_bytes(b"nonsense")
    shutil.copy(scan, scan.parent / "Müller 頭.NII.GZ")
    assert cli("segment", scan.parent, tmp_path / "absent.nii", "--output", tmp_path / "out") == 1
    failures = {row["case"]: row["cause"] for row in rows_of(tmp_path / "out/failures.csv")}
    assert "not a readable NIfTI" in failures["0 broken"]
    assert "no such file" in failures["absent"]
    assert failures["0 broken"] in capsys.readouterr().err
    assert {row["case"] for row in rows_of(tmp_path / "out/measurements.csv")} == {"a", "Müller 頭"}
    assert {path.name for path in (tmp_path / "out").glob("*/")} == {"a", "Müller 頭"}


def test_the_record(tmp_path, scan):
    [outcome] = mastiseg.segment_all(scan, tmp_path / "out")
    record = json.loads((tmp_path / "out/a/record.json").read_text())
    assert (outcome.status, record["version"], record["checks"]["outcome"]) == ("done", mastiseg.__version__, "passed")
    assert record["method"]["weights_sha256"] == sha256(ROOT / "models/model.pt")
    assert record["scan"]["conventional_ct"] is False


def test_a_second_run_does_only_what_is_missing(tmp_path, scan):
    out = tmp_path / "in/out"
    assert cli("segment", scan.parent, "--output", out) == 0
    before = snapshot(out / "a")
    assert cli("segment", scan.parent, "--output", out) == 0
    assert snapshot(out / "a") == before
    (out / "a/report.html").unlink()
    assert cli("segment", scan.parent, "--output", out, "--formats", "nifti,stl") == 0
    after = snapshot(out / "a")
    assert after[out / "a/a_seg.nii.gz"] == before[out / "a/a_seg.nii.gz"]
    assert {"report.html", "a_masseter_left.stl"} <= {path.name for path in after}
    assert len(rows_of(out / "measurements.csv")) == 8


@pytest.mark.parametrize("moves", [0, 1, 3, 6, 8, 10])
def test_a_run_killed_at_any_rename_is_finished_by_the_next(tmp_path, scan, monkeypatch, moves):
    real, count = Path.replace, iter(range(99))

    def dying(self, target):
        if next(count) >= moves:
            raise KeyboardInterrupt
        return real(self, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", dying)
        assert cli("segment", scan, "--output", tmp_path / "out") == 130
    assert cli("segment", scan, "--output", tmp_path / "out") == 0
    assert array_of(tmp_path / "out/a/a_seg.nii.gz").max() == 8
    assert (tmp_path / "out/a/report.html").read_text().endswith("</html>")
    assert not list(tmp_path.rglob(".partial*"))


def test_an_edited_mask_is_kept_and_can_be_measured(tmp_path, scan, small, capsys):
    out, mask = tmp_path / "out", tmp_path / "out/a/a_seg.nii.gz"
    cli("segment", scan, "--output", out)
    edited = array_of(mask)
    edited[:, :, :38][edited[:, :, :38] == 1] = 0
    content = save_nifti(mask, edited, small.grid.affine).read_bytes()
    assert cli("segment", scan, "--output", out) == 0
    assert cli("segment", scan, "--output", out, "--formats", "nifti,stl") == 1
    assert "holds a correction (a_seg.nii.gz)" in capsys.readouterr().err
    assert cli("measure", scan, mask, "--output", out, "--formats", "nifti", "--overwrite") == 1
    assert cli("measure", scan, mask, "--output", out, "--formats", "stl") == 0
    assert cli("segment", scan, "--output", out) == 0
    assert float(rows_of(out / "measurements.csv")[0]["volume_ml"]) == pytest.approx((edited == 1).sum() * 0.008)
    assert mask.read_bytes() == content
    assert cli("segment", scan, "--output", out, "--overwrite") == 0
    assert mask.read_bytes() != content


def test_results_of_another_scan_model_or_tool_are_kept(tmp_path, scan, small, capsys):
    out = tmp_path / "out"
    cli("segment", scan, "--output", out)
    before = snapshot(out / "a")
    other = save_nifti(tmp_path / "other/a.nii.gz", small.voxels + 1, small.grid.affine)
    assert cli("segment", other, "--output", out) == 1
    assert "result of another scan" in capsys.readouterr().err
    assert cli("segment", scan, "--output", out, "--muscles", "masseter") == 1
    assert "other weights or settings" in capsys.readouterr().err
    assert snapshot(out / "a") == before
    (out / "a/record.json").unlink()
    assert cli("segment", scan, "--output", out) == 1
    assert "not made by mastiseg" in capsys.readouterr().err


def test_two_inputs_with_one_name(tmp_path):
    paths = [tmp_path / "p1/ct.nii", tmp_path / "p2/CT.nii.gz", tmp_path / "ct_2.nrrd"]
    for order in (paths, paths[::-1]):
        assert {each.path: each.name for each in find_inputs(order)} == dict(
            zip(paths, ["ct", "CT_3", "ct_2"], strict=True)
        )


def test_a_doubtful_mask_is_not_passed_off_as_good(tmp_path, scan, monkeypatch):
    monkeypatch.setattr("mastiseg.pipeline.step3_check.findings.MIN_CERTAINTY", 1.0)
    for _ in range(2):
        assert cli("segment", scan, "--output", tmp_path / "out", "--formats", "nifti,stl") == 1
    names = {path.name for path in (tmp_path / "out/a").iterdir() if path.name.startswith("a_")}
    assert names == {"a_seg_doubtful.nii.gz"}
    assert {(row["volume_ml"], row["checks"]) for row in rows_of(tmp_path / "out/measurements.csv")} == {("", "failed")}
    assert "Checks failed" in (tmp_path / "out/a/report.html").read_text()


def test_several_patients_and_no_names_in_what_is_written(tmp_path, small, capsys):
    for folder in ("disc/DICOM/1", "disc/DICOM/2", "cohort/p1/ct"):
        save_series(tmp_path / folder, ct_slices(small.voxels, small.grid.affine))
    shutil.make_archive(tmp_path / "cohort/p2", "zip", tmp_path / "disc/DICOM/1")
    (tmp_path / "disc/DICOMDIR").write_bytes(bytes(128) + b"DICM")
    assert cli("segment", tmp_path / "disc", tmp_path / "cohort", "--output", tmp_path / "out") == 0
    assert {path.name for path in (tmp_path / "out").glob("*/")} == {"disc_study1", "disc_study2", "p1", "p2"}
    log = capsys.readouterr().err
    assert "disc_study1: series 2 (113 slices" in log
    written = log.encode() + b"".join(content for _, content in snapshot(tmp_path / "out").values())
    assert PATIENT_ID.encode() not in written
    assert PATIENT_NAME[:5].encode() not in written


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--fromats", "stl"], "did you mean 'formats'"),
        (["--formats", "nifty"], "formats must be among"),
        (["--formats", "rtstruct"], "only be written for DICOM"),
        (["--muscles", "temporalis"], "muscles must be one of"),
        (["--series", "two"], "whole number"),
        (["--overwrite=maybe"], "true or false"),
        (["--weights"], "needs a value"),
        (["--device", "abacus"], "cannot be used"),
    ],
)
def test_a_mistyped_option_is_an_error_before_any_work(tmp_path, scan, capsys, words, message):
    assert cli("segment", scan, "--output", tmp_path / "out", *words) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_paths_that_look_like_numbers_and_switches_before_scans(tmp_path, small, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_series(tmp_path / "1.10", ct_slices(small.voxels, small.grid.affine))
    assert cli("segment", "--no-report", "1.10", "--output", "007", "--overwrite", "false") == 0
    assert (tmp_path / "007/1.10/1.10_seg.nii.gz").exists()


def test_a_missing_argument_gets_the_usage(scan, capsys):
    assert cli("segment", scan) == 2
    assert "'output'\nUsage: mastiseg segment SCAN... --output DIR" in capsys.readouterr().err


def test_a_datasets_labels_are_not_taken_for_scans(tmp_path):
    for name in ("imagesTr/a.nii", "labelsTr/a.nii", "imagesTs/b.nii", "labelsTs/b.nii", "labelsTs_2/b.nii"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()
    assert [(each.path.parent.name, each.name) for each in find_inputs([tmp_path])] == [
        ("imagesTr", "a"),
        ("imagesTs", "b"),
    ]


def test_measuring_the_models_own_mask_is_no_correction_and_loses_nothing(tmp_path, scan):
    out = tmp_path / "out"
    assert cli("segment", scan, "--output", out, "--conventional-ct") == 0
    before = [(out / name).read_text() for name in ("measurements.csv", "a/report.html")]
    assert cli("measure", scan, out / "a/a_seg.nii.gz", "--output", out) == 0
    assert [(out / name).read_text() for name in ("measurements.csv", "a/report.html")] == before
    assert cli("segment", scan, "--output", out, "--formats", "nrrd") == 0
    assert (out / "measurements.csv").read_text() == before[0]
    assert cli("measure", scan, shutil.copy(out / "a/a_seg.nii.gz", tmp_path), "--output", out) == 0
    assert "a mask that you gave" in (out / "a/report.html").read_text()
    assert cli("segment", scan, "--output", out, "--formats", "stl") == 1
