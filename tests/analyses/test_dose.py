import numpy as np
import pytest
from pydicom.uid import RTPlanStorage

from helpers import cli, ct_slices, dataset, numbers, rows_of, rt_dose, save_dicom, save_nifti, save_series

DOSE_AFFINE = np.array([[-3.0, 0, 0, 70], [0, -3, 0, 70], [0, 0, 2.5, -10], [0, 0, 0, 1]])
FRAME = "1.2.3.4"


@pytest.fixture
def mask(tmp_path):
    """A block from z = 9.5 to 59.5 mm, of 20 cm³."""
    values = np.zeros((60, 60, 200), np.uint8)
    values[20:40, 20:40, 40:140] = 7
    affine = np.diag([1, 1, 0.5, 1])
    affine[2, 3] = -10.25
    return save_nifti(tmp_path / "mask.nii", values, affine)


def gradient(planes=36):
    """10.5 Gy + 1 Gy for each mm of height, so the block gets 20 to 70 Gy."""
    return np.broadcast_to(10.5 + (-10 + 2.5 * np.arange(planes)), (25, 25, planes))


def figures(tmp_path, mask, dose, *words):
    assert cli("dose", mask, dose, "--output", tmp_path / "out", *words) == 0
    return rows_of(tmp_path / "out/dose.csv")[0]


def assert_analytic(row):
    expected = {"mean_gy": 45, "max_gy": 70, "d98_gy": 21, "d95_gy": 22.5, "d50_gy": 45, "d2_gy": 69}
    assert {name: float(row[name]) for name in expected} == pytest.approx(expected, abs=0.35)
    volumes = {"v20_cm3": 20, "v40_cm3": 12, "v60_cm3": 4, "v68_cm3": 0.8}
    assert {name: float(row[name]) for name in volumes} == pytest.approx(volumes, abs=0.1)


@pytest.mark.parametrize("form", ["relative", "absolute", "descending", "uneven", "volume"])
def test_an_analytic_gradient(tmp_path, mask, form):
    dose, heights = gradient(), -10 + 2.5 * np.arange(36)
    if form == "volume":
        path = save_nifti(tmp_path / "dose.nii", dose.astype(np.float32), DOSE_AFFINE)
    else:
        kept = {"descending": np.arange(36)[::-1], "uneven": np.r_[0:10, 10:36:5]}.get(form, np.arange(36))
        affine = DOSE_AFFINE.copy()
        affine[2, 3] = heights[kept[0]]
        offsets = heights[kept] - (0 if form == "absolute" else heights[kept[0]])
        path = save_dicom(tmp_path / "rd.dcm", rt_dose(dose[..., kept], affine, GridFrameOffsetVector=numbers(offsets)))
    row = figures(tmp_path, mask, path)
    assert_analytic(row)
    assert row["published_mark"] == "V68 < 10 cm³"
    curve = {line["dose_gy"]: line["medial_pterygoid_right_percent"] for line in rows_of(tmp_path / "out/dvh.csv")}
    assert [curve[dose] for dose in ("0", "30", "60")] == ["100", "80", "20"]
    assert "<svg" in (tmp_path / "out/dvh.svg").read_text()


def beam_doses(folder, shares):
    beams = [dataset(ReferencedBeamNumber=number, BeamMeterset=100) for number in (1, 2)]
    groups = [dataset(FractionGroupNumber=1, ReferencedBeamSequence=beams)]
    plan = dataset(SOPClassUID=RTPlanStorage, SOPInstanceUID="1.9", Modality="RTPLAN", FractionGroupSequence=groups)
    save_dicom(folder / "plan.dcm", plan)
    for index, (number, share) in enumerate(shares):
        group = dataset(ReferencedFractionGroupNumber=1, ReferencedBeamSequence=[dataset(ReferencedBeamNumber=number)])
        reference = [dataset(ReferencedSOPInstanceUID="1.9", ReferencedFractionGroupSequence=[group])]
        tags = {"DoseSummationType": "BEAM", "ReferencedRTPlanSequence": reference, "FrameOfReferenceUID": FRAME}
        save_dicom(folder / f"beam{index}.dcm", rt_dose(gradient() * share, DOSE_AFFINE, **tags))
    return folder


