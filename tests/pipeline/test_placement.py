"""Every result stays with its patient, however scans are named, added and moved."""

import os
import shutil
from dataclasses import replace

import nibabel
import numpy as np
import pytest

import mastiseg
from cohorts import QUICK, cases_in, snapshot, trimmed
from helpers import cli, ct_slices, rows_of, save_series
from mastiseg.pipeline.cohort.inputs import find_inputs

OVERWRITE = replace(QUICK, overwrite=True)


def test_patients_and_visits_keep_their_names_when_one_is_added(tmp_path, clinic):
    scans, out = tmp_path / "scans", tmp_path / "out"
    for patient, name in enumerate(("P01/T0", "P02/T0", "P02/T1"), 1):
        clinic.save(scans / f"{name}.nii", patient)
    clinic.segment(scans, out)
    clinic.save(scans / "P00/T0.nii", 9)
    assert clinic.segment(scans, out) == {"P00_T0": "done", **dict.fromkeys(("P01_T0", "P02_T0", "P02_T1"), "skipped")}
    assert clinic.lacking(out) == {"P00_T0": 9, "P01_T0": 1, "P02_T0": 2, "P02_T1": 3}
    assert cases_in(out)["P02_T1"]["source"] == str(scans / "P02/T1.nii")
    assert clinic.segment(scans / "P02/T1.nii", out) == {"P02_T1": "skipped"}
    assert clinic.calls == 4


def test_moved_swapped_and_copied_scans(tmp_path, clinic):
    a, b, out = clinic.save(tmp_path / "in/a.nii", 1), clinic.save(tmp_path / "in/b.nii", 2), tmp_path / "out"
    clinic.segment(a.parent, out)
    a.rename(a.with_name("c.nii"))
    clinic.save(a, 3)
    shutil.copy(b, b.with_name("0.nii"))
    clinic.segment(a.parent, out)
    assert clinic.lacking(out) == {"a": 1, "b": 2, "a_2": 3}
    assert {case: row["source"][-5:] for case, row in cases_in(out).items()} == {
        "a": "c.nii",
        "a_2": "a.nii",
        "b": "b.nii",
    }
    assert rows_of(out / "left_out.csv") == [
        {"source": str(b.with_name("0.nii")), "reason": "it is the same scan as the case b"}
    ]


def test_equal_scans_that_come_together_are_flagged(tmp_path, clinic):
    paths = [clinic.save(tmp_path / f"in/{name}.nii", 1) for name in "ab"]
    for status in ("done", "skipped"):
        assert clinic.segment(paths, tmp_path / "out") == {"a": status, "b": status}
    assert [row["same_scan_as"] for row in rows_of(tmp_path / "out/cases.csv")] == ["b", "a"]


def test_another_scan_at_the_same_path_replaces_only_with_overwrite(tmp_path, clinic):
    path, out = clinic.save(tmp_path / "a.nii", 1), tmp_path / "out"
    clinic.segment(path, out)
    before, times = snapshot(out / "a"), (path.stat().st_atime_ns, path.stat().st_mtime_ns)
    os.utime(clinic.save(path, 2), ns=times)
    assert clinic.segment(path, out) == {"a": "refused"}
    assert "result of another scan" in cases_in(out)["a"]["cause"]
    assert snapshot(out / "a") == before
    assert clinic.segment(path, out, OVERWRITE) == {"a": "done"}
    assert clinic.lacking(out) == {"a": 2}
    assert not (out / "failures.csv").exists()


