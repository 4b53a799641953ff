import re
import shlex
from xml.etree import ElementTree

import numpy as np
import pytest
from doc_blocks import block
from pydicom.uid import RTPlanStorage

from helpers import (
    cli,
    ct_slices,
    dataset,
    motion,
    numbers,
    rows_of,
    rt_dose,
    save_dicom,
    save_nifti,
    save_series,
    segment_once,
)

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


def figures(tmp_path, mask, dose, *words, report=False):
    assert cli("dose", mask, dose, "--output", tmp_path / "out", f"--report={report}", *words) == 0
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


def test_named_metrics_and_the_marks_of_the_tumours_side(tmp_path, mask):
    dose = save_dicom(tmp_path / "rd.dcm", rt_dose(gradient(), DOSE_AFFINE))
    words = ("--metrics", "Dmin, d90%,D2cc,D25cc,V32.5Gy,V50%", "--prescription", 70)
    row = figures(tmp_path, mask, dose, *words, "--side", "R")
    expected = {"min_gy": 20.25, "d90_gy": 25, "d2cc_gy": 65, "v32_5_percent": 75, "v40_percent": 60, "v50pct_cm3": 14}
    assert {name: float(row[name]) for name in expected} == pytest.approx(expected, abs=0.25)
    names = ("d25cc_gy", "laterality", "mean_mark_gy", "over_mean_mark", "published_mark")
    assert [row[name] for name in names] == ["", "ipsilateral", "58", "no", "V68 < 10 cm³"]
    row = figures(tmp_path, mask, dose, *words, "--side", "left")
    assert [row[name] for name in names] == ["", "contralateral", "", "", ""]


@pytest.mark.parametrize(
    "words", [("--metrics", "D101"), ("--metrics", "V"), ("--side", "up"), ("--prescription", 7000)]
)
def test_a_bad_option_is_named(tmp_path, mask, capsys, words):
    assert cli("dose", mask, mask, "--output", tmp_path, *words) == 2
    assert words[0].lstrip("-") in capsys.readouterr().err


def test_the_page_names_the_plan_and_draws_its_isodose_lines(tmp_path, mask):
    targets = [dataset(TargetPrescriptionDose=gy) for gy in (56, 70)]
    groups = [dataset(FractionGroupNumber=1, NumberOfFractionsPlanned=35)]
    tags = {"SOPClassUID": RTPlanStorage, "Modality": "RTPLAN", "FractionGroupSequence": groups}
    save_dicom(tmp_path / "rt/plan", dataset(**tags, SOPInstanceUID="1.9", DoseReferenceSequence=targets))
    save_dicom(tmp_path / "rt/other", dataset(**tags, SOPInstanceUID="1.8", DoseReferenceSequence=targets[:1]))
    tags = {"DoseType": "EFFECTIVE", "ReferencedRTPlanSequence": [dataset(ReferencedSOPInstanceUID="1.9")]}
    dose = save_dicom(tmp_path / "rt/dose", rt_dose(gradient(), DOSE_AFFINE, **tags))
    row = figures(tmp_path, mask, dose, "--side", "right", report=True)
    assert [row[n] for n in ("prescription_gy", "fractions", "dose_type", "over_mean_mark")] == [
        "70",
        "35",
        "EFFECTIVE",
        "",
    ]
    page = (tmp_path / "out/dose.html").read_text()
    assert "70 Gy in 35 fractions" in page
    assert "of type EFFECTIVE" in page
    assert page.count("<img") == len(list(tmp_path.glob("out/*.svg"))) == 2

    # In the coronal slice the block reaches from 20 to 70 Gy, and each line's lowest run is where its dose begins.
    paths = ElementTree.parse(tmp_path / "out/isodoses.svg").findall("{*}g")[2].findall("{*}g/{*}path")
    outline, *lines = ([float(y) for y in re.findall(r",([\d.]+)", path.get("d"))] for path in paths)
    doses = np.interp([max(line) for line in lines], (min(outline), max(outline)), (70, 20))
    assert doses[2:6] == pytest.approx([30, 40, 50, 60], abs=0.5)


