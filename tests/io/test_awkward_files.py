"""The makers of ../shared/inputs/awkward_files.py. The same voxels on the same grid give the same mask."""

import importlib.util
import warnings

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK

from helpers import result_with
from mastiseg import InputError, read_labels, read_scan
from mastiseg.analyses.dose.dose_grid import read_dose
from mastiseg.io.read.scans import find_scans
from mastiseg.io.write.to_nifti import write_mask
from mastiseg.io.write.to_nrrd import write_seg_nrrd
from mastiseg.io.write.to_rtstruct import write_rtstruct
from mastiseg.io.write.to_seg import write_seg

CBCT_AFFINE, CT_AFFINE = np.diag([-1.0, -1, 1, 1]), np.diag([-1.4, -1.4, 1.25, 1])


@pytest.fixture(scope="module")
def makers(data):
    """The script, without its changes to pydicom's settings, which would make reading easier."""
    pytest.importorskip("pydicom", "3")
    spec = importlib.util.spec_from_file_location("awkward_files", data.parent / "inputs/awkward_files.py")
    module = importlib.util.module_from_spec(spec)
    with pydicom.config.disable_value_validation(), warnings.catch_warnings():
        spec.loader.exec_module(module)
    return module


@pytest.fixture
def make(makers, tmp_path):
    def made(name):
        (tmp_path / name).mkdir()
        with pydicom.config.disable_value_validation(), warnings.catch_warnings(action="ignore"):
            return makers.MAKERS[name](tmp_path / name)

    return made


def assert_is(scan, voxels, affine):
    assert np.array_equal(scan.intensities(), voxels.T)
    np.testing.assert_allclose(scan.grid.affine, affine, atol=1e-4)
    assert not scan.gaps


@pytest.mark.parametrize(
    "name",
    ["clean_cbct", "decimal_commas", "monochrome1", "htj2k", "series_number_text", "nested_zip", "dicomdir_file"],
)
def test_forms_of_the_cbct(makers, make, name):
    assert_is(read_scan(make(name)), makers._cbct(), CBCT_AFFINE)


@pytest.mark.parametrize("name", ["clean_ct", "signed_called_unsigned", "ct_private_syntax"])
def test_forms_of_the_ct(makers, make, name):
    scan = read_scan(make(name))
    assert_is(scan, makers._ct(), CT_AFFINE)
    assert scan.conventional_ct


def test_bits_stored_too_few_wide(makers, make):
    assert_is(read_scan(make("bits_stored_too_few_wide")), 4 * makers._cbct(), CBCT_AFFINE)


def test_jpeg_12_bit(makers, make):
    assert np.abs(read_scan(make("jpeg_12_bit")).intensities() - makers._cbct().T).mean() < 2


def test_multiframe_thickness_only(makers, make):
    scan = read_scan(make("multiframe_thickness_only"))
    assert_is(scan, makers._cbct(), CBCT_AFFINE)
    assert "step and order of its frames are assumed" in scan.series.description
    assert (scan.series.frames[0], scan.series.planes[0].affine[2, 3]) == ((0, 164), 0)


def test_ct_two_passes(makers, make):
    found = find_scans(make("ct_two_passes"))
    (only,) = found.scans
    assert_is(only.read(), makers._ct(), CT_AFFINE)
    assert "pass 1 of 2" in only.description
    assert "pass 2 of 2" in found.passed_over[0]


def test_ct_two_blocks(makers, make):
    scan = read_scan(make("ct_two_blocks"))
    np.testing.assert_allclose(scan.grid.affine, CT_AFFINE, atol=1e-4)
    assert np.array_equal(scan.voxels[..., :95], makers._ct().T[..., :95])
    assert np.corrcoef(scan.voxels[:150, :150, 95:].ravel(), makers._ct().T[:150, :150, 95:].ravel())[0, 1] > 0.99


def test_rounded_positions(makers, make):
    scan = read_scan(make("rounded_positions"))
    assert np.array_equal(scan.voxels, np.repeat(makers._cbct(), 4, axis=0).T)
    np.testing.assert_allclose(scan.grid.to_patient([[0, 0, 0], [0, 0, 659]])[:, 2], [-0.37, 164.38], atol=0.05)
    assert not scan.gaps


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("series_per_slice", "its 165 slices are in 165 series"),
        ("deflate64_zip", "Deflate64.*unpack it"),
        ("same_position", "same position for all 165 slices"),
        ("no_geometry", "165 slices.*ImagePositionPatient.*ImageOrientationPatient[^;]*; export"),
        ("three_slices", "only 3 slices"),
        ("raw_blobs_only", "holds no images.*export the scan again as.*DICOM slices"),
        ("tar_archive", "archive; unpack it"),
    ],
)
def test_scans_that_are_refused(make, name, cause):
    with pytest.raises(InputError, match=cause):
        read_scan(make(name))


