"""The review's server, called as its page calls it."""

import os
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pytest
import torch

from helpers import array_of, cli, rows_of, save_nifti
from mastiseg import MUSCLES
from mastiseg.core.segmentation import NOT_FOUND, Checks, Verdict
from mastiseg.interfaces.review.open_cases import OpenCases
from mastiseg.interfaces.review.routes import create_app
from mastiseg.interfaces.review.serving import review_server
from mastiseg.pipeline.store.cases import Store
from mastiseg.pipeline.store.draft import Draft
from mastiseg.training.data.stored_cases import reviewed_cases

REMOVAL = {"kind": "removal", "muscle": "temporalis_right"}


class Tab:
    """A tab on one case. Without ``beside``, it has a server of its own, as after a restart."""

    def __init__(self, out, case="flipped", beside=None):
        self.app, self.guard = (beside.app, beside.guard) if beside else create_app(OpenCases(Store(out)))
        self.query = {"token": self.guard.token, "case": case}
        self.opened = self.get("case")
        self.state = self.opened.json["state"] if self.opened.is_json else None

    def get(self, route, headers=None, **query):
        return self.app.test_client().get(f"/{route}", query_string=self.query | query, headers=headers)

    def post(self, route, status=200, headers=None, **body):
        body = {"stamp": self.state["stamp"], **body}
        answer = self.app.test_client().post(f"/{route}", query_string=self.query, json=body, headers=headers)
        assert answer.status_code == status, answer.text
        self.state = answer.json["state"] if status == 200 else self.state
        return answer

    def erase(self, muscle="masseter_left"):
        place = next(each for each in self.opened.json["about"]["muscles"] if each["name"] == muscle)["usualPlace"]
        self.post(
            "edit", edit={"kind": "stroke", "muscle": muscle, "points_mm": [place], "radius_mm": 6, "erase": True}
        )


def row_of(out, muscle, case="flipped"):
    return next(row for row in rows_of(out / "measurements.csv") if (row["case"], row["muscle"]) == (case, muscle))


def case_row(out, case="flipped"):
    return next(row for row in rows_of(out / "cases.csv") if row["case"] == case)


def mask_of(out):
    return array_of(out / "flipped/flipped_seg.nii.gz")


def test_a_save_gives_the_tables_the_outcome_the_revised_share_and_the_time(out):
    tab, model = Tab(out), mask_of(out)
    tab.erase()
    tab.post("note", key="", text="=fat, trimmed", seconds=12)
    assert np.array_equal(mask_of(out), model)
    figures = dict(tab.get("figures", muscle="masseter_left").json["sizes"])
    tab.post("save", outcome="accepted", seconds=30)
    saved, row, case = mask_of(out), row_of(out, "masseter_left"), case_row(out)
    assert set(model[saved != model]) == {2}
    assert float(row["volume_ml"]) == pytest.approx((saved == 2).sum() * 0.008, rel=1e-4)
    assert figures["Volume"] == f"{float(row['volume_ml']):.2f} ml"
    assert figures["Greatest thickness"] == f"{float(row['thickness_mm']):.1f} mm"
    assert float(row["revised_percent"]) == pytest.approx(100 * (saved != model).sum() / (saved == 2).sum(), rel=1e-3)
    assert (case["review"], float(case["review_seconds"]), case["review_note"]) == ("accepted", 42, "'=fat, trimmed")
    assert not (out / "flipped/review_draft.json").exists()

    tab.post("revert")
    assert np.array_equal(mask_of(out), model)
    assert (case_row(out)["review"], Store(out).record("flipped").revision) == ("", 2)


def test_a_rejected_muscle_has_no_figures_and_a_removed_one_keeps_its_row(out):
    tab = Tab(out)
    tab.post("edit", edit={"kind": "ruling", "muscle": "masseter_left", "outcome": "rejected"})
    tab.post("edit", edit=REMOVAL)
    tab.post("save", outcome="accepted")
    rejected = row_of(out, "masseter_left")
    assert [rejected[key] for key in ("review", "volume_ml", "visible_volume_ml", "thickness_mm")] == [
        "rejected",
        "",
        "",
        "",
    ]
    assert row_of(out, "temporalis_right")["verdict"] == "absent"
    assert set(np.unique(mask_of(out))) == {0, 1, 4, 5, 6, 7, 8}

    again = Tab(out)
    again.post("edit", edit={"kind": "ruling", "muscle": "masseter_left", "outcome": None})
    again.post("save", outcome=None)
    assert float(row_of(out, "masseter_left")["volume_ml"]) > 10


