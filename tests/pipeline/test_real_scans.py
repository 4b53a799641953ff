"""The shipped weights on real scans. The floors lie a little under the figures in docs/accuracy.md."""

import shutil
import subprocess
import zipfile
from dataclasses import replace

import nibabel
import numpy as np
import pydicom
import pytest

from helpers import array_of, cli, mean_dice, regrid, rows_of
from mastiseg import MUSCLES, MastisegError, NoJawsError, read_labels, read_scan
from mastiseg.io.read.dicom.filling import rasterise
from mastiseg.io.read.dicom.structure_sets import structures_of_set

pytestmark = pytest.mark.slow


def test_the_two_test_heads(data, tmp_path):
    assert cli("evaluate", data / "heads", "--output", tmp_path) == 0
    dice = {row["muscle"]: float(row["dice"]) for row in rows_of(tmp_path / "summary.csv")}
    assert dice["all"] >= 0.88
    assert (dice["masseter_right"] + dice["masseter_left"]) / 2 >= 0.92


def test_the_coarse_test_scans(data, default_segmenter):
    paths = sorted(path for path in data.glob("coarse/*") if int(path.name[8:-7]) % 3 == 0)[::3]
    good = doubtful = 0
    for path in paths:
        try:
            result = default_segmenter(path)
        except MastisegError:
            continue
        mask, doubtful = result.mask_with_doubtful, doubtful + len(result.checks.judged("doubtful"))
        x = {m: nibabel.affines.apply_affine(result.affine, np.argwhere(mask == m.value))[:, 0] for m in MUSCLES}
        plausible = all(3 < len(each) * result.labels.grid.voxel_ml < 70 for each in x.values())
        good += plausible and all(x[m].min() > x[m.twin].max() for m in MUSCLES if m.side == "right")
    assert good >= len(paths) - 1 > 0
    assert doubtful <= 2


@pytest.mark.parametrize("name", ["no_head/thorax.nii.gz", "dicom/tilted_phantom.zip"])
def test_scans_without_jaws_are_refused(data, default_segmenter, name):
    with pytest.raises(NoJawsError):
        default_segmenter(data / name)


def test_the_real_cbct_at_any_gain_and_offset(data, default_segmenter):
    scan = read_scan(data / "cbct/dental_surgery.nii.gz")
    result = default_segmenter(scan)
    assert mean_dice(result.mask, array_of(data / "cbct/dental_surgery_label.nii.gz"), (1, 2)) >= 0.88
    for gain, offset in ((2.6, -1000), (0.5, 3000)):
        other = replace(scan, voxels=(scan.intensities() * gain + offset).round().astype(np.int16))
        assert mean_dice(default_segmenter(other).mask_with_doubtful, result.mask_with_doubtful) >= 0.98


def test_a_clipped_scan_and_a_small_field(data, default_segmenter):
    clipped = default_segmenter(data / "hard/clipped_defaced.nii.gz")
    assert mean_dice(clipped.mask, array_of(data / "hard/clipped_defaced_label.nii.gz")) >= 0.87
    assert {muscle.value for muscle in default_segmenter(data / "cbct/small_field.nii.gz").checks.cut} >= set(
        range(1, 7)
    )


@pytest.fixture(scope="module")
def planning_case(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("chus_082")
    zipfile.ZipFile(data / "dicom/chus_082_ct_dose.zip").extractall(folder / "plan")
    assert cli("segment", data / "dicom/chus_082_ct_dose.zip", "-o", folder, "--formats", "nifti,rtstruct") == 0
    return folder


def test_dicom_gives_the_same_muscles_as_nifti(data, default_segmenter, planning_case):
    nifti = default_segmenter(data / "heads/imagesTs/chus_082.nii.gz")
    image = nibabel.load(planning_case / "chus_082_ct_dose/chus_082_ct_dose_seg.nii.gz")
    assert (
        mean_dice(
            regrid(np.asanyarray(image.dataobj), image.affine, nifti.mask.shape, nifti.affine, order=0), nifti.mask
        )
        >= 0.97
    )
    assert 30 < float(rows_of(planning_case / "measurements.csv")[0]["mean_density_hu"]) < 80


def test_dose_agrees_with_plastimatch(planning_case):
    plastimatch = shutil.which("plastimatch") or pytest.skip("needs plastimatch")
    rtstruct, plan = planning_case / "chus_082_ct_dose/chus_082_ct_dose_rtstruct.dcm", planning_case / "plan"
    assert cli("dose", rtstruct, plan, "--scan", plan, "--output", planning_case / "dose") == 0
    masks = ["--input", rtstruct, "--referenced-ct", plan / "CT", "--output-prefix", ".", "--prefix-format", "nii"]
    for words in (
        ["convert", *masks],
        ["convert", "--input", plan / "rtdose.dcm", "--output-dose-img", "coarse.nii"],
        ["resample", "--input", "coarse.nii", "--fixed", "Musc_Masseter_L.nii", "--output", "dose.nii"],
    ):
        subprocess.run([plastimatch, *words], cwd=planning_case, check=True)
    dose = array_of(planning_case / "dose.nii")
    for muscle, row in zip(MUSCLES, rows_of(planning_case / "dose/dose.csv"), strict=True):
        gy = dose[array_of(planning_case / f"{muscle.tg263}.nii") > 0]
        ours = [float(row[f"{name}_gy"]) for name in ("mean", "max", "d98", "d95", "d50", "d2")]
        assert ours == pytest.approx(
            [gy.mean(), gy.max(), *np.percentile(gy, [2, 5, 50, 98])], abs=0.01 * float(dose.max())
        )


def test_a_planning_systems_mandible_lies_on_bone_and_survives_adding_to_it(data, tmp_path):
    path = data / "dicom/chum_001_ct_rtstruct.zip"
    existing = zipfile.ZipFile(path).extract("rtstruct.dcm", tmp_path)
    before, scan = pydicom.dcmread(existing), read_scan(path)
    mandible = next(each for each in structures_of_set(before) if each.name == "Mandibule")
    assert np.mean(scan.intensities()[rasterise({MUSCLES[0]: mandible}, scan).values > 0] > 150) > 0.8

    assert cli("segment", path, "-o", tmp_path, "--formats", "rtstruct", "--add-to", path) == 0
    written = tmp_path / "chum_001_ct_rtstruct/chum_001_ct_rtstruct_rtstruct.dcm"
    after, count = pydicom.dcmread(written), len(before.ROIContourSequence)
    assert list(after.ROIContourSequence[:count]) == list(before.ROIContourSequence)
    assert len({roi.ROINumber for roi in after.StructureSetROISequence}) == count + 8
    assert after.SOPInstanceUID != before.SOPInstanceUID
    assert len(read_labels(written, scan=scan).boxes) == 8
    other = data / "dicom/chus_082_ct_dose.zip"
    assert cli("segment", other, "-o", tmp_path, "--formats", "rtstruct", "--add-to", existing) == 1