def test_origin_shifted(make, segmenter):
    one, other = (segmenter(path).mask for path in sorted(make("origin_shifted").iterdir()))
    assert np.count_nonzero(one) > 50_000
    assert np.array_equal(one, other)


def test_nifti_qform_differs(make, tmp_path):
    scan = read_scan(path := make("nifti_qform_differs"))
    result = result_with(scan)
    write_mask(tmp_path / "mask.nii.gz", result.mask, scan)
    write_seg_nrrd(tmp_path / "mask.seg.nrrd", result.trusted.moved(scan.to_header))
    for name in ("mask.nii.gz", "mask.seg.nrrd"):
        assert SimpleITK.ReadImage(tmp_path / name).GetOrigin() == SimpleITK.ReadImage(path).GetOrigin() == (0, 0, 0)
        assert read_labels(tmp_path / name, scan=scan).grid.matches(scan.grid)


def test_nifti_sheared(make, tmp_path):
    scan = read_scan(path := make("nifti_sheared"))
    write_mask(tmp_path / "mask.nii.gz", result_with(scan).mask, scan)
    np.testing.assert_allclose(nibabel.load(tmp_path / "mask.nii.gz").affine, nibabel.load(path).affine)
    for each in (path, tmp_path / "mask.nii.gz"):
        with pytest.raises(RuntimeError, match="orthonormal"):
            SimpleITK.ReadImage(each)


def test_cp1251_name(make, tmp_path):
    scan = read_scan(make("cp1251_name"))
    for write in (write_rtstruct, write_seg):
        write(tmp_path / "out.dcm", result_with(scan), scan.series)
        written = pydicom.dcmread(tmp_path / "out.dcm")
        assert written.get_item("PatientName").value.strip() == "Тест^Голова".encode("cp1251")
        assert "SpecificCharacterSet" not in written


@pytest.fixture(scope="module")
def true_ml(data):
    image = nibabel.load(data / "heads/labelsTs/chus_082.nii.gz")
    return np.bincount(np.asarray(image.dataobj).ravel())[1:] * abs(np.linalg.det(image.affine)) / 1000


@pytest.mark.parametrize("name", ["clean_plan", "rs_every_other_slice", "rs_one_name_unknown"])
def test_structure_sets(make, data, true_ml, name):
    path = make(name) / "contours.dcm"
    for scan in (None, read_scan(data / "dicom/chus_082_ct_dose.zip")):
        assert list(read_labels(path, scan=scan).volumes_ml.values()) == pytest.approx(true_ml, rel=0.03)


@pytest.mark.parametrize(("name", "volumes_ml"), [("seg_overlap", [12, 12]), ("seg_thickness_ignored", [2])])
def test_segs(make, name, volumes_ml):
    assert list(read_labels(make(name) / "contours.dcm").volumes_ml.values()) == pytest.approx(volumes_ml, rel=0.005)


def test_seg_no_positions(make):
    with pytest.raises(InputError, match="SEG lacks a usable position"):
        read_labels(make("seg_no_positions") / "contours.dcm")


@pytest.fixture
def make_dose(makers, make, monkeypatch):
    monkeypatch.setattr(makers, "_structure_set", lambda: makers._item(Modality="RTSTRUCT"))
    return lambda name: make(name) / "dose"


@pytest.mark.parametrize("name", ["dose_offset_noise", "dose_fraction_bare", "dose_units_cgy"])
def test_doses(makers, make_dose, name):
    (part,), clean = read_dose(make_dose(name)).parts, makers._plan_file("rtdose.dcm")
    np.testing.assert_allclose(part.dose_gy.T, clean.pixel_array * float(clean.DoseGridScaling), rtol=1e-5)
    np.testing.assert_allclose(part.grid.affine[2, 3] + part.levels, clean.ImagePositionPatient[2] + 4 * np.arange(84))


@pytest.mark.parametrize(
    ("name", "cause"),
    [("dose_one_file_a_plane", "split into 84 files of one plane"), ("dose_no_summation", "what it is the dose of")],
)
def test_doses_that_are_refused(make_dose, name, cause):
    with pytest.raises(InputError, match=cause):
        read_dose(make_dose(name))