def test_a_changed_file_at_the_same_path_is_not_taken_for_the_old_one(tmp_path, mask, capsys):
    dose = save_nifti(tmp_path / "dose.nii", gradient().astype(np.float32), DOSE_AFFINE)
    assert figures(tmp_path, mask, dose) == figures(tmp_path, mask, dose)
    save_nifti(dose, gradient().astype(np.float32) / 2, DOSE_AFFINE)
    assert cli("dose", mask, dose, "--output", tmp_path / "out") == 1
    assert "--overwrite" in capsys.readouterr().err
    assert float(rows_of(tmp_path / "out/dose.csv")[0]["mean_gy"]) == pytest.approx(45)
    assert float(figures(tmp_path, mask, dose, "--overwrite")["mean_gy"]) == pytest.approx(22.5)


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


def test_a_grid_that_covers_99_per_cent_gives_figures_with_the_share(tmp_path, mask):
    affine = DOSE_AFFINE.copy()
    affine[2, 3] = -9.75  # Its last plane reaches up to 59 mm, and leaves out one slice of the block's hundred.
    row = figures(tmp_path, mask, save_nifti(tmp_path / "d.nii", np.full((25, 25, 28), 40.0), affine))
    assert (row["covered_percent"], row["mean_gy"], row["v20_percent"]) == ("99", "40", "100")


def test_relative_differences_between_two_sets(tmp_path, mask):
    values = np.zeros((60, 60, 200), np.uint8)
    values[20:40, 20:40, 50:150] = 7
    affine = np.diag([1, 1, 0.5, 1])
    affine[2, 3] = -10.25
    dose = save_dicom(tmp_path / "rd.dcm", rt_dose(gradient(), DOSE_AFFINE))
    figures(tmp_path, mask, dose, "--reference", save_nifti(tmp_path / "other.nii", values, affine))
    assert float(rows_of(tmp_path / "out/dose_differences.csv")[0]["d50_percent"]) == pytest.approx(10, abs=0.05)
    assert cli("dose", tmp_path / "other.nii", dose, "--output", tmp_path / "out") == 1


def test_the_example_for_one_patient_and_frames_of_reference(tmp_path, head, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scan, affine = head[0].crop(np.s_[::2, ::2, ::2]), motion(shift=(110, 110, -110)) @ np.diag([-9, -9, 7, 1])
    save_series(tmp_path / "plan", ct_slices(scan.voxels, scan.grid.affine, FrameOfReferenceUID=FRAME))
    save_dicom(tmp_path / "plan/dose", rt_dose(gradient(), affine, FrameOfReferenceUID=FRAME))
    for line in block("dose", "sh").splitlines():
        assert cli(*shlex.split(line)[1:]) == 0
    rows = rows_of(tmp_path / "results/dose.csv")
    assert [(row["muscle"].split("_")[-1], row["laterality"]) for row in rows[3:5]] == [
        *(("left", "ipsilateral"), ("right", "contralateral"))
    ]
    assert (tmp_path / "results/plan/report.html").read_text().count("V68 &lt; 10 cm³</td>") == 1
    assert rows_of(tmp_path / "results/measurements.csv")[0]["corrected"] == "no"
    elsewhere = save_dicom(tmp_path / "elsewhere.dcm", rt_dose(gradient(), affine))
    for contours in ("plan_seg.nii.gz", "plan_rtstruct.dcm"):
        assert cli("dose", f"results/plan/{contours}", elsewhere, "--output", "results") == 1
        assert "another frame of reference" in capsys.readouterr().err
    assert cli("dose", "results", "--output", "all", "--no-report") == 0
    assert {row["mean_gy"] for row in rows_of(tmp_path / "all/dose.csv")} == {row["mean_gy"] for row in rows}


def test_a_muscle_that_the_scan_cuts_gets_no_dose(tmp_path, head):
    scan = head[0].crop(np.s_[::2, ::2, 82::2])
    segment_once(save_nifti(tmp_path / "a.nii", scan.voxels, scan.grid.affine), "-o", tmp_path, "--no-measure")
    dose = save_nifti(tmp_path / "dose.nii", np.full(scan.grid.shape, 30.0), scan.grid.affine)
    assert figures(tmp_path, tmp_path / "a/a_seg.nii.gz", dose)["mean_gy"] == ""
    assert rows_of(tmp_path / "out/dose.csv")[4]["mean_gy"] == "30"