def test_accepting_lifts_a_doubt_and_makes_up_no_muscle(out):
    store = Store(out)
    record = store.record("flipped")
    draft = Draft.of(store, "flipped", record, store.read_scan("flipped", record))
    doubts = {
        MUSCLES[1]: Verdict("doubtful", "odd"),
        MUSCLES[7]: Verdict("doubtful", NOT_FOUND),
    }
    outlines = replace(record.outlines, checks=Checks(record.checks.verdicts | doubts), file=None)
    labels = draft.labels.only(MUSCLES[:7])
    Draft(replace(record, outlines=outlines, model=outlines, revision=1), draft.scan, labels, labels).save(
        store, "flipped", record
    )
    tab = Tab(out)
    assert [tab.get("cases").json[0][key] for key in ("name", "doubts")] == ["flipped", 2]
    assert tab.opened.json["about"]["first"] == 2
    tab.post("save", outcome="accepted")
    assert float(row_of(out, "masseter_left")["volume_ml"]) > 10
    assert [row_of(out, "medial_pterygoid_left")[key] for key in ("verdict", "volume_ml")] == ["absent", ""]
    assert tab.get("cases").json[-1]["name"] == "flipped"


def test_fine_tuning_takes_what_was_accepted_or_corrected(out, tmp_path):
    corrected = Tab(out)
    corrected.erase()
    corrected.post("save", outcome=None)
    Tab(out, "tilted", beside=corrected).post("save", outcome="accepted")
    Tab(out, "oblique", beside=corrected).post("save", outcome="rejected")
    labels = {Path(each["image"]).name: array_of(each["label"]) for each in reviewed_cases(out, tmp_path / "crops")}
    assert sorted(labels) == ["flipped.nii.gz", "tilted.nii.gz"]
    assert (labels["flipped.nii.gz"] == 2).sum() * 0.008 == pytest.approx(
        corrected.state["muscles"]["masseter_left"]["volume"]
    )


def test_an_acceptance_does_not_cover_later_edits(out):
    tab = Tab(out)
    tab.post("save", outcome="accepted")
    tab.erase()
    tab.post("save", outcome=None)
    assert case_row(out)["review"] == ""


def test_a_moved_landmark_moves_its_level(out):
    def level():
        rows = rows_of(out / "levels.csv")
        return next(
            r for r in rows if (r["case"], r["muscle"], r["level"]) == ("flipped", "masseter_left", "below_arch")
        )

    tab, before = Tab(out), level()
    x, y, z = next(each["point"] for each in tab.state["landmarks"] if each["name"] == "arch_left")
    assert (
        "mm from where"
        in tab.post("edit", 422, edit={"kind": "placement", "landmark": "arch_left", "point_mm": [-x, y, z]}).text
    )
    tab.post("edit", edit={"kind": "placement", "landmark": "arch_left", "point_mm": [x, y, z - 12]})
    shown = tab.get("figures", muscle="masseter_left").json["levels"][0]["text"]
    tab.post("save", outcome=None)
    assert float(level()["height_mm"]) == pytest.approx(float(before["height_mm"]) - 12, abs=0.5)
    assert shown.startswith(f"{float(level()['area_mm2']):.0f} mm²")
    row = next(r for r in rows_of(out / "landmarks.csv") if (r["case"], r["landmark"]) == ("flipped", "arch_left"))
    assert [float(row[key]) for key in ("l_mm", "p_mm", "s_mm")] == pytest.approx([-x, -y, z - 12], abs=0.01)


def test_a_draft_outlasts_the_server_with_its_undo_and_redo(out):
    tab = Tab(out)
    tab.erase()
    tab.post("edit", edit=REMOVAL)
    tab.post("undo")
    tab.post("note", key="masseter_left", text="fat")
    again = Tab(out)
    assert again.state == tab.state
    assert [each["name"] for each in again.get("cases").json if each["unsaved"]] == ["flipped"]
    again.post("redo")
    assert again.state["muscles"]["temporalis_right"]["volume"] == 0
    again.post("discard")
    assert Tab(out).opened.json["patch"] == tab.opened.json["patch"]


def test_a_second_tab_replaces_nothing(out):
    first = Tab(out)
    second = Tab(out, beside=first)
    first.erase()
    for route in ("undo", "discard", "save", "revert"):
        assert "another tab" in second.post(route, 409).text
    third = Tab(out, beside=first)
    first.post("save", outcome="accepted")
    third.post("save", 409, outcome="rejected")
    assert case_row(out)["review"] == "accepted"


def test_a_mask_that_is_edited_elsewhere_meanwhile_is_not_replaced(out):
    tab, file = Tab(out), out / "flipped/flipped_seg.nii.gz"
    tab.erase()
    model = mask_of(out)
    save_nifti(file, model * (model != 3), nibabel.load(file).affine)
    tab.post("save", 409, outcome="accepted")
    tab = Tab(out, beside=tab)
    assert tab.state["outdated"]
    tab.post("save", 409, outcome="accepted")
    tab.post("keep")
    tab.post("save", outcome="accepted")
    assert set(model[mask_of(out) != model]) == {2, 3}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("before", ["record.json", "flipped_seg.nii.gz", "measurements.csv"])
