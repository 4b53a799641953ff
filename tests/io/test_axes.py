"""The user's word on a scan's axes finds the sides, and every output stays on the file's own grid."""

import itertools

import nibabel
import numpy as np
import pytest
import SimpleITK

from helpers import array_of, ct_slices, mean_dice, motion, result_with, save_nifti, save_series, segment_once
from mastiseg import InputError, SettingError, read_labels, read_scan
from mastiseg.io.write.to_nifti import write_mask

SMALL = np.arange(5 * 6 * 7, dtype=np.int16).reshape(5, 6, 7)


def test_all_48_axes(tmp_path):
    affine = motion((10, -20, 5), (4, -30, 12)) @ np.diag([0.5, -0.7, 2, 1])
    path = save_nifti(tmp_path / "a.nii", SMALL, affine)
    for pairs in itertools.permutations(("LR", "PA", "IS")):
        for letters in itertools.product(*pairs):
            scan = read_scan(path, axes="".join(letters).lower())
            assert nibabel.aff2axcodes(scan.grid.affine) == letters
            np.testing.assert_allclose(scan.grid.spacing_mm, [0.5, 0.7, 2], atol=1e-5)
            np.testing.assert_allclose(result_with(scan).affine, affine, atol=1e-5)
    for wrong in ("LRS", "LP", "XYZ"):
        with pytest.raises(SettingError, match="three letters"):
            read_scan(path, axes=wrong)


def test_a_file_without_directions_is_read_with_axes_and_so_is_its_mask(tmp_path):
    nibabel.save(nibabel.Nifti1Image(SMALL, None), tmp_path / "a.nii")
    with pytest.raises(InputError, match="--axes"):
        read_scan(tmp_path / "a.nii")
    scan = read_scan(tmp_path / "a.nii", axes="RAI")
    write_mask(tmp_path / "mask.nii", result_with(scan).mask, scan)
    assert nibabel.load(tmp_path / "mask.nii").header["qform_code"] == 0
    assert read_labels(tmp_path / "mask.nii", scan=scan).grid.matches(scan.grid)


def test_an_export_whose_header_is_upside_down(tmp_path, head, result, capsys):
    trimesh = pytest.importorskip("trimesh")
    scan = head[0].crop(np.s_[::-2, ::-2, ::-2])
    save_series(tmp_path / "ct", ct_slices(scan.voxels, np.diag([-2.0, -2, 2, 1])))
    out = ("--output", tmp_path / "out", "--no-measure")
    assert segment_once(tmp_path / "ct", *out) == 1
    assert "--axes LPI if they are as the header says, or --axes RPI" in capsys.readouterr().err
    assert segment_once(tmp_path / "ct", *out, "--axes", "LPI", "--formats", "nifti,nrrd,rtstruct,seg,stl") == 0
    folder = tmp_path / "out/ct"
    mask = array_of(folder / "ct_seg.nii.gz")
    assert mean_dice(mask, result.mask[::-2, ::-2, ::-2]) > 0.85
    for name in ("ct_seg.nii.gz", "ct.seg.nrrd"):
        assert SimpleITK.ReadImage(folder / name).GetDirection() == pytest.approx(np.eye(3).ravel())
    plain, turned = read_scan(tmp_path / "ct"), read_scan(tmp_path / "ct", axes="LPI")
    for name, each in itertools.product(("ct_rtstruct.dcm", "ct_seg.dcm", "ct.seg.nrrd"), (plain, turned)):
        labels = read_labels(folder / name, scan=each)
        assert labels.grid.matches(each.grid)
        assert mean_dice(labels.values, mask) > 0.995
    mesh = trimesh.load(folder / "ct_masseter_right.stl")
    assert mesh.is_volume
    np.testing.assert_allclose(mesh.center_mass, 2 * np.argwhere(mask == 1).mean(axis=0), atol=0.7)
