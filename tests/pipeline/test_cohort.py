"""``mastiseg segment`` over many scans: nothing is lost, and nothing is done twice."""

import json
import shutil

import numpy as np
import pytest

import mastiseg
from cohorts import snapshot
from helpers import PATIENT_ID, PATIENT_NAME, ROOT, cli, ct_slices, rows_of, save_nifti, save_series, segment_once
from mastiseg.core.files import sha256


@pytest.fixture(scope="module")
def small(head):
    return head[0].crop(np.s_[::2, ::2, ::2])


@pytest.fixture
def scan(tmp_path, small):
    return save_nifti(tmp_path / "in/a.nii.gz", small.voxels, small.grid.affine)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_bad_scan_does_not_stop_the_rest(tmp_path, scan, small, capsys, workers):
    (scan.parent / "0 broken.nii").write_bytes(b"nonsense")
    (scan.parent / "Müller 頭.NII.GZ").write_bytes(
        save_nifti(tmp_path / "b.nii.gz", small.voxels + 1, small.grid.affine).read_bytes()
    )
    assert segment_once(scan.parent, tmp_path / "absent.nii", "--output", tmp_path / "out", "--workers", workers) == 1
    failures = {row["case"]: row["cause"] for row in rows_of(tmp_path / "out/failures.csv")}
    assert "not a readable NIfTI" in failures["0 broken"]
    assert "no such file" in failures["absent"]
    assert failures["0 broken"] in capsys.readouterr().err
    assert {row["case"] for row in rows_of(tmp_path / "out/measurements.csv")} == {"a", "Müller 頭"}
    assert {path.name for path in (tmp_path / "out").glob("[!.]*/")} == {"a", "Müller 頭"}


def test_the_record(tmp_path, scan):
    [outcome] = mastiseg.segment_all(scan, tmp_path / "out")
    record = json.loads((tmp_path / "out/a/record.json").read_text())
    assert (outcome.status, record["version"], record["checks"]["outcome"]) == ("done", mastiseg.__version__, "passed")
    assert record["method"]["weights_sha256"] == sha256(ROOT / "models/model.pt")
    assert record["scan"]["conventional_ct"] is False


def test_a_second_run_does_only_what_is_missing(tmp_path, scan):
    out = tmp_path / "in/out"
    assert segment_once(scan.parent, "--output", out) == 0
    before = snapshot(out / "a")
    assert segment_once(scan.parent, "--output", out) == 0
    assert snapshot(out / "a") == before
    (out / "a/report.html").unlink()
    assert segment_once(scan.parent, "--output", out, "--formats", "nifti,stl") == 0
    after = snapshot(out / "a")
    assert after[out / "a/a_seg.nii.gz"] == before[out / "a/a_seg.nii.gz"]
    assert {"report.html", "a_masseter_left.stl"} <= {path.name for path in after}
    assert len(rows_of(out / "measurements.csv")) == 8


def test_results_of_another_model_or_tool_are_kept(tmp_path, scan, small, capsys):
    out = tmp_path / "out"
    segment_once(scan, "--output", out)
    before = snapshot(out / "a")
    assert segment_once(scan, "--output", out, "--muscles", "masseter") == 1
    assert "other weights or settings" in capsys.readouterr().err
    assert snapshot(out / "a") == before
    (out / "a/record.json").unlink()
    assert segment_once(scan, "--output", out) == 1
    assert "not made by mastiseg" in capsys.readouterr().err


def test_a_doubtful_mask_is_not_passed_off_as_good(tmp_path, scan, monkeypatch):
    monkeypatch.setattr("mastiseg.pipeline.step3_check.findings.MIN_CERTAINTY", 1.0)
    for _ in range(2):
        assert segment_once(scan, "--output", tmp_path / "out", "--formats", "nifti,stl") == 1
    names = {path.name for path in (tmp_path / "out/a").iterdir() if path.suffix in (".gz", ".stl")}
    assert names == {"a_seg_doubtful.nii.gz"}
    assert {(row["volume_ml"], row["checks"]) for row in rows_of(tmp_path / "out/measurements.csv")} == {("", "failed")}
    assert "Checks failed" in (tmp_path / "out/a/report.html").read_text()


def test_several_patients_and_no_names_in_what_is_written(tmp_path, small, capsys):
    for folder in ("disc/DICOM/1", "disc/DICOM/2", "cohort/p1/ct"):
        save_series(tmp_path / folder, ct_slices(small.voxels, small.grid.affine))
    shutil.make_archive(tmp_path / "cohort/p2", "zip", tmp_path / "disc/DICOM/1")
    (tmp_path / "disc/DICOMDIR").write_bytes(bytes(128) + b"DICM")
    assert segment_once(tmp_path / "disc", tmp_path / "cohort", "--output", tmp_path / "out") == 0
    assert {path.name for path in (tmp_path / "out").glob("[!.]*/")} == {"disc_study1", "disc_study2", "p1", "p2"}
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
    assert segment_once(scan, "--output", tmp_path / "out", *words) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_paths_that_look_like_numbers_and_switches_before_scans(tmp_path, small, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_series(tmp_path / "1.10", ct_slices(small.voxels, small.grid.affine))
    assert segment_once("--no-report", "1.10", "--output", "007", "--overwrite", "false") == 0
    assert (tmp_path / "007/1.10/1.10_seg.nii.gz").exists()


def test_a_missing_argument_gets_the_usage(scan, capsys):
    assert segment_once(scan) == 2
    assert "'output'\nUsage: mastiseg segment SCAN... --output DIR" in capsys.readouterr().err


def test_measuring_the_models_own_mask_is_no_correction_and_loses_nothing(tmp_path, scan):
    out = tmp_path / "out"
    assert segment_once(scan, "--output", out, "--conventional-ct") == 0
    before = [(out / name).read_text() for name in ("measurements.csv", "a/report.html")]
    assert cli("measure", scan, out / "a/a_seg.nii.gz", "--output", out) == 0
    assert [(out / name).read_text() for name in ("measurements.csv", "a/report.html")] == before
    assert segment_once(scan, "--output", out, "--formats", "nrrd") == 0
    assert (out / "measurements.csv").read_text() == before[0]
