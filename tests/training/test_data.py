"""Which cases training takes, and what it makes of their labels."""

import json
import shutil

import numpy as np
import pytest
import torch
from monai.losses import DiceCELoss

from helpers import ROOT, cli, save_nifti, spoiled
from mastiseg import MUSCLES, InputError
from mastiseg.core.structures import mirrored_classes
from mastiseg.interfaces.bundle.workflow import parse_config
from mastiseg.io.read.datasets import find_cases, split_cases
from mastiseg.training.data.label_checks import CaseReader
from mastiseg.training.data.prepare import IGNORED
from mastiseg.training.engine.loss import WithoutIgnored
from mastiseg.training.simulate.copies import deformed_head

NAMES = {str(muscle.value): muscle.name for muscle in MUSCLES}


def prepared(source, cache, **settings):
    settings = {"dataset_dir": str(source), "cache_dir": str(cache), "simulations": 0, **settings}
    return parse_config(["train.json"], settings).get_parsed_content("train#dataset")


@pytest.mark.parametrize(
    ("change", "shift", "message"),
    [
        (lambda labels: np.array(mirrored_classes(MUSCLES), np.uint8)[labels], 0, "sides are swapped"),
        (lambda labels: np.array([0, 3, 4, 1, 2, 5, 6, 7, 8], np.uint8)[labels], 0, "do not lie as they do"),
        (lambda labels: labels * 10, 0, "holds the value 80"),
        (lambda labels: labels * 0, 0, "outlines none"),
        (lambda labels: labels * (labels < 3), 0, "which it does not outline"),
        (lambda labels: np.uint8(labels == 1) * 2, 0, "lies on another muscle"),
        (lambda labels: labels, 12, "does not fit this scan"),
        (lambda labels: labels, 900, "outside the scan"),
    ],
)
def test_bad_labels_are_refused_by_case_before_any_step(dataset, tmp_path, capsys, change, shift, message):
    assert cli("train", spoiled(dataset, tmp_path / "data", change, shift), "--output", tmp_path / "run") == 1
    last_line = capsys.readouterr().err.splitlines()[-1]
    assert "p2.nii" in last_line
    assert message in last_line
    assert not (tmp_path / "run/model.pt").exists()


def test_labels_on_another_grid_and_with_named_values_are_mapped(dataset, tmp_path):
    scan, labels = deformed_head(2)
    save_nifti(tmp_path / "l.nii", labels.values[::-1, :, 30:] * 10, scan.grid.crop(np.s_[::-1, :, 30:]).affine)
    names = {
        name: 10 * int(value)
        for value, name in json.loads((ROOT / "configs/metadata.json").read_text())["network_data_format"]["outputs"][
            "pred"
        ]["channel_def"].items()
    }
    case = {"image": str(dataset / "imagesTr/p2_0000.nii"), "label": "l.nii"}
    (tmp_path / "list.json").write_text(json.dumps({"labels": names, "training": [case]}))
    mapped, plain = (prepared(source, tmp_path).data[0].real() for source in (tmp_path / "list.json", dataset))
    assert (mapped.label == plain.label).all()


def test_a_patients_scans_stay_on_one_side_of_a_split():
    records = [{"image": f"{n}_{kind}.nii", "patient": n} for n in range(10) for kind in ("ct", "cbct")]
    for hold_out in (0.3, ["4_ct", "5_cbct", "6_ct"]):
        parts = {name: {r["patient"] for r in part} for name, part in split_cases(records, hold_out).items()}
        assert (len(parts["validation"]), len(parts["training"])) == (3, 7)


def test_an_image_without_a_label_is_named(dataset, tmp_path):
    shutil.copytree(dataset, tmp_path / "data", ignore=shutil.ignore_patterns("p3.nii"))
    with pytest.raises(InputError, match=r"no label.*p3_0000"):
        find_cases(tmp_path / "data")


def test_a_slab_that_cuts_all_eight_is_taken(data):
    [record] = [each for each in find_cases(data / "heads") if "matrad_slab" in each["image"]]
    assert len(CaseReader()(record).labels.boxes) == 8


def test_exchanged_values_are_refused_in_a_slab_too(head, tmp_path):
    slab, exchanged = np.s_[:, :, 85:112], np.array([0, 5, 6, 3, 4, 1, 2, 7, 8], np.uint8)
    affine = head[0].grid.crop(slab).affine
    record = {"image": save_nifti(tmp_path / "a.nii", head[0].voxels[slab], affine), "label": tmp_path / "b.nii"}
    save_nifti(record["label"], head[1].values[slab], affine)
    assert len(CaseReader()(record).labels.boxes) == 8
    save_nifti(record["label"], exchanged[head[1].values[slab]], affine)
    with pytest.raises(InputError, match="lies on another muscle"):
        CaseReader()(record)


def with_a_block(labels, value):
    labels = labels.copy()
    labels[120:160, 100:140, 70:90] = value
    return labels


def test_further_named_labels_are_refused_by_name(dataset, tmp_path, capsys):
    folder = spoiled(dataset, tmp_path / "data", lambda labels: np.where(labels, labels, with_a_block(labels, 9)))
    (folder / "dataset.json").write_text(json.dumps({"labels": {"0": "background", **NAMES, "9": "parotid_right"}}))
    assert cli("train", folder, "--output", tmp_path / "run") == 1
    assert "its labels parotid_right are not muscles" in capsys.readouterr().err
    assert prepared(folder, tmp_path, background_labels="parotid_right").data[0].real().label.max() == 8


@pytest.mark.parametrize("named", [True, False])
def test_ignored_voxels_are_marked(dataset, tmp_path, named):
    folder = spoiled(dataset, tmp_path / "data", lambda labels: with_a_block(labels, 9))
    if named:
        (folder / "dataset.json").write_text(
            json.dumps({"labels": {"ignore": 9} | {v: int(k) for k, v in NAMES.items()}})
        )
    label = prepared(folder, tmp_path, **({} if named else {"ignore_label": 9})).data[0].real().label
    assert np.count_nonzero(label == IGNORED) == 40 * 40 * 20


def test_ignored_voxels_teach_nothing():
    torch.manual_seed(0)
    logits, label = torch.randn(1, 3, 4, 4, 8, requires_grad=True), torch.randint(3, (1, 1, 4, 4, 8), dtype=torch.uint8)
    label[..., 4:] = IGNORED
    dice = DiceCELoss(include_background=False, to_onehot_y=True, softmax=True, lambda_ce=0)
    loss = WithoutIgnored(dice)(logits, label)
    loss.backward()
    torch.testing.assert_close(loss, dice(logits[..., :4], label[..., :4]))
    assert logits.grad[..., :4].all()
    assert not logits.grad[..., 4:].any()


def test_cases_are_mapped_from_a_cache_that_follows_their_files(dataset, tmp_path, monkeypatch):
    folder = spoiled(dataset, tmp_path / "data", lambda labels: labels)
    first = prepared(folder, tmp_path / "cache")
    assert isinstance(first.data[0].real().image, np.memmap)
    with monkeypatch.context() as patch:
        patch.setattr(CaseReader, "__call__", None)
        assert prepared(folder, tmp_path / "cache").fingerprint() == first.fingerprint()
    spoiled(dataset, folder, lambda labels: with_a_block(labels, 0))
    assert prepared(folder, tmp_path / "cache").fingerprint() != first.fingerprint()
