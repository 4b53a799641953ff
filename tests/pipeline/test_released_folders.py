"""Output folders that 0.2.0 wrote open whole, keep their names and can be extended."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import mastiseg
from cohorts import QUICK, Clinic, cases_in, trimmed
from helpers import array_of, cli, python, rows_of, save_nifti
from mastiseg import Segmenter

pytestmark = pytest.mark.slow

IN_THE_RELEASE = """
import sys
from scripts.cli import main
main(["segment", sys.argv[1], "--output", sys.argv[2], "--augment", "none"])
main(["measure", sys.argv[1] + "/P3/given.nii", sys.argv[3], "--output", sys.argv[2]])
"""


@pytest.fixture(scope="module")
def written(release, result, tmp_path_factory):
    """Cases ``T0``, ``T0_2``, whose scan cuts its muscles, and ``given``, for which a mask was measured."""
    folder, clinic = tmp_path_factory.mktemp("released"), Clinic(result)
    clinic.save(folder / "scans/P1/T0.nii", 1)
    slab = clinic.scan.crop(np.s_[:, :, 41:])
    save_nifti(folder / "scans/P2/T0.nii", slab.voxels, slab.grid.affine)
    clinic.save(folder / "scans/P3/given.nii", 3)
    mask = clinic.save_mask(folder / "mask.nii", clinic.mask_of(77))
    python("-c", IN_THE_RELEASE, folder / "scans", folder / "out", mask, cwd=release)
    return folder


@pytest.fixture
def folder(written, tmp_path, clinic):
    clinic.settings = Segmenter(augment="none").settings
    return shutil.copytree(written, tmp_path / "copy")


def test_every_figure_stays_when_a_scan_and_a_format_are_added(folder, clinic):
    out, before = folder / "out", rows_of(folder / "out/measurements.csv")
    clinic.save(folder / "scans/P0/T0.nii", 9)
    statuses = clinic.segment(folder / "scans", out)
    assert statuses == {"P0_T0": "done", "T0": "skipped", "T0_2": "skipped", "given": "skipped"}
    assert clinic.segment(folder / "scans/P2", out, replace(QUICK, formats="nrrd")) == {"T0_2": "done"}
    after = [row for row in rows_of(out / "measurements.csv") if row["case"] != "P0_T0"]
    assert [{name: row[name] for name in before[0]} for row in after] == before
    assert [row["verdict"] for row in after] == [row["field_of_view"].replace("whole", "measured") for row in before]
    assert np.array_equal(
        mastiseg.read_labels(out / "T0_2/T0_2.seg.nrrd").values, array_of(out / "T0_2/T0_2_seg.nii.gz")
    )
    assert [cases_in(out)[name]["corrected"] for name in ("T0", "given")] == ["no", "yes"]
    assert clinic.calls == 1


def test_an_edit_is_taken_in_and_levels_are_added(folder, clinic):
    out, mask = folder / "out", folder / "out/T0/T0_seg.nii.gz"
    edited = trimmed(array_of(mask), 1, 40)
    clinic.save_mask(mask, edited)
    clinic.segment(folder / "scans", out)
    assert np.array_equal(mastiseg.load(out / "T0").mask, edited)
    assert cli("measure", out) == 1
    assert "no longer holds its mask" in cases_in(out, "failures.csv")["given"]["cause"]
    assert cli("measure", folder / "scans/P3/given.nii", folder / "mask.nii", "--output", out) == 0
    assert clinic.patient_in(out, "given") == 77
    assert {row["case"] for row in rows_of(out / "levels.csv")} == {"T0", "T0_2", "given"}
