"""Each structure keeps its own volume, and a clinic's set keeps its own structures."""

import errno
import pathlib
from unittest.mock import Mock

import numpy as np
import pydicom
import pytest

from dicom_forms import segmentation, square, structure_set
from helpers import ct_slices, dataset, result_with, save_dicom, save_nifti, save_series
from mastiseg import MUSCLES, InputError, OutputError, Scan, read_labels, read_scan
from mastiseg.core.contours import fill, trace
from mastiseg.core.geometry import Grid
from mastiseg.io.read.clinic_styles import read_styles
from mastiseg.io.read.from_nifti import noted_hidden
from mastiseg.io.read.labels import on_grid
from mastiseg.io.write.to_nifti import write_mask
from mastiseg.io.write.to_rtstruct import write_rtstruct
from mastiseg.io.write.to_seg import write_seg

SHAPE = (32, 32, 24)
AXIAL = np.diag([-1.0, -1, 2, 1])
BLOCK = np.pad(np.ones((10, 10), bool), (4, 7))


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ct")
    save_series(folder, ct_slices(np.zeros(SHAPE, np.int16), AXIAL, FrameOfReferenceUID="1.2.3"))
    return read_scan(folder)


@pytest.fixture(params=["on its scan", "alone"])
def volumes(request, scan, tmp_path):
    def read(ds, **options):
        labels = read_labels(
            save_dicom(tmp_path / "a.dcm", ds), scan=scan if request.param != "alone" else None, **options
        )
        return {muscle.name: pytest.approx(ml, rel=0.011) for muscle, ml in labels.volumes_ml.items()}

    return read


def tower(heights, kind="CLOSED_PLANAR", side=10):
    return [square(3.5, 3.5 + side, z, kind) for z in heights]


def test_each_structure_has_its_own_step_and_overlaps_count_for_both(volumes):
    rois = {
        "Masseter_R": tower(range(10, 30, 2)),
        "Masseter_L": tower(range(10, 30, 4)),
        "Musc_Temporal_R": tower([10, 16, 22]),
    }
    assert volumes(structure_set(rois)) == {"masseter_right": 2, "masseter_left": 2, "temporalis_right": 1.8}


def test_a_structure_on_every_second_slice_is_not_shifted(tmp_path, scan):
    path = save_dicom(tmp_path / "a.dcm", structure_set({"Masseter_R": tower(range(10, 27, 4))}))
    assert np.argwhere(read_labels(path, scan=scan).values)[:, 2].mean() * 2 == pytest.approx(18)


def test_interpolated_contours_copies_and_empty_structures(volumes, caplog):
    empty = dataset(ContourGeometricType="CLOSED_PLANAR", NumberOfContourPoints=0, ContourData=None)
    rois = {
        "Masseter_R": tower([10, 14]) + tower([12], "INTERPOLATED_PLANAR"),
        "Masseter_R1": tower([10, 12], side=20),
        "Masseter_L": [],
        "Masseter_L (2)": tower([10, 12]),
        "Pterygoid_Lat_L+3": tower([10, 12]),
        "Couch": [empty, dataset()],
    }
    assert volumes(structure_set(rois)) == {"masseter_right": 0.6, "masseter_left": 0.4}
    assert "the left lateral pterygoid is left out" in caplog.text


@pytest.mark.parametrize("measures", [{"SpacingBetweenSlices": 2, "SliceThickness": 5}, {"SliceThickness": 2}])
@pytest.mark.parametrize("empty_frames", [False, True])
def test_the_empty_slices_of_a_seg_stay_empty(volumes, measures, empty_frames):
    planes = {z: BLOCK & (z % 8 == 2) for z in range(2, 36, 2 if empty_frames else 8)}
    assert volumes(segmentation({"Masseter_R": planes}, **measures)) == {"masseter_right": 1}


