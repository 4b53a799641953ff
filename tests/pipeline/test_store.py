"""The stored mask is the source of all else, corrections are revisions, and nothing of the user's is lost."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import mastiseg
from cohorts import QUICK, cases_in, snapshot, trimmed
from helpers import array_of, cli, rows_of
from mastiseg import MUSCLES, OutputError
from mastiseg.core.segmentation import Checks, Verdict
from mastiseg.io.write.to_markups import write_markups
from mastiseg.pipeline.store.cases import ConflictError, Store
from mastiseg.pipeline.store.corrections import with_models_mask, with_review
from mastiseg.pipeline.store.draft import Draft
from mastiseg.pipeline.store.output_folder import OutputFolder
from mastiseg.pipeline.store.record import Review
from mastiseg.pipeline.store.tables import write_tables


@pytest.fixture
def out(tmp_path, clinic):
    clinic.segment(clinic.save(tmp_path / "a.nii", 0), tmp_path / "out", replace(QUICK, formats="nifti,nrrd"))
    return tmp_path / "out"


def by_muscle(out):
    return {row["muscle"]: row for row in rows_of(out / "measurements.csv")}


def test_a_format_is_added_from_the_stored_mask(tmp_path, clinic):
    scan, out = clinic.save(tmp_path / "a.nii", 5), tmp_path / "out"
    clinic.segment(scan, out, replace(QUICK, formats="", measure=False))
    assert clinic.segment(out, out) == {"a": "done"}
    assert (clinic.calls, clinic.patient_in(out, "a"), clinic.lacking(out)) == (1, 5, {"a": 5})


def test_a_result_is_loaded_after_its_folders_have_moved(tmp_path, out, clinic):
    (tmp_path / "new").mkdir()
    for each in (out, tmp_path / "a.nii"):
        shutil.move(each, tmp_path / "new")
    loaded = mastiseg.load(tmp_path / "new/out/a")
    assert np.array_equal(loaded.mask, clinic.mask)
    assert loaded.verdicts == clinic.result.verdicts
    assert np.array_equal(loaded.landmarks.points_mm["nasion"], clinic.result.landmarks.points_mm["nasion"])
    clinic.save(tmp_path / "new/a.nii", 1)
    with pytest.raises(mastiseg.InputError, match="has moved or changed"):
        mastiseg.load(tmp_path / "new/out/a")
    assert mastiseg.load(tmp_path / "new/out/a", clinic.save(tmp_path / "b.nii", 0)).mask.any()


def test_an_edit_is_a_revision(tmp_path, out, clinic):
    edited = trimmed(clinic.mask, 1, 100)
    edited[edited == 8] = 0
    content = clinic.save_mask(out / "a/a_seg.nii.gz", edited).read_bytes()
    for status in ("done", "skipped"):
        assert clinic.segment(tmp_path / "a.nii", out) == {"a": status}
    rows = by_muscle(out)
    assert clinic.lacking(out) == {"a": 100}
    assert float(rows["masseter_right"]["revised_percent"]) == pytest.approx(1e4 / (edited == 1).sum(), rel=1e-4)
    assert [row["corrected"] for row in rows.values()] == ["yes", *["no"] * 6, "yes"]
    assert (rows["masseter_right"]["certainty"], bool(rows["masseter_left"]["certainty"])) == ("", True)
    assert (rows["medial_pterygoid_left"]["verdict"], rows["medial_pterygoid_left"]["volume_ml"]) == ("absent", "")
    assert cases_in(out)["a"]["corrected"] == "yes"
    assert np.array_equal(mastiseg.read_labels(out / "a/a.seg.nrrd").values, edited)
    assert np.array_equal(array_of(out / "a/a_seg_model.nii.gz"), clinic.mask)
    assert (out / "a/a_seg.nii.gz").read_bytes() == content
    assert clinic.calls == 1

    assert clinic.segment(tmp_path / "a.nii", out, replace(QUICK, overwrite=True)) == {"a": "done"}
    assert (clinic.lacking(out), (out / "a/a_seg.kept-1.nii.gz").read_bytes()) == ({"a": 0}, content)


def test_a_given_mask_renews_every_format_and_the_models_own_undoes_it(tmp_path, out, clinic):
    words = ("measure", tmp_path / "a.nii", clinic.save_mask(tmp_path / "m.nii", trimmed(clinic.mask, 1, 30)))
    before = (out / "measurements.csv").read_text()
    assert cli(*words, "--output", out, "--no-report") == 0
    assert clinic.patient_in(out, "a") == 30
    assert cli(*words[:2], out / "a/a_seg_model.nii.gz", "--output", out, "--no-report") == 0
    assert (out / "measurements.csv").read_text() == before


def test_muscles_that_overlap_keep_their_volumes_when_loaded_again(tmp_path, out, clinic):
    shared = clinic.mask == 1
    shared[tuple(np.argwhere(clinic.mask == 3)[:40].T)] = True
    for muscle in MUSCLES:
        inside = shared if muscle.value == 1 else clinic.mask == muscle.value
        clinic.save_mask(tmp_path / f"parts/{muscle.name}.nii", inside.astype(np.uint8))
    expected = mastiseg.read_labels(tmp_path / "parts").volumes_ml
    assert cli("measure", tmp_path / "a.nii", tmp_path / "parts", "--output", out, "--no-report") == 0
    assert expected[MUSCLES[0]] == pytest.approx(shared.sum() * 0.008)
    assert mastiseg.load(out / "a").labels.volumes_ml == pytest.approx(expected)


def test_two_files_that_were_edited_differently_are_refused(out, clinic):
    clinic.save_mask(out / "a/a_seg.nii.gz", trimmed(clinic.mask, 1, 9))
    with (out / "a/a.seg.nrrd").open("ab") as file:
        file.write(b"\0")
    before = snapshot(out / "a")
    assert clinic.segment(out, out) == {"a": "refused"}
    assert "edited in different ways" in cases_in(out)["a"]["cause"]
    assert snapshot(out / "a") == before


def test_correcting_the_trusted_mask_does_not_erase_a_doubtful_muscle(tmp_path, clinic):
    verdicts = {**clinic.result.checks.verdicts, MUSCLES[3]: Verdict("doubtful", "it looks odd")}
    clinic.result, out = replace(clinic.result, checks=Checks(verdicts)), tmp_path / "out"
    assert clinic.segment(clinic.save(tmp_path / "a.nii", 0), out) == {"a": "doubtful"}
    clinic.save_mask(out / "a/a_seg.nii.gz", trimmed(array_of(out / "a/a_seg.nii.gz"), 1, 7))
    assert clinic.segment(out, out) == {"a": "doubtful"}
    assert np.array_equal(array_of(out / "a/a_seg_doubtful.nii.gz"), trimmed(clinic.mask, 1, 7))
    assert cli("measure", out, "--accept-doubtful", "--no-report") == 0
    assert np.array_equal(array_of(out / "a/a_seg.nii.gz"), trimmed(clinic.mask, 1, 7))
    assert not (out / "a/a_seg_doubtful.nii.gz").exists()


def test_edited_landmarks_move_the_levels(out, clinic):
    def height():
        return float(rows_of(out / "levels.csv")[0]["height_mm"])

    before, points = height(), dict(clinic.result.landmarks.points_mm)
    points["arch_right"] = points["arch_right"] + 4 * clinic.result.landmarks.frankfort.normal
    write_markups(out / "a/a_landmarks.mrk.json", points)
    assert clinic.segment(out, out) == {"a": "done"}
    assert height() == pytest.approx(before + 4, abs=0.05)
    [row] = [row for row in rows_of(out / "landmarks.csv") if row["landmark"] == "arch_right"]
    assert [float(row[axis]) for axis in ("l_mm", "p_mm", "s_mm")] == pytest.approx(
        points["arch_right"] * [-1, -1, 1], abs=0.01
    )


def test_a_review_withholds_a_rejected_muscle_and_a_stale_one_is_refused(out, clinic):
    store = Store(out)
    record = store.record("a")
    draft = Draft.of(store, "a", record, store.read_scan("a", record))
    review = Review(outcome="accepted", muscles={"masseter_left": "rejected"}, seconds=41.2, note="=1+1")
    reviewed = with_review(draft, review).save(store, "a", record)
    write_tables(store)
    row = cases_in(out)["a"]
    assert (row["status"], row["review"], row["review_seconds"], row["review_note"]) == (
        "done",
        "accepted",
        "41",
        "'=1+1",
    )
    assert (row["masseter_left_volume_ml"], row["masseter_mean_volume_ml"]) == ("", "")
    assert 2 not in array_of(out / "a/a_seg.nii.gz")
    with pytest.raises(ConflictError):
        with_review(draft, Review(outcome="rejected")).save(store, "a", record)
    with_models_mask(replace(draft, record=reviewed)).save(store, "a", reviewed)
    assert np.array_equal(array_of(out / "a/a_seg.nii.gz"), clinic.mask)


@pytest.mark.parametrize("name", ["measurements.csv", "index.html", "cases.csv"])
def test_the_users_own_file_of_a_tables_name_is_refused_before_any_work(tmp_path, clinic, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(OutputError, match="not made by mastiseg"):
        clinic.segment(clinic.save(tmp_path / "a.nii", 0), tmp_path, mastiseg.Options())
    assert ((tmp_path / name).read_text(), clinic.calls) == ("mine", 0)


def test_an_edited_table_is_set_aside_and_a_lost_cache_is_rebuilt(out, clinic):
    table = (out / "measurements.csv").read_text()
    (out / "measurements.csv").write_text("my notes")
    (out / ".mastiseg/index.sqlite").write_bytes(b"damaged" * 99)
    assert clinic.segment(out, out) == {"a": "skipped"}
    assert [(out / f"measurements{end}.csv").read_text() for end in ("", ".kept-1")] == [table, "my notes"]


def test_a_damaged_record_is_listed_and_its_files_stay(tmp_path, out, clinic):
    (out / "a/record.json").write_text("{")
    before = snapshot(out / "a")
    assert clinic.segment(tmp_path / "a.nii", out) == {"a": "refused"}
    assert "is damaged" in cases_in(out)["a"]["cause"]
    assert snapshot(out / "a") == before


def test_a_commands_files_about_other_inputs_need_overwrite(tmp_path):
    def write(subject, name, **options):
        with OutputFolder(tmp_path, **options).writing("dose", subject=subject) as staging:
            (staging / name).write_text(subject)

    write("one", "a.csv")
    with pytest.raises(OutputError, match="of other inputs"):
        write("two", "a.csv")
    write("two", "b.csv", overwrite=True)
    assert [path.name for path in tmp_path.glob("*.csv")] == ["b.csv"]