@pytest.mark.parametrize("segmented", [True, False])
def test_measuring_the_second_of_two_namesakes(tmp_path, clinic, segmented):
    first, second = clinic.save(tmp_path / "p1/ct.nii", 1), clinic.save(tmp_path / "p2/ct.nii", 2)
    (broken := tmp_path / "broken.nii").write_bytes(b"nonsense")
    out = tmp_path / "out"
    clinic.segment([*[second] * segmented, first, broken], out)
    before, mask = snapshot(out / "ct"), clinic.save_mask(tmp_path / "mask.nii", trimmed(clinic.mask, 1, 20))
    assert cli("measure", second, mask, "--output", out, "--overwrite", "--no-report") == 0
    assert clinic.lacking(out) == {"ct": 1, "ct_2": 20}
    assert snapshot(out / "ct") == before
    assert list(cases_in(out, "failures.csv")) == ["broken"]
    assert cases_in(out)["broken"]["status"] == "refused"


def test_the_scans_own_folder_as_the_output(tmp_path, clinic):
    clinic.save(tmp_path / "a.nii", 1)
    clinic.save(tmp_path / "a/t0.nii", 2)
    save_series(tmp_path / "d", ct_slices(clinic.voxels(3), clinic.scan.grid.affine))
    for status in ("done", "skipped", "skipped"):
        assert clinic.segment(tmp_path, tmp_path) == dict.fromkeys(("a_2", "a_t0", "d"), status)
        assert clinic.lacking(tmp_path) == {"a_2": 1, "a_t0": 2, "d": 3}


def test_a_name_that_is_not_utf_8(tmp_path, clinic):
    clinic.save(tmp_path / "in/a.nii", 1).rename(tmp_path / "in" / os.fsdecode(b"M\xfcller.nii"))
    (tmp_path / "in" / os.fsdecode(b"b\xe4d.nii")).touch()
    for status in ("done", "skipped"):
        assert clinic.segment(tmp_path / "in", tmp_path / "out", replace(QUICK, report=True)) == {
            "M_ller": status,
            "b_d": "refused",
        }
    assert "M_ller" in (tmp_path / "out/index.html").read_text()


def test_each_acquisition_of_a_study_is_a_case_and_a_later_one_renames_none(tmp_path, clinic):
    def add(number):
        facts = {"StudyInstanceUID": "1.2.3", "SeriesNumber": number, "AcquisitionDate": f"2026010{number}"}
        save_series(tmp_path / f"p/{number}", ct_slices(clinic.voxels(number), clinic.scan.grid.affine, **facts))

    add(1)
    assert clinic.segment(tmp_path / "p", tmp_path / "out") == {"p": "done"}
    add(2)
    add(3)
    clinic.segment(tmp_path / "p", tmp_path / "out")
    assert clinic.lacking(tmp_path / "out") == {"p": 1, "p_scan2": 2, "p_scan3": 3}


def test_a_scan_without_directions_needs_its_axes_only_once(tmp_path, clinic):
    image = nibabel.Nifti1Image(clinic.voxels(4), None)
    image.header.set_zooms((2, 2, 2))
    nibabel.save(image, tmp_path / "a.nii")
    clinic.result = replace(clinic.result, landmarks=None, to_head=None)
    assert clinic.segment(tmp_path / "a.nii", tmp_path / "out") == {"a": "refused"}
    assert clinic.segment(tmp_path / "a.nii", tmp_path / "out", replace(QUICK, axes="RAS")) == {"a": "done"}
    assert clinic.segment(tmp_path / "a.nii", tmp_path / "out", replace(QUICK, formats="nrrd")) == {"a": "done"}
    assert clinic.segment(tmp_path / "a.nii", tmp_path / "out", replace(QUICK, axes="LAS")) == {"a": "refused"}
    assert np.array_equal(mastiseg.load(tmp_path / "out/a").mask, clinic.mask_of(4))


def test_a_datasets_labels_are_not_taken_for_scans(tmp_path):
    for name in ("imagesTr/a.nii", "labelsTr/a.nii", "imagesTs/b.nii", "labelsTs/b.nii", "labelsTs_2/b.nii"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()
    assert [each.name for each in find_inputs([tmp_path], tmp_path / "out").inputs] == ["imagesTr_a", "imagesTs_b"]