def test_a_set_that_is_cut_short_is_refused(tmp_path, scan):
    path = save_dicom(tmp_path / "a.dcm", structure_set({"Masseter_R": tower(range(10, 30, 2))}))
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(InputError, match="cut short"):
        read_labels(path)
    with pytest.raises(InputError, match="0 whole structure sets"):
        write_rtstruct(tmp_path / "b.dcm", result_with(scan), scan.series, add_to=path)


def code(value, **more):
    return [dataset(CodeValue=value, CodingSchemeDesignator="SCT", CodeMeaning="x", **more)]


def test_a_tumour_in_the_masseter_is_not_the_masseter(volumes):
    ds = segmentation(
        {"Lesion": {2: BLOCK}, "Masseter_L": {4: BLOCK}, "Segment 3": {6: BLOCK, 8: BLOCK}}, SliceThickness=2
    )
    region = code("79368004", AnatomicRegionModifierSequence=code("24028007"))
    for segment, kind in zip(ds.SegmentSequence, ("108369006", "108369006", "71616004"), strict=True):
        segment.update({"SegmentedPropertyTypeCodeSequence": code(kind), "AnatomicRegionSequence": region})
    ds.SegmentSequence[1].SegmentedPropertyCategoryCodeSequence = code("49755003")
    assert volumes(ds) == {"masseter_right": 0.4}


def test_overlaps_survive_files_resampling_and_leaving_out(tmp_path):
    for name, start in (("masseter_left", 2), ("temporalis_left", 6), ("masseter_right", 20)):
        values = np.zeros(SHAPE, np.uint8)
        values[start : start + 10, 4:14, 4:14] = 1
        save_nifti(tmp_path / f"{name}.nii", values, np.eye(4))
    labels, finer = read_labels(tmp_path), np.diag([0.5, 1, 1, 1]) + 0.25 * np.eye(4, k=3)
    write_mask(
        path := tmp_path / "stored/a.nii", labels.values, Scan(labels.values, labels.grid), hidden=labels.hidden()
    )
    stored = read_labels(path).with_hidden(noted_hidden(read_scan(path).nifti_header))
    assert list(stored.boxes) == list(labels.boxes)
    for each in (
        labels,
        stored,
        labels.only(MUSCLES[1:4]),
        labels.only(MUSCLES[:2]),
        on_grid(labels, Grid((64, 32, 24), finer)),
    ):
        assert list(each.volumes_ml.values()) == pytest.approx([1] * len(each.boxes))
    assert np.count_nonzero(labels.only(MUSCLES[1:2]).values) == 1000


def all_muscles():
    values = np.zeros(SHAPE, np.uint8)
    for muscle in MUSCLES:
        values[3 * muscle.value : 3 * muscle.value + 3, 15:25, 5:15] = muscle.value
    return values


def test_adding_to_a_set_that_has_the_muscles(tmp_path, scan):
    rois = {"Masseter_R": tower([10, 12]), "MUSC_MASSETER_L": [], "masseter_l^ai": [], "lt temporalis": tower([10, 12])}
    clinic, once, twice = save_dicom(tmp_path / "clinic.dcm", structure_set(rois)), tmp_path / "1", tmp_path / "2"
    write_rtstruct(once, result_with(scan, all_muscles()), scan.series, add_to=clinic)
    write_rtstruct(twice, result_with(scan, all_muscles()), scan.series, add_to=once)
    names = [roi.ROIName for roi in pydicom.dcmread(twice).StructureSetROISequence]
    assert names[4:8] == ["Masseter_R^AI", "Masseter_L^2", "Musc_Temporal_R", "Temporalis_L^AI"]
    assert len({name.lower() for name in names}) == len(names) == 20
    assert max(map(len, names)) <= 16
    for path in (once, twice):
        assert np.array_equal(read_labels(path, scan=scan).values, all_muscles())
        assert np.array_equal(read_labels(path, scan=scan, drawn_by="mastiseg").values, all_muscles())
        assert read_labels(path, scan=scan, drawn_by="clinic").volumes_ml == pytest.approx(
            {MUSCLES[0]: 0.4, MUSCLES[3]: 0.4}
        )