def test_a_complete_set_of_beams_is_summed(tmp_path, mask):
    assert_analytic(figures(tmp_path, mask, beam_doses(tmp_path / "doses", [(1, 0.3), (2, 0.7)])))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda folder: beam_doses(folder, [(1, 0.3)]), "1 of the plan's 2 beams"),
        (lambda folder: beam_doses(folder, [(1, 0.3), (1, 0.7)]), "each is needed once"),
        (lambda folder: beam_doses(folder, [(1, 0.3), (2, 0.7)]) / "beam0.dcm", "single beams"),
        (lambda folder: save_dicom(folder / "d", rt_dose(gradient(), DOSE_AFFINE, DoseUnits="RELATIVE")), "relative"),
        (lambda folder: save_nifti(folder / "d.nii", gradient() * 100, DOSE_AFFINE), "not a dose in Gy"),
    ],
)
def test_what_is_not_the_plans_dose_is_refused(tmp_path, mask, capsys, make, message):
    assert cli("dose", mask, make(tmp_path / "doses"), "--output", tmp_path / "out") == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_muscle_partly_outside_the_grid_gets_no_dose(tmp_path, mask):
    row = figures(tmp_path, mask, save_dicom(tmp_path / "rd.dcm", rt_dose(gradient(18), DOSE_AFFINE)))
    assert float(row["covered_percent"]) == pytest.approx(48.5, abs=1)
    assert row["mean_gy"] == row["d98_gy"] == row["v20_cm3"] == ""


def test_relative_differences_between_two_sets(tmp_path, mask):
    values = np.zeros((60, 60, 200), np.uint8)
    values[20:40, 20:40, 50:150] = 7
    affine = np.diag([1, 1, 0.5, 1])
    affine[2, 3] = -10.25
    dose = save_dicom(tmp_path / "rd.dcm", rt_dose(gradient(), DOSE_AFFINE))
    figures(tmp_path, mask, dose, "--reference", save_nifti(tmp_path / "other.nii", values, affine))
    assert float(rows_of(tmp_path / "out/dose_differences.csv")[0]["d50_percent"]) == pytest.approx(10, abs=0.05)
    assert cli("dose", tmp_path / "other.nii", dose, "--output", tmp_path / "out") == 1


def test_frames_of_reference_and_the_report(tmp_path, head, capsys):
    scan = head[0].crop(np.s_[::2, ::2, ::2])
    save_series(tmp_path / "ct", ct_slices(scan.voxels, scan.grid.affine, FrameOfReferenceUID=FRAME))
    out = tmp_path / "out"
    cli("segment", tmp_path / "ct", "--output", out, "--formats", "nifti,rtstruct")
    affine = np.array([[-9.0, 0, 0, 110], [0, -9, 0, 110], [0, 0, 7, -110], [0, 0, 0, 1]])
    elsewhere = save_dicom(tmp_path / "elsewhere.dcm", rt_dose(gradient(), affine))
    for contours in ("ct_seg.nii.gz", "ct_rtstruct.dcm"):
        assert cli("dose", out / "ct" / contours, elsewhere, "--output", out) == 1
        assert "another frame of reference" in capsys.readouterr().err
    here = save_dicom(tmp_path / "here.dcm", rt_dose(gradient(), affine, FrameOfReferenceUID=FRAME))
    assert cli("dose", out / "ct/ct_rtstruct.dcm", here, "--output", out, "--scan", tmp_path / "ct") == 0
    assert (out / "ct/report.html").read_text().count("V68 &lt; 10 cm³</td>") == 2


def test_a_muscle_that_the_scan_cuts_gets_no_dose(tmp_path, head):
    scan = head[0].crop(np.s_[::2, ::2, 82::2])
    cli("segment", save_nifti(tmp_path / "a.nii", scan.voxels, scan.grid.affine), "-o", tmp_path, "--no-measure")
    dose = save_nifti(tmp_path / "dose.nii", np.full(scan.grid.shape, 30.0), scan.grid.affine)
    assert figures(tmp_path, tmp_path / "a/a_seg.nii.gz", dose)["mean_gy"] == ""
    assert rows_of(tmp_path / "out/dose.csv")[4]["mean_gy"] == "30"
