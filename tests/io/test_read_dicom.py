import shutil
import zipfile

import numpy as np
import pydicom
import pytest

from helpers import ct_slices, enhanced_ct, mean_dice, motion, regrid, save_dicom, save_series
from mastiseg import InputError, read_scan
from mastiseg.core.geometry import canonical

VOXELS = np.random.default_rng(0).integers(-1000, 2000, (40, 36, 12)).astype(np.int16)
AFFINE = motion((5, -10, 20), (10, 20, -300)) @ np.diag([0.5, 0.75, 2, 1])


def assert_same(scan, voxels=VOXELS, affine=AFFINE):
    np.testing.assert_allclose(scan.intensities(), voxels, atol=1e-3)
    np.testing.assert_allclose(scan.grid.affine, affine, atol=1e-3)


def test_an_export_disc_gives_its_best_volume(tmp_path):
    slices = ct_slices(VOXELS, AFFINE)
    study = {"StudyInstanceUID": slices[0].StudyInstanceUID}
    save_series(tmp_path / "DICOM/S2", slices)
    save_dicom(tmp_path / "DICOM/S2/double", slices[3])
    save_series(tmp_path / "DICOM/S3", ct_slices(VOXELS, AFFINE, range(0, 12, 2), SeriesNumber=3, **study))
    scout = ct_slices(VOXELS, np.eye(4), ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"], SeriesNumber=1, **study)
    save_series(tmp_path / "DICOM/S1", scout)
    save_series(tmp_path / "DICOM/report", ct_slices(VOXELS, AFFINE, [0], Modality="SR", **study))
    (tmp_path / "viewer.exe").write_bytes(b"MZ" + bytes(500))
    (tmp_path / "DICOMDIR").write_bytes(bytes(128) + b"DICM")
    scan = read_scan(tmp_path)
    assert_same(scan)
    assert scan.series.description == "series 2 (12 slices of 40 x 36, 0.5 x 0.75 x 2 mm)"
    assert read_scan(tmp_path, series=3).grid.shape[2] == 6
    with pytest.raises(InputError, match=r"no series 9, but.*series 2"):
        read_scan(tmp_path, series=9)


def test_a_zip_is_read_in_place(tmp_path):
    with zipfile.ZipFile(tmp_path / "scan.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for file in save_series(tmp_path / "series", ct_slices(VOXELS, AFFINE)):
            archive.writestr(f"../../escaped/{file.name}", file.read_bytes())
    shutil.rmtree(tmp_path / "series")
    assert_same(read_scan(tmp_path / "scan.zip"))
    assert not list(tmp_path.parent.parent.glob("escaped")) + list(tmp_path.glob("*/"))


@pytest.mark.parametrize(
    ("limit", "message"), [("headers.MAX_FILES", "limit of 5 files"), ("members.MAX_UNPACKED_BYTES", "unpacks")]
)
def test_limits(tmp_path, monkeypatch, limit, message):
    save_series(tmp_path / "series", ct_slices(VOXELS, AFFINE))
    monkeypatch.setattr(f"mastiseg.io.read.dicom.{limit}", 5)
    with pytest.raises(InputError, match=message):
        read_scan(shutil.make_archive(tmp_path / "scan", "zip", tmp_path / "series"))


def test_slices_that_claim_more_than_they_hold(tmp_path):
    slices = ct_slices(VOXELS, np.diag([0.1, 0.1, 2, 1]))
    for ds in slices:
        ds.Rows = ds.Columns = 10_000
    save_series(tmp_path, slices)
    with pytest.raises(InputError, match=r"series 2.*claims more voxels"):
        read_scan(tmp_path)


def test_enhanced_multi_frame(tmp_path):
    assert_same(read_scan(save_dicom(tmp_path / "volume.dcm", enhanced_ct(VOXELS, AFFINE))))


@pytest.mark.parametrize("codec", ["JPEGLosslessProcess14_1", "JPEGLSLossless", "JPEG2000Lossless", "RLELossless"])
def test_compressed(tmp_path, codec):
    gdcm = pytest.importorskip("gdcm")
    for file in save_series(tmp_path, ct_slices(VOXELS, AFFINE)):
        reader, change, writer = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax(), gdcm.ImageWriter()
        reader.SetFileName(str(file))
        assert reader.Read()
        change.SetTransferSyntax(gdcm.TransferSyntax(getattr(gdcm.TransferSyntax, codec)))
        change.SetInput(reader.GetImage())
        assert change.Change()
        writer.SetFileName(str(file))
        writer.SetFile(reader.GetFile())
        writer.SetImage(change.GetOutput())
        assert writer.Write()
    assert pydicom.dcmread(file).file_meta.TransferSyntaxUID.is_compressed
    assert_same(read_scan(tmp_path))


def test_a_slope_that_differs_by_slice(tmp_path):
    slices = ct_slices(VOXELS, AFFINE)
    for number, ds in enumerate(slices):
        ds.RescaleSlope, ds.RescaleIntercept = 1 + number / 4, -number
    save_series(tmp_path, slices)
    assert_same(read_scan(tmp_path), VOXELS * (1 + np.arange(12) / 4) - np.arange(12))


def height_field(shape, affine):
    """A volume whose value is a known linear function of position."""
    points = np.moveaxis(np.indices(shape), 0, -1) @ affine[:3, :3].T + affine[:3, 3]
    return points @ [10, 20, 30]


@pytest.mark.parametrize("levels", [range(0, 30, 2), [*range(10), *range(10, 30, 3)]])
@pytest.mark.parametrize("tilt", [0, 20])
def test_tilt_and_two_steps_take_geometry_from_each_slice(tmp_path, levels, tilt):
    affine = motion((tilt, 0, 0))
    affine[:3, 2] = [0, 0, 1]
    save_series(tmp_path, ct_slices(height_field((30, 50, 30), affine).round().astype(np.int16), affine, levels))
    scan = read_scan(tmp_path)
    np.testing.assert_allclose(scan.grid.axes.T @ scan.grid.axes, np.eye(3), atol=1e-6)
    inner = np.s_[2:-2, 14:-14, 1:-1]
    np.testing.assert_allclose(
        scan.intensities()[inner], height_field(scan.grid.shape, scan.grid.affine)[inner], atol=1.1
    )
    assert not scan.gaps


@pytest.mark.parametrize("order", [(1, 2, 0), (0, 2, 1)])
def test_sagittal_and_coronal_series(tmp_path, head, segmenter, result, order):
    affine = head[0].grid.affine[:, [*order, 3]]
    save_series(tmp_path, ct_slices(head[0].voxels.transpose(order), affine))
    other = segmenter(tmp_path)
    assert mean_dice(canonical(other.mask, other.labels.grid)[0], result.mask) > 0.995


@pytest.mark.parametrize("fault", ["missing", "truncated"])
def test_a_bad_slice_costs_only_the_muscles_that_it_touches(tmp_path, head, segmenter, result, fault):
    files = save_series(tmp_path, ct_slices(head[0].voxels, head[0].grid.affine))

    def spoil(file):
        file.unlink() if fault == "missing" else file.write_bytes(file.read_bytes()[:30_000])

    spoil(files[10])
    assert mean_dice(segmenter(tmp_path).mask, result.mask) > 0.99
    spoil(files[80])
    place = "missing between -21.0 and -19.0 mm" if fault == "missing" else "the slice at -20.0 mm is broken"
    verdicts = segmenter(tmp_path).verdicts
    assert (verdicts["masseter_left"].kind, verdicts["lateral_pterygoid_left"].kind) == ("cut", "measured")
    assert place in verdicts["masseter_left"].reason


@pytest.mark.parametrize(
    ("changes", "message"), [({"Modality": "MR"}, "MRI"), ({"Modality": "PT"}, "no CT or CBCT images, only PT")]
)
def test_other_modalities_are_refused(tmp_path, changes, message):
    save_series(tmp_path, ct_slices(VOXELS, AFFINE, **changes))
    with pytest.raises(InputError, match=message):
        read_scan(tmp_path)


def test_one_slice_is_refused(tmp_path):
    with pytest.raises(InputError, match="only 2D images"):
        read_scan(save_series(tmp_path, ct_slices(VOXELS, AFFINE))[0])


@pytest.mark.parametrize(
    ("changes", "known"),
    [
        ({"Manufacturer": "GE MEDICAL SYSTEMS"}, True),
        ({"Manufacturer": "SIEMENS", "ManufacturerModelName": "SOMATOM Force"}, True),
        ({"Manufacturer": "SIEMENS", "ManufacturerModelName": "AXIOM-Artis"}, False),
        ({"Manufacturer": "Philips", "RescaleType": "US"}, False),
        ({"Manufacturer": "Planmeca", "RescaleType": "HU"}, False),
        ({"Manufacturer": "Imaging Sciences International"}, False),
        ({"Manufacturer": ""}, False),
        ({"Manufacturer": "Philips", "SeriesDescription": "MonoE 40keV[HU]"}, False),
        ({"Manufacturer": "SIEMENS", "ImageType": ["DERIVED", "PRIMARY", "AXIAL", "CT_SOM5 MIP"]}, False),
        ({"Manufacturer": "SIEMENS", "SeriesDescription": "Hals_MIP_5mm"}, False),
        ({"Manufacturer": "GE MEDICAL SYSTEMS", "MonoenergeticEnergyEquivalent": 50}, False),
    ],
)
def test_only_a_known_scanner_proves_true_hu(tmp_path, changes, known):
    save_series(tmp_path, ct_slices(VOXELS, AFFINE, **changes))
    assert read_scan(tmp_path).conventional_ct is known


def test_the_real_tilted_phantom_keeps_every_pixel_in_its_place(data):
    path = data / "dicom/tilted_phantom.zip"
    scan = read_scan(path)
    with zipfile.ZipFile(path) as archive:
        ds = pydicom.dcmread(archive.open("S2010/I210"))
    affine = np.eye(4)
    affine[:3, :2] = np.reshape(ds.ImageOrientationPatient, (2, 3)).T * ds.PixelSpacing[0]
    affine[:3, 3] = ds.ImagePositionPatient
    back = regrid(scan.intensities(), scan.grid.affine, (512, 512, 1), np.diag([-1, -1, 1, 1]) @ affine, fill=-1000)
    assert scan.series.regridded
    assert np.corrcoef(back[..., 0].ravel(), ds.pixel_array.T.ravel())[0, 1] > 0.995
