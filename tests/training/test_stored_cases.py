"""Training on a results folder, and on scans without labels."""

import numpy as np
import pytest

from cohorts import trimmed
from helpers import ROOT, TINY, array_of, cli
from mastiseg import InputError
from mastiseg.pipeline.store.cases import Store
from mastiseg.pipeline.store.corrections import with_review
from mastiseg.pipeline.store.draft import Draft
from mastiseg.pipeline.store.record import Review
from mastiseg.training.data.label_checks import CaseReader
from mastiseg.training.data.stored_cases import reviewed_cases


def review(out, name, **outcome):
    store = Store(out)
    record = store.record(name)
    with_review(Draft.of(store, name, record, store.read_scan(name, record)), Review(**outcome)).save(
        store, name, record
    )


def test_only_what_a_user_vouched_for_is_learned(tmp_path, clinic):
    out = tmp_path / "out"
    clinic.segment([clinic.save(tmp_path / f"{name}.nii", number) for number, name in enumerate("abcd")], out)
    with pytest.raises(InputError, match="none of its cases has been accepted or corrected"):
        reviewed_cases(out, tmp_path / "crops")
    review(out, "a", outcome="accepted", muscles={"masseter_left": "rejected"})
    review(out, "b", outcome="rejected")
    erased = trimmed(clinic.mask, 1, 50) * (clinic.mask != 8)
    clinic.save_mask(out / "c/c_seg.nii.gz", erased)

    reader = CaseReader(teacher=str(ROOT / "models/model.pt"))
    accepted, corrected = map(reader, reviewed_cases(out, tmp_path / "crops"))
    assert accepted.ignored[0].sum() == (clinic.mask == 2).sum()
    assert [muscle.value for muscle in accepted.labels.boxes] == [1, 3, 4, 5, 6, 7, 8]
    assert np.array_equal(np.bincount(corrected.labels.values.ravel())[1:], np.bincount(erased.ravel())[1:])


def test_a_run_on_reviewed_and_unlabelled_scans(tmp_path, clinic, monkeypatch):
    monkeypatch.setattr("mastiseg.training.data.stored_cases.Segmenter", lambda **settings: clinic)
    out, run = tmp_path / "out", tmp_path / "run"
    clinic.segment(clinic.save(tmp_path / "a.nii", 0), out)
    review(out, "a", outcome="accepted")
    (clinic.save(tmp_path / "more/b.nii", 5).parent / "broken.nii").touch()
    assert (
        cli("train", out, "--output", run, "--finetune", "--unlabelled", tmp_path / "more", "--epochs", 1, *TINY) == 0
    )
    [label] = run.glob("unlabelled/*/b_label.nii.gz")
    assert (array_of(label) == 1).sum() == (clinic.mask_of(5) == 1).sum()
    assert len(list(run.glob("cache/*"))) == 2