def test_a_clinics_names_and_colours(tmp_path, scan):
    (table := tmp_path / "names.csv").write_text(
        "Muscle;Name;Color\nmasseter_right;Kaumuskel re;#FF8000\nlt masseter;;0, 0, 255"
    )
    result, styles = result_with(scan, all_muscles()), read_styles(table)
    write_rtstruct(tmp_path / "rs", result, scan.series, styles=styles)
    write_seg(tmp_path / "seg", result, scan.series, styles=styles)
    written = pydicom.dcmread(tmp_path / "rs")
    assert [roi.ROIName for roi in written.StructureSetROISequence[:2]] == ["Kaumuskel re", "Musc_Masseter_L"]
    assert [list(roi.ROIDisplayColor) for roi in written.ROIContourSequence[:2]] == [[255, 128, 0], [0, 0, 255]]
    assert pydicom.dcmread(tmp_path / "seg").SegmentSequence[0].SegmentLabel == "Kaumuskel re"
    for name in ("rs", "seg"):
        assert np.array_equal(read_labels(tmp_path / name, scan=scan).values, all_muscles())


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("masseter,a,", "not a muscle with its side"),
        ("masseter_left,Masseter_R,", "name for the right"),
        ("masseter_left,a,300 0 0", "not a colour"),
    ],
)
def test_a_wrong_table_of_names(tmp_path, row, cause):
    (tmp_path / "names.csv").write_text(f"muscle,name,colour\n{row}")
    with pytest.raises(InputError, match=f"line 2.*{cause}"):
        read_styles(tmp_path / "names.csv")


def test_contours_are_smooth_and_without_scraps(tmp_path, scan):
    values = np.zeros(SHAPE, np.uint8)
    values[np.hypot(*(np.indices(SHAPE[:2]) - 15.3)) < 12, 5] = values[1, 1, 5] = 1
    values[15, 15, 5] = 0
    write_rtstruct(tmp_path / "rs", result_with(scan, values), scan.series)
    (contour,) = pydicom.dcmread(tmp_path / "rs").ROIContourSequence[0].ContourSequence
    ring = np.reshape(contour.ContourData, (-1, 3))[:, :2] - 15.3
    length = np.linalg.norm(ring - np.roll(ring, 1, axis=0), axis=1).sum()
    assert length == pytest.approx(2 * np.pi * 12, rel=0.01)  # The voxels' own outline is 5% longer.
    assert np.hypot(*ring.T) == pytest.approx(12, abs=0.4)


@pytest.mark.parametrize("seed", range(10))
def test_smoothing_keeps_every_pixel(seed):
    mask = np.random.default_rng(seed).random((20, 20)) < 0.3 + seed / 20
    assert np.array_equal(fill(trace(mask, smooth=True), mask.shape), mask)


def test_a_seg_of_slices_with_two_pixel_sizes(tmp_path):
    shared = {"SeriesInstanceUID": "1.5", "StudyInstanceUID": "1.6", "FrameOfReferenceUID": "1.2.3"}
    base = ct_slices(np.zeros(SHAPE, np.int16), AXIAL, range(10), **shared)
    vault = ct_slices(np.zeros((40, 40, 24), np.int16), np.diag([-0.7, -0.7, 2, 1]), range(10, 24), **shared)
    save_series(tmp_path / "ct", base + vault)
    scan = read_scan(tmp_path / "ct")
    for write in (write_seg, write_rtstruct):
        write(tmp_path / "out", result := result_with(scan), scan.series)
        assert np.array_equal(read_labels(tmp_path / "out", scan=scan).values, result.mask)


def test_a_full_disk_is_blamed_on_the_disk(tmp_path, scan, monkeypatch):
    full = OSError(errno.ENOSPC, "No space left on device")
    monkeypatch.setattr(pathlib.Path, "write_bytes", Mock(side_effect=full))
    with pytest.raises(OutputError, match=r"rs\.dcm cannot be written, because the disk is full"):
        write_rtstruct(tmp_path / "rs.dcm", result_with(scan), scan.series)
