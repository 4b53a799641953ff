import json

import numpy as np
import pytest
from scipy import stats

from helpers import cli, rows_of, save_nifti
from mastiseg.analyses.groups.statistics import agreement, chi_square, describe, normalised_score
from mastiseg.analyses.study.plan import read_plan


def sample(mean, sd, count):
    values = np.arange(count, dtype=float)
    return mean + sd * (values - values.mean()) / values.std(ddof=1)


@pytest.mark.parametrize(
    ("figures", "interval"), [((94.15, 0.68, 30), (93.90, 94.40)), ((5.64, 0.63, 15), (5.29, 5.99))]
)
def test_the_first_papers_intervals(figures, interval):
    found = describe(sample(*figures))
    assert (found.ci95_low, found.ci95_high) == pytest.approx(interval, abs=0.005)


def test_the_first_papers_limits_of_agreement():
    found = agreement(sample(-0.299, 0.472, 15), np.zeros(15))
    assert (found.lower_limit, found.upper_limit) == pytest.approx((-1.224, 0.626), abs=0.0005)


@pytest.mark.parametrize(("dice", "score"), [(0.86, 50), (1.0, 100), (0.72, 0), (0.5, 0)])
def test_the_second_papers_score(dice, score):
    assert normalised_score(dice, 0.86, 1.0) == pytest.approx(score, abs=1e-9)


def test_t_test_matches_scipy_and_chi_square_the_hand():
    first, second = np.random.default_rng(0).normal(size=(2, 12))
    found = agreement(first, second)
    assert (found.t, found.p) == pytest.approx(tuple(stats.ttest_rel(first, second)))
    assert chi_square([10, 20], [30, 30]).chi_square == pytest.approx(4 * 25 / 15)


def test_too_few_cases_give_a_blank_and_the_reason():
    assert (describe([1, 2]).sd, agreement([1], [2]).p, chi_square([1, 2], [3, 3]).p) == (None, None, None)
    assert all("too few" in each.note for each in (describe([1, 2]), agreement([1], [2]), chi_square([1, 2], [3, 3])))
    assert "missed" in describe([1, 2, np.inf]).note


def masks(length):
    values = np.zeros((30, 8, 24), np.uint8)
    values[20:26, 1:7, 1 : 1 + length], values[2:8, 1:7, 1 : 1 + length] = 1, 2
    return values


def test_a_whole_study(tmp_path):
    cases = {
        f"p{n}_{kind.lower()}": {"patient": f"p{n}", "modality": kind} for n in range(4) for kind in ("CT", "CBCT")
    }
    for case, facts in cases.items():
        n, cbct = int(case[1]), facts["modality"] == "CBCT"
        for folder, length in {"a": 20, "b": 18, "good": 20 - n * cbct, "<i>poor$": 12 + n}.items():
            save_nifti(tmp_path / folder / f"{case}.nii.gz", masks(length), np.eye(4))
        save_nifti(tmp_path / f"doses/{case}.nii", np.broadcast_to(np.arange(24.0) + 20, (30, 8, 24)), np.eye(4))
    study = {
        "methods": {name: name for name in ("good", "<i>poor$")},
        "observers": {"A": "a", "B": "b"},
        "doses": "doses",
        "cases": cases,
        "seconds": {"good": dict.fromkeys(cases, 2.5)},
    }
    (tmp_path / "study.json").write_text(json.dumps(study), encoding="utf-8-sig")
    out = tmp_path / "out"
    assert cli("study", tmp_path / "study.json", "--output", out) == 0

    def row(table, **wanted):
        return next(each for each in rows_of(out / f"{table}.csv") if wanted.items() <= each.items())

    good = np.array([(1 + 2 * (20 - n) / (40 - n)) / 2 for n in range(4)])
    poor = np.array([2 * (12 + n) / (32 + n) for n in range(4)])
    summary = row("summary", method="good", muscle="masseter", measure="dice")
    assert (summary["patients"], float(summary["sd"])) == ("4", pytest.approx(good.std(ddof=1), rel=1e-4))
    assert float(row("paired_tests", measure="dice")["p"]) == pytest.approx(
        stats.ttest_rel(good, poor).pvalue, rel=1e-4
    )
    assert float(row("observer_agreement", measure="dice")["mean"]) == pytest.approx(36 / 38)
    assert float(row("cbct_against_ct", method="good", measure="volume_ml")["mean_difference"]) == pytest.approx(-0.054)
    assert [row("scores", method=name)["worse_than_observers_percent"] for name in study["methods"]] == ["0", "100"]
    assert "too few" in row("chi_square")["note"]
    d50 = float(row("dose_summary", method="<i>poor$", measure="d50_percent")["mean"])
    assert d50 == pytest.approx(100 * (30.5 - 27.25) / 30.5, rel=1e-4)
    assert row("time")["mean"] == "2.5"
    page = (out / "study.html").read_text()
    assert "<i>poor" not in page
    assert page.count("<img") == len(list(out.glob("*.svg"))) == 9

    (tmp_path / "study.json").write_text(json.dumps({"reference": "a", "methods": {"good": "good"}}))
    assert cli("study", tmp_path / "study.json", "--output", out) == 0
    assert sorted(path.stem for path in out.glob("*.csv")) == ["metrics", "summary", "volume_agreement"]
    assert len(list(out.glob("*.svg"))) == 4
    for name in ("dose_differences", "scores"):
        (out / f"{name}.csv").write_text("muscle,mine\n")
    assert cli("study", tmp_path / "study.json", "--output", out) == 0
    assert [(out / f"{name}.csv").read_text() for name in ("dose_differences", "scores")] == ["muscle,mine\n"] * 2


def test_cases_without_a_patient_are_not_merged(tmp_path):
    cases = {name: {"patient": each} for name, each in zip("abcdef", (None, None, "", " ", 0, "0"), strict=True)}
    (tmp_path / "study.json").write_text(json.dumps({"reference": "r", "methods": {"x": "m"}, "cases": cases}))
    assert [read_plan(tmp_path / "study.json").patient(case) for case in cases] == ["a", "b", "c", "d", "0", "0"]


def test_a_mistyped_key_is_named(tmp_path, capsys):
    (tmp_path / "study.json").write_text('{"refrence": "a", "methods": {"x": "b"}}')
    assert cli("study", tmp_path / "study.json", "--output", tmp_path) == 1
    assert "did you mean 'reference'" in capsys.readouterr().err
