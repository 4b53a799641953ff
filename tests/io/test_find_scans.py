"""Which scans an input holds, and why it holds none."""

import logging
import shutil
import threading
import warnings
import zipfile

import numpy as np
import pydicom
import pytest

from dicom_forms import ENCODERS, encoded
from helpers import PATIENT_ID, PATIENT_NAME, ct_slices, save_nifti, save_series
from mastiseg import InputError, read_scan
from mastiseg.io.read.dicom.quiet import quiet
from mastiseg.io.read.scans import find_scans

VOXELS = np.random.default_rng(0).integers(-1000, 2000, (8, 8, 12)).astype(np.int16)
AXIAL = np.diag([-1.0, -1, 2, 1])
PLAN = {
    "StudyInstanceUID": "1.2",
    "FrameOfReferenceUID": "1.3",
    "AcquisitionDate": "20200101",
    "AcquisitionTime": "0900",
}


@pytest.mark.parametrize(
    ("changes", "separate"),
    [
        ({"ConvolutionKernel": "BONE", "SeriesTime": "0930"}, False),
        ({"ImageType": ["DERIVED", "SECONDARY"], "AcquisitionTime": "1400", "Manufacturer": "Workstation"}, False),
        ({"AcquisitionDate": "20200108"}, True),
        ({"AcquisitionDate": "20200108", "ImageType": ["DERIVED", "SECONDARY"]}, True),
        ({"AcquisitionTime": "0902"}, True),
        ({"FrameOfReferenceUID": "1.4"}, True),
    ],
)
def test_an_acquisition_is_a_scan_and_a_reconstruction_is_not(tmp_path, changes, separate):
    save_series(tmp_path / "b", ct_slices(VOXELS, AXIAL, **PLAN))
    save_series(tmp_path / "a", ct_slices(VOXELS, AXIAL, range(0, 12, 2), SeriesNumber=3, **PLAN | changes))
    found = find_scans(tmp_path)
    assert [scan.read().grid.shape[2] for scan in found.scans] == [12, 6][: 1 + separate]
    assert len(found.passed_over) == (not separate)
    assert all(each.startswith("series 3 (6 slices") and "another reconstruction" in each for each in found.passed_over)
    assert [scan.read().grid.shape[2] for scan in find_scans(tmp_path, series=3).scans] == [6]


def test_a_key_follows_its_scan_and_the_others_are_listed(tmp_path):
    for name, changes in (
        ("ct", {}),
        ("scout", {"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}),
        ("mr", {"Modality": "MR"}),
    ):
        save_series(tmp_path / "in" / name, ct_slices(VOXELS, AXIAL, SeriesNumber=len(name), **changes))
    save_series(tmp_path / "other", ct_slices(VOXELS, AXIAL))
    found, zipped = find_scans(tmp_path / "in"), shutil.make_archive(tmp_path / "moved", "zip", tmp_path / "in/ct")
    assert found.scans[0].key == find_scans(zipped).scans[0].key != find_scans(tmp_path / "other").scans[0].key
    assert found.passed_over == ["series 2 (12 slices) is MRI", "series 5 (12 slices) is a scout view"]


@pytest.mark.parametrize(
    ("changes", "facts"),
    [
        ({"ConvolutionKernel": ["Br40d", "3"], "ContrastBolusAgent": "Omnipaque"}, (1, "Br40d 3", True)),
        ({"ConvolutionKernel": PATIENT_NAME, "ContrastBolusAgent": "NONE", "SliceThickness": 2.5}, (2.5, None, False)),
        ({"SliceThickness": None}, (None, None, None)),
    ],
)
def test_thickness_kernel_and_contrast(tmp_path, changes, facts):
    save_series(tmp_path, ct_slices(VOXELS, AXIAL, **changes))
    series = read_scan(tmp_path).series
    assert (series.slice_thickness_mm, series.kernel, series.contrast) == facts


def private(ds):
    return encoded(ds, next(iter(ENCODERS))).replace(b"1.2.840.10008.1.2.4.70", b"1.2.392.200036.9.1.4.1")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda ds: encoded(ds)[:-40], "pixels of 12 slices.*cut short"),
        (lambda ds: encoded(ds, next(iter(ENCODERS))).replace(b"\xff\xc3", b"\0\0"), "pixel data are damaged"),
        (private, r"private transfer syntax 1\.2\.392.*uncompressed"),
        (lambda ds: encoded(ds)[:132] + bytes(5000), "DICOM files that are damaged"),
        (lambda ds: bytes(5000), "filled with zeros"),
        (lambda ds: b"", "it is empty"),
        (lambda ds: b"Rar!\x1a\x07" + bytes(50), "RAR archive; unpack"),
        (lambda ds: ds.update({"SamplesPerPixel": 3}) or encoded(ds), "in colour"),
        (lambda ds: ds.pop("PixelSpacing") and encoded(ds), r"lacks a usable pixel size \(PixelSpacing\), so"),
        (lambda ds: ds.update({"Modality": "SR"}) or encoded(ds), "no CT or CBCT images, only SR"),
        (lambda ds: ds.update({"Modality": "ZZYZX", "Rows": 0}) or encoded(ds), "Rows and Columns"),
    ],
)
@pytest.mark.parametrize("zipped", [False, True])
def test_a_refusal_gives_the_cause_and_never_the_patient(tmp_path, caplog, spoil, cause, zipped):
    (path := tmp_path / "scan").mkdir()
    for number, ds in enumerate(ct_slices(VOXELS, AXIAL)):
        (path / f"{PATIENT_NAME}_{PATIENT_ID}_{number}.dcm").write_bytes(spoil(ds))
    with caplog.at_level(logging.DEBUG), pytest.raises(InputError, match=cause) as refusal:
        read_scan(shutil.make_archive(path, "zip", path) if zipped else path)
    assert not any(word in f"{refusal.value}{caplog.text}".lower() for word in ("zzyzx", "998877", "error"))


@pytest.mark.parametrize("start", [132, 400])
def test_zeros_after_a_header_are_not_parsed(tmp_path, monkeypatch, start):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("a.dcm", encoded(ct_slices(VOXELS, AXIAL, [0])[0])[:start] + bytes(8 << 20))
    sizes, read = [], zipfile.ZipExtFile.read
    monkeypatch.setattr(zipfile.ZipExtFile, "read", lambda self, size: sizes.append(size) or read(self, size))
    with pytest.raises(InputError, match="damaged"):
        read_scan(tmp_path / "a.zip")
    assert 0 < sum(sizes) < 1 << 20


@pytest.mark.parametrize(("size", "voxel_mm", "cause"), [(120, 24, "voxels 24 mm wide"), (120, 10, "1,200 mm wide")])
def test_a_volume_that_no_scanner_makes_is_refused(tmp_path, size, voxel_mm, cause):
    with pytest.raises(InputError, match=f"{cause}.*check the voxel size"):
        read_scan(save_nifti(tmp_path / "a.nii", np.zeros((size,) * 3, np.uint8), np.diag([voxel_mm] * 3 + [1])))


def test_quiet_holds_until_the_last_thread_leaves():
    filters, entered, left, seen = list(warnings.filters), threading.Event(), threading.Event(), []

    def second():
        with quiet():
            entered.set()
            left.wait()
            seen.append((pydicom.config.logger.disabled, warnings.filters[0][0]))

    with quiet():
        (thread := threading.Thread(target=second)).start()
        entered.wait()
    left.set()
    thread.join()
    assert seen == [(True, "ignore")]
    assert (pydicom.config.logger.disabled, warnings.filters) == (False, filters)