def test_a_kill_during_a_save_loses_nothing(out, before):
    tab = Tab(out)
    tab.erase()
    volume_ml, move = tab.state["muscles"]["masseter_left"]["volume"], Path.replace
    if not (child := os.fork()):
        try:
            torch.set_num_threads(1)  # A fork has none of the parent's workers.
            Path.replace = lambda a, b: (
                os.kill(os.getpid(), signal.SIGKILL) if b.name == before and ".mastiseg" not in b.parts else move(a, b)
            )
            Tab(out).post("save", outcome="accepted", seconds=5)
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
    again = Tab(out)
    assert again.state["muscles"]["masseter_left"]["volume"] == pytest.approx(volume_ml)
    assert again.state["entry"]["unsaved"] == (before == "record.json")
    if before == "record.json":
        again.post("save", outcome="accepted")
    assert float(row_of(out, "masseter_left")["volume_ml"]) == pytest.approx(volume_ml, rel=1e-4)
    assert (mask_of(out) == 2).sum() * 0.008 == pytest.approx(volume_ml)
    assert (Store(out).record("flipped").revision, float(case_row(out)["review_seconds"])) == (1, 5)


def test_a_moved_scan_gets_a_message_and_its_draft_waits(out, segmented, tmp_path):
    Tab(out).erase()
    scan = segmented.parent / "flipped.nii"
    moved = shutil.move(scan, tmp_path / "elsewhere.nii")
    try:
        refusal = Tab(out).opened
        assert refusal.status_code == 422
        assert f"{scan}: the scan of flipped has moved or changed" in refusal.text
        assert cli("segment", moved, "--output", out, "--augment", "none", "--no-report") == 0
        assert Tab(out).state["muscles"]["masseter_left"]["edited"]
    finally:
        shutil.move(moved, scan)


def test_a_damaged_draft_is_named_and_left_alone(out):
    (draft := out / "flipped/review_draft.json").write_text('{"format": 1, "edits": [')
    tab = Tab(out)
    assert f"{draft} is damaged" in tab.opened.text
    assert len(tab.get("cases").json) == 4
    assert draft.read_text().endswith("[")


def test_every_route_needs_the_token_this_host_and_this_origin(out):
    tab = Tab(out)
    for route in ("", "cases", "case", "stamp", "voxels", "figures"):
        query = {"view": tab.state["view"], "muscle": "masseter_left"}
        assert tab.get(route, **query).status_code == 200
        for token in ("", "é", tab.guard.token[:-1]):
            assert tab.get(route, token=token, **query).status_code == 403
        for headers in ({"Host": "clinic.example"}, {"Host": "127.0.0.1.example:80"}, {"Origin": "null"}):
            assert tab.get(route, headers, **query).status_code == 403
    tab.post("edit", 403, {"Origin": "http://localhost:1"}, edit=REMOVAL)
    tab.post("undo", 200, {"Origin": "http://localhost"})
    tab.query["token"] = ""
    tab.post("edit", 403, edit=REMOVAL)
    assert not (out / "flipped/review_draft.json").exists()
    assert tab.get("", ticket=tab.guard.ticket).location == f"/?token={tab.guard.token}"
    assert tab.get("", ticket=tab.guard.ticket).status_code == 403


def test_nothing_outside_the_folder_is_served(out, segmented, tmp_path):
    shutil.copytree(out / "flipped", tmp_path / "outside")
    shutil.copy(out / "flipped/record.json", tmp_path)
    tab = Tab(out)
    for name in ("../outside", str(tmp_path / "outside"), "..", ".", "", "flipped/../../outside", "a\0"):
        for route in ("case", "stamp"):
            assert "has no case" in tab.get(route, case=name).text
    for path in ("measurements.csv", "flipped/record.json", "static/review.js", "../outside/record.json"):
        assert tab.get(path).status_code == 404
    headers = tab.get("").headers
    assert headers["Content-Security-Policy"].startswith("default-src 'none'")
    assert headers["Cache-Control"] == "no-store"


def test_what_is_no_edit_is_refused(out):
    tab, stroke = Tab(out), {"kind": "stroke", "muscle": "masseter_left", "points_mm": [[0, 0, 0]], "radius_mm": 3}
    faults = [{"radius_mm": 500}, {"radius_mm": "3"}, {"muscle": "heart"}, {"kind": "x"}, {"colour": 1}]
    faults += [{"points_mm": points} for points in ([], [[0, 0]], [[0, 0, np.nan]], [[0, 0, 0]] * 2001, "a")]
    for edit in (*(stroke | fault for fault in faults), None, [1]):
        tab.post("edit", 400, edit=edit)
    tab.post("note", 400, key="", text="a" * 2001)
    tab.post("note", 413, key="", text="a" * 2_000_000)
    tab.post("save", 400, outcome="maybe")
    tab.post("save", 400, seconds=-1)
    assert not (out / "flipped/review_draft.json").exists()


def test_it_listens_on_this_machine_only_and_once_for_a_folder(out, tmp_path, capsys):
    with review_server(out) as server:
        assert server.waitress.socket.getsockname()[0] == "127.0.0.1"
        assert cli("review", out, "--no-browser") == 1
    assert cli("review", tmp_path, "--no-browser") == 1
    errors = capsys.readouterr().err
    assert "already open in another" in errors
    assert "holds no cases" in errors
