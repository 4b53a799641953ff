"""The worked examples of docs/change.md and docs/dose.md, and cohorts with faults in them."""

import csv
import shlex

import nibabel
import numpy as np
import pytest
from doc_blocks import block
from scipy import stats

from helpers import cli, motion, rows_of, save_nifti

PATIENTS = range(10)


def write_manifest(path, rows, columns=None):
    with path.open("w", newline="") as stream:
        writer = csv.DictWriter(stream, columns or list(rows[0]), extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    return path


def select(path, **wanted):
    return [row for row in rows_of(path) if wanted.items() <= row.items()]


def visit(folder, head, patient, number):
    """A coarse scan with a mask of its masseters. Later visits have lost a layer of the left one, more in some."""
    scan, labels = head[0].crop(np.s_[::2, ::2, ::3]), head[1].values[::2, ::2, ::3]
    mask, side = np.where(labels <= 2, labels, 0), ("left", "right")[patient % 2]
    for value, share in ((2, 0.1 + 0.01 * patient), (1, 0.003 * patient)):
        inside = np.argwhere(mask == value)
        mask[tuple(inside[: round(number * share * len(inside))].T)] = 0
    affine, name = motion((number, 0, 2 * number), (patient, 5 * number, 0)) @ scan.grid.affine, f"P{patient}_T{number}"
    gy = np.where(np.arange(40)[:, None, None] < 20, 30.0 + patient, 15.0) * np.ones((40, 27, 27))
    dose_affine = np.array([[6.0, 0, 0, -117 + patient], [0, 10, 0, -135], [0, 0, 10, -135], [0, 0, 0, 1]])
    return {
        "case": name,
        "scan": save_nifti(folder / f"scans/{name}.nii", scan.voxels, affine),
        "mask": save_nifti(folder / f"masks/{name}.nii", mask, affine),
        "dose": save_nifti(folder / f"doses/{name}.nii", gy, dose_affine),
        "patient": f"P{patient}",
        "visit": f"T{number}",
        "group": "a" if patient < 4 else "b",
        "side": side,
        "age": 20 + patient + number,
        "stage": "II",
        "prescription_gy": f"6{patient},5",
        "volumes_ml": {
            each: np.count_nonzero(mask == value) * scan.grid.voxel_ml for each, value in (("right", 1), ("left", 2))
        },
    }


@pytest.fixture(scope="module")
def cohort(tmp_path_factory, head):
    folder = tmp_path_factory.mktemp("cohort")
    return folder, [visit(folder, head, patient, number) for patient in PATIENTS for number in (1, 0)]


def run_example(page, number, cohort, monkeypatch):
    """With the page's columns. To be quick, the masks are given and no case gets a page."""
    words = shlex.split(block(page, "sh", number))[1:]
    columns = [*block(page, "csv").splitlines()[0].split(","), "patient", "mask"]
    write_manifest(cohort[0] / words[1], cohort[1], list(dict.fromkeys(columns)))
    monkeypatch.chdir(cohort[0])
    assert cli(*words, "--no-report") == 0
    return cohort[0] / "results"


def test_the_before_and_after_table(cohort, monkeypatch):
    out, later, earlier = run_example("change", 0, cohort, monkeypatch), cohort[1][::2], cohort[1][1::2]
    measured = {(row["case"], row["muscle"]): row["volume_ml"] for row in rows_of(out / "measurements.csv")}
    changes = rows_of(out / "change.csv")
    assert len(changes) == 20
    for row in changes:
        assert row["volume_before_ml"] == measured[row["case_before"], row["muscle"]]
        assert row["volume_after_ml"] == measured[row["case"], row["muscle"]]
        assert (row["interval"], int(row["age"]) - int(row["age_before"])) == ("T0 to T1", 1)
        assert row["volume_explained_by"] == ("muscle" if row["muscle"] == "masseter_left" else "")
        assert float(row["jaw_shift_mm"]) < 0.3

    after, before = ([each["volumes_ml"][each["side"]] for each in visits[4:]] for visits in (later, earlier))
    [row] = select(out / "change_summary.csv", group="b", sides="deviated", measure="volume_ml")
    assert row["patients"] == "6"
    found = [float(row[name]) for name in ("mean_before", "mean_after", "t", "p", "ci95_low", "ci95_high")]
    test = stats.ttest_rel(after, before)
    assert found == pytest.approx([np.mean(before), np.mean(after), *test, *test.confidence_interval()], rel=1e-4)

    gaps = [(each["volumes_ml"]["left"] - each["volumes_ml"]["right"]) * (-1) ** n for n, each in enumerate(later)]
    [row] = select(out / "change_sides.csv", group="(all)", measure="volume_ml", of="after")
    assert float(row["sd_of_differences"]) == pytest.approx(np.std(gaps, ddof=1), rel=1e-4)
    for measure in ("above_foramen_area_mm2", "coronal_angle_deg"):
        assert select(out / "change_summary.csv", group="(all)", sides="both", measure=measure)[0]["patients"] == "10"
    assert (out / "change.html").read_text().count("<img") == len(list(out.glob("change_*.svg"))) == 1


def test_the_dose_table(cohort, monkeypatch):
    out = run_example("dose", 1, cohort, monkeypatch)
    assert [len(select(out / "dose.csv", reason=each)) for each in ("", "not among the contours")] == [40, 120]
    true = {}
    for patient, each in ((n // 2, each) for n, each in enumerate(cohort[1])):
        gy = true[each["case"]] = 30 + patient if each["side"] == "left" else 15
        [row] = select(out / "dose.csv", case=each["case"], laterality="ipsilateral", reason="")
        assert (row["muscle"], row["stage"]) == (f"masseter_{each['side']}", "II")
        assert (float(row["mean_gy"]), float(row["d0_1cc_gy"])) == pytest.approx((gy, gy))
        assert row["over_mean_mark"] == ("yes" if gy > 22 else "no")
        assert gy == 35 or float(row["v35_percent"]) == 100 * (gy > 35)
    [row] = select(out / "dose_groups.csv", group="(all)", sides="ipsilateral", measure="mean_gy")
    assert (row["patients"], row["patients_over_mark"]) == ("10", "5")
    assert float(row["sd"]) == pytest.approx(np.std(list(true.values())[::2], ddof=1), rel=1e-4)
    [row] = select(out / "dose_sides.csv", group="a", measure="mean_gy")
    assert float(row["mean_difference"]) == pytest.approx(np.mean([15, -16, 17, -18]))


def test_three_visits_and_bad_cases_that_stop_nothing(tmp_path, head, capsys):
    rows = [visit(tmp_path, head, patient, number) for patient, number in ((0, 2), (0, 0), (0, 1), (1, 0), (1, 1))]
    rows[4]["scan"].write_bytes(b"no scan")
    rows[2]["dose"].unlink()
    manifest = write_manifest(
        tmp_path / "m.csv", rows, ["case", "scan", "mask", "dose", "patient", "visit", "prescription_gy"]
    )
    out = tmp_path / "out"
    assert cli("change", manifest, "--output", out, "--no-report") == 1
    assert [row["interval"] for row in select(out / "change.csv", muscle="masseter_left")] == [
        *("T0 to T1", "T0 to T2", "T1 to T2")
    ]
    faults = {row["case"]: row["status"] for row in rows_of(out / "change_failures.csv")}
    assert faults == {"P1_T1": "refused", "P1_T0": "unpaired"}

    capsys.readouterr()
    assert cli("dose", out) == 1
    assert "P0_T1.nii" in capsys.readouterr().err
    prescriptions = {row["case"]: row["prescription_gy"] for row in rows_of(out / "dose.csv")}
    assert prescriptions == {"P0_T0": "60.5", "P0_T2": "60.5", "P1_T0": "61.5"}
    assert 'href="./dose/P0_T2/dose.html"' in (out / "dose.html").read_text()
    assert (out / "dose/P0_T2/isodoses.svg").read_text().count("<image") == 3


def test_two_scans_take_their_stored_masks(tmp_path, head, monkeypatch):
    monkeypatch.chdir(tmp_path)
    words, visits = shlex.split(block("change", "sh", 1))[1:], [visit(tmp_path, head, 0, number) for number in (0, 1)]
    for each, name in zip(visits, words[1:3], strict=True):
        nibabel.save(nibabel.load(each["scan"]), name)
        assert cli("measure", name, each["mask"], "--output", "results", "--no-report") == 0
    assert cli(*words, "--no-report") == 0
    [row] = select(tmp_path / "results/change/change.csv", muscle="masseter_left")
    found = (float(row["volume_before_ml"]), float(row["volume_after_ml"]))
    assert found == pytest.approx([each["volumes_ml"]["left"] for each in visits], rel=1e-5)
