import nrrd
import numpy as np
import pytest

from dicom_forms import square, structure_set
from helpers import ct_slices, save_dicom, save_nifti, save_series
from mastiseg import InputError, read_labels, read_scan

SHAPE = (20, 20, 8)
LPS_AFFINE = np.diag([-1.0, -1, 2, 1])


def block(value, x):
    values = np.zeros(SHAPE, np.uint8)
    values[x : x + 3, 4:9, 2:5] = value
    return values


def saved_set(path, rois, frame):
    return save_dicom(path, structure_set(rois, frame))


@pytest.fixture
def series(tmp_path):
    slices = ct_slices(np.zeros(SHAPE, np.int16), LPS_AFFINE)
    save_series(tmp_path / "ct", slices)
    return read_scan(tmp_path / "ct"), slices[0].FrameOfReferenceUID


def test_rtstruct_with_a_hole_an_island_and_a_skipped_stretch(tmp_path, series):
    rois = {
        "lt masseter": [square(1.5, 9.5, 0), square(3.5, 5.5, 0), square(11.5, 13.5, 0), square(1.5, 3.5, 2)],
        "Lobe_Temporal_R": [square(0.5, 18.5, 4)],
        "Pterygoid_Med_R": [square(14.5, 17.5, z) for z in (2, 4, 12, 14)],
    }
    expected = np.zeros(SHAPE, np.uint8)
    expected[2:10, 2:10, 0] = expected[12:14, 12:14, 0] = expected[2:4, 2:4, 1] = 2
    expected[4:6, 4:6, 0] = 0
    expected[15:18, 15:18, [1, 2, 6, 7]] = 7
    path = saved_set(tmp_path / "rs.dcm", rois, series[1])
    assert (read_labels(path, scan=series[0]).values == expected).all()
    assert list(read_labels(path).volumes_ml.values()) == pytest.approx([68 * 0.002, 36 * 0.002])


@pytest.mark.parametrize(
    ("names", "frame", "message"),
    [
        (["Masseter_L"], "1.2.3", "another frame of reference"),
        (["Mandible"], None, "none of its structures is named as a muscle"),
        (["Masseter_L", "left masseter"], None, "two of its structures"),
    ],
)
def test_rtstructs_that_are_refused(tmp_path, series, names, frame, message):
    path = saved_set(tmp_path / "rs.dcm", {name: [square(1, 5, 0)] for name in names}, frame or series[1])
    with pytest.raises(InputError, match=f"rs.dcm.*{message}"):
        read_labels(path, scan=series[0])


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_seg_written_by_highdicom(tmp_path, kind):
    hd = pytest.importorskip("highdicom")
    slices = ct_slices(np.zeros(SHAPE, np.int16), LPS_AFFINE)
    save_series(tmp_path / "ct", slices)
    code = hd.sr.CodedConcept("85756007", "SCT", "Tissue")
    segments = [
        hd.seg.SegmentDescription(number, name, code, code, "MANUAL")
        for number, name in enumerate(["Masseter_L", "tongue", "Musc_Temporal_R"], 1)
    ]
    pixels = (block(1, 0) + block(2, 5) + block(3, 10)).T
    hd.seg.Segmentation(slices, pixels, kind, segments, hd.UID(), 1, hd.UID(), 1, "a", "b", "c", "d").save_as(
        tmp_path / "seg.dcm"
    )
    labels = read_labels(tmp_path / "seg.dcm", scan=read_scan(tmp_path / "ct"))
    assert (labels.values == block(2, 0) + block(3, 10)).all()


def test_slicer_segmentation_with_layers(tmp_path):
    header = {"space": "LPS", "space directions": np.vstack([[np.nan] * 3, np.eye(3)]), "space origin": [0, 0, 0]}
    for number, (name, layer, value) in enumerate([("Masseter_L", 0, 1), ("skin", 0, 2), ("rt masseter", 1, 1)]):
        header |= {f"Segment{number}_{k}": v for k, v in (("Name", name), ("Layer", layer), ("LabelValue", value))}
    nrrd.write(str(tmp_path / "a.seg.nrrd"), np.stack([block(1, 0) + block(2, 5), block(1, 10)]), header)
    assert (read_labels(tmp_path / "a.seg.nrrd").values == block(2, 0) + block(1, 10)).all()


def test_one_file_a_muscle(tmp_path):
    for name, array in (("masseter_left", block(1, 0)), ("Temporalis_R", block(255, 5)), ("tongue", block(1, 10))):
        save_nifti(tmp_path / f"{name}.nii.gz", array, np.eye(4))
    assert (read_labels(tmp_path).values == block(2, 0) + block(3, 5)).all()


def test_other_values_need_names(tmp_path):
    path = save_nifti(tmp_path / "a.nii", (block(1, 0) + block(20, 5) + block(2, 10)).astype(np.float32), np.eye(4))
    with pytest.raises(InputError, match="holds the value 20"):
        read_labels(path)
    names = {"1": "masseter_left", "20": "masseter_right", "2": "tongue"}
    assert (read_labels(path, names=names).values == block(2, 0) + block(1, 5)).all()
