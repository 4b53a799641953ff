"""Cohorts from one table, and the one table that comes back."""

from dataclasses import replace

import pytest

from cohorts import QUICK, cases_in, trimmed
from helpers import cli, rows_of
from mastiseg import InputError
from mastiseg.pipeline.cohort.manifest import read_manifest

CLEAN = "scan,patient,side,BMI\np1/ct.nii,Müller,left,21.5\np2/ct.nii,007,right,-3\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").replace("/", "\\").encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        ("sep=;\nOur study;;;\n;;;\n" + CLEAN.replace(",", ";").replace("21.5", "21,5") + ";;;\n").encode(),
        CLEAN.replace("scan,", " Scan , ")
        .replace("left", "L")
        .replace("right", '"RIGHT "')
        .replace("\n", ",,\r")
        .encode(),
    ],
)
def test_a_manifest_as_spreadsheets_save_it(tmp_path, saved):
    (tmp_path / "m.csv").write_bytes(saved)
    assert [(each.name, each.path, each.columns, each.fault) for each in read_manifest(tmp_path / "m.csv")] == [
        ("p1_ct", tmp_path / "p1/ct.nii", {"patient": "Müller", "side": "left", "BMI": "21.5"}, None),
        ("p2_ct", tmp_path / "p2/ct.nii", {"patient": "007", "side": "right", "BMI": "-3"}, None),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,age\na.nii,3", "no column named 'scan'"),
        ("scan,age,age\na.nii,3,4", "two columns named 'age'"),
        ("scan,age\na.nii,3,5", "line 2 has more cells"),
        ("scan\n", "lists no scan"),
    ],
)
def test_a_table_that_is_not_clear_is_refused(tmp_path, text, message):
    (tmp_path / "m.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_manifest(tmp_path / "m.csv")


def test_a_group_is_one_however_it_is_capitalised(tmp_path):
    (tmp_path / "m.csv").write_text("scan,group\na.nii,Surgery\nb.nii,SURGERY\nc.nii,braces")
    assert [each.columns["group"] for each in read_manifest(tmp_path / "m.csv")] == ["Surgery", "Surgery", "braces"]


def test_a_cohort_with_bad_rows(tmp_path, clinic):
    for patient in range(1, 5):
        clinic.save(tmp_path / f"{patient}.nii", patient)
    clinic.save_mask(tmp_path / "mask.nii", trimmed(clinic.mask, 1, 50))
    (manifest := tmp_path / "m.csv").write_text(
        "case,scan,mask,side,verdict,age\nA,1.nii,NA,L,=x,-3\nB,2.nii,mask.nii,,,\n"
        "C,gone.nii,,,,70\n../D,3.nii,,,,\nE,4.nii,,up,,\nA,4.nii,,,,\nF,,,,,\n"
    )
    out = tmp_path / "out"
    clinic.segment(manifest, out)
    cases = cases_in(out)
    assert (clinic.lacking(out), clinic.calls) == ({"A": 1, "B": 50}, 1)
    assert {name: row["cause"].rpartition(": ")[2] for name, row in cases.items() if row["status"] == "refused"} == {
        "C": "there is no such file or folder",
        "_D": "the case '../D' cannot be a folder's name",
        "E": "side must be right, left, both, midline or empty, not 'up'",
        "A_2": "line 7 gives the same case as line 2",
        "F": "it names no scan",
    }
    assert (cases["C"]["age"], cases_in(out, "sarcopenia.csv")["C"]["age"]) == ("70", "70")
    first = rows_of(out / "measurements.csv")[0]
    assert [first[name] for name in ("side", "verdict", "manifest_verdict", "age")] == ["left", "measured", "'=x", "-3"]
    volumes = [(clinic.mask_of(1) == value).sum() * 0.008 for value in (1, 2)]
    assert cases["A"]["masseter_mean_volume_ml"] == f"{sum(volumes) / 2:.2f}"
    assert [row["column"] for row in rows_of(out / "cases_dictionary.csv")] == list(cases["A"])

    manifest.write_text("case,scan,mask,age\nA,1.nii,mask.nii,4\nB,2.nii,mask.nii,5\nC,3.nii,mask.nii,6\n")
    assert cli("measure", manifest, "--output", out, "--no-report") == 0
    assert clinic.lacking(out) == dict.fromkeys("ABC", 50)
    assert [cases_in(out)["A"][name] for name in ("age", "side", "corrected")] == ["4", "left", "yes"]


def test_a_manifest_neither_renames_a_case_nor_undoes_a_later_correction(tmp_path, clinic):
    scan, out = clinic.save(tmp_path / "a.nii", 1), tmp_path / "out"
    clinic.segment(scan, out)
    clinic.save_mask(tmp_path / "mask.nii", trimmed(clinic.mask, 1, 50))
    (tmp_path / "m.csv").write_text("case,scan,mask\nP1,a.nii,mask.nii\n")
    assert clinic.segment(tmp_path / "m.csv", out) == {"a": "done"}
    assert cases_in(out)["a"]["manifest_case"] == "P1"
    clinic.save_mask(out / "a/a_seg.nii.gz", trimmed(clinic.mask, 1, 60))
    for _ in range(2):
        clinic.segment(tmp_path / "m.csv", out, replace(QUICK, levels="low=arch-25"))
        assert clinic.lacking(out) == {"a": 60}
    assert "low" in {row["level"] for row in rows_of(out / "levels.csv")}
