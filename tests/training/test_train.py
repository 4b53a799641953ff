import json
import shutil

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from helpers import ROOT, array_of, cli, dice, mean_dice, python, save_nifti, torchrun
from mastiseg import InputError, Segmenter
from mastiseg.core.files import sha256
from mastiseg.core.structures import MUSCLES, mirrored_classes
from mastiseg.interfaces.bundle.workflow import parse_config
from mastiseg.io.read.datasets import find_cases, split_cases
from mastiseg.networks.checkpoint import load_model
from mastiseg.networks.model import MuscleModel
from mastiseg.training.engine.loss import DeepLoss
from mastiseg.training.engine.optimizer import Muon, whitening
from mastiseg.training.engine.run_folder import RunFolder
from mastiseg.training.engine.steps import OneVoxelPerBlock
from mastiseg.training.simulate.copies import deformed_head

TINY = ("--epoch-length", 2, "--batch-size", 2, "--patch-size", "[32,32,32]", "--simulations", 0)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """Two heads in nnU-Net's layout."""
    folder = tmp_path_factory.mktemp("Dataset001")
    for seed in (2, 3):
        scan, labels = deformed_head(seed)
        save_nifti(folder / f"imagesTr/p{seed}_0000.nii", scan.voxels, scan.grid.affine)
        save_nifti(folder / f"labelsTr/p{seed}.nii", labels.values, scan.grid.affine)
    return folder


def spoiled(dataset, folder, change, shift=0):
    shutil.copytree(dataset, folder, dirs_exist_ok=True)
    affine = deformed_head(2)[0].grid.affine + np.eye(4, k=3) * shift
    save_nifti(folder / "labelsTr/p2.nii", change(array_of(dataset / "labelsTr/p2.nii")), affine)
    return folder


def patches(dataset, count, *overlays, **overrides):
    parser = parse_config(["train.json", *overlays], {"dataset_dir": str(dataset), "simulations": 0, **overrides})
    source = parser.get_parsed_content("train#dataset")
    source.transform.set_random_state(0)
    return [source[index % 2] for index in range(count)]


def test_patches_keep_labels_on_muscle_and_on_their_side(dataset):
    mirror = [{"_target_": "mastiseg.training.transforms.patches.RandMirrord"}]
    sides = set()
    for patch in patches(dataset, 24, **{"train#augment": mirror, "patch_size": [64, 64, 64]}):
        hu, label = torch.as_tensor(patch["image"]) * 550 + 50, patch["label"]
        assert 30 < hu[label > 0].median() < 90
        for masseter, pterygoid, outwards in ((1, 7, 1), (2, 8, -1)):
            outer, inner = ((label[0] == value).nonzero()[:, 0].float() for value in (masseter, pterygoid))
            if min(len(outer), len(inner)) > 1500:
                assert (outer.mean() - inner.mean()) * outwards > 0
                sides.add(masseter)
    assert sides == {1, 2}


def test_the_reference_recipe_is_the_papers(dataset, tmp_path):
    overrides = {"dataset_dir": str(dataset), "output_dir": str(tmp_path)}
    parser = parse_config(["train.json", "train_reference.json"], overrides)
    optimizer, scheduler = (parser.get_parsed_content(name) for name in ("optimizer", "lr_scheduler"))
    assert (type(optimizer), parser["batch_size"], parser.get_parsed_content("steps")) == (torch.optim.SGD, 2, 20_000)
    rates = [0.001 * scheduler.lr_lambda(step) for step in (0, 150, 300, 10_150, 20_000)]
    assert rates == pytest.approx([0, 0.0005, 0.001, 0.0005, 0], abs=1e-9)
    steps = parser.get_parsed_content("train#preprocessing").transforms
    assert [type(step).__name__ for step in steps] == [
        *("StartPatchd", "RandRotated", "RandZoomd", "RandSpatialCropd", "ReadPatchd", "ScaleIntensityRanged")
    ]
    assert (steps[-1].scaler.a_min, steps[-1].scaler.a_max) == (-325, 400)


def test_deep_loss_brings_the_label_down_to_each_scale():
    label = torch.zeros(1, 1, 4, 4, 4, dtype=torch.uint8)
    label[..., 2:] = 1
    loss = DeepLoss(torch.nn.L1Loss(), weights=[3, 1])
    assert loss([label.float(), torch.tensor([0.0, 1]).expand(1, 1, 2, 2, 2)], label) == 0
    assert loss([label.float(), torch.tensor([1.0, 0]).expand(1, 1, 2, 2, 2)], label) == 0.25


@pytest.mark.parametrize("architecture", ["rsu", "unet_pair"])
def test_every_corner_is_scored_as_in_the_whole_output_and_against_its_own_label(architecture):
    torch.manual_seed(0)
    network, image = MuscleModel(architecture=architecture).eval(), torch.rand(1, 1, 8, 10, 12)
    batch, corners = {"image": image, "label": network(image)}, set()
    for _ in range(40):
        inputs, expected, arguments, _ = OneVoxelPerBlock()(batch)
        torch.testing.assert_close(network(inputs, *arguments), expected)
        corners.add(expected.storage_offset())
    assert len(corners) == 8


def test_muon_steps_along_the_orthogonal_factor():
    torch.manual_seed(0)
    kernel = torch.randn(8, 4, 3, 3, 3) * torch.linspace(0.2, 3, 8).view(-1, 1, 1, 1, 1)
    left, _, right = torch.linalg.svd(kernel.flatten(1), full_matrices=False)
    weights = torch.zeros_like(kernel, memory_format=torch.channels_last_3d)
    weights.grad = kernel
    Muon([weights], lr=1).step()
    assert torch.cosine_similarity(-weights.flatten(), (left @ right).flatten(), dim=0) > 0.97


@pytest.mark.parametrize("smallest", [1, 1e-2, 1e-6, 0])
def test_whitening_is_newton_schulz_on_the_singular_values(smallest):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(32, 400), full_matrices=False)
    values = torch.linspace(1, 0, 32) ** 4 + smallest
    matrix = 1e-5 * left * values @ right
    values /= values.norm()
    for _ in range(5):
        values = 3.4445 * values - 4.7750 * values**3 + 2.0315 * values**5
    found = whitening((matrix @ matrix.T)[None])[0] @ matrix
    torch.testing.assert_close(found, left * values @ right, atol=3e-3, rtol=0)


def test_muon_is_adam_for_what_is_not_a_kernel():
    ours, theirs = torch.ones(2, 5)
    optimizers = Muon([ours], lr=0.1), torch.optim.Adam([theirs], lr=0.1, betas=(0.9, 0.99))
    for gradient in torch.randn(4, 5):
        ours.grad = theirs.grad = gradient
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(ours, theirs)


def test_a_killed_run_resumes_to_the_same_weights(dataset, tmp_path, monkeypatch, capsys):
    words = ("train", dataset, "--epochs", 3, *TINY, "--output")
    assert cli(*words, tmp_path / "whole") == 0
    save = RunFolder._save

    def dying(self, engine):
        if engine.state.epoch == 2:
            raise KeyboardInterrupt
        save(self, engine)

    with monkeypatch.context() as patch:
        patch.setattr(RunFolder, "_save", dying)
        assert cli(*words, tmp_path / "killed") == 130
    assert cli(*words, tmp_path / "killed") == 0
    assert "Resuming after epoch 1 of 3" in capsys.readouterr().err
    torch.testing.assert_close(*(load_model(tmp_path / name).state_dict() for name in ("whole", "killed")))
    assert cli(*words, tmp_path / "killed", "--learning-rate", 0.01) == 1
    assert "another learning_rate" in capsys.readouterr().err


def test_fine_tuning_on_masseters_keeps_the_other_six(dataset, tmp_path, head, result):
    masseters = spoiled(dataset, tmp_path / "data", lambda labels: labels * (labels < 3))
    before = sha256(ROOT / "models/model.pt")
    words = ("--finetune", "--hold-out", "p3", "--epochs", 1, "--epoch-length", 30)
    assert cli("train", masseters, "--output", tmp_path / "run", *words) == 0
    assert mean_dice(Segmenter(weights=tmp_path / "run")(head[0]).mask, result.mask, range(3, 9)) > 0.92
    assert sha256(ROOT / "models/model.pt") == before
    events = EventAccumulator(str(tmp_path / "run/tensorboard")).Reload()
    assert events.Scalars("val_mean_dice")[0].value > 0.85
    assert events.Scalars("mean_loss")[0].value < 1


def test_fine_tuning_to_the_masseter_head(dataset, tmp_path, head):
    assert cli("train", dataset, "--output", tmp_path, "--finetune", "--muscles", "masseter", "--epochs", 1, *TINY) == 0
    mask = Segmenter(weights=tmp_path).outline(head[0]).mask
    assert mask.max() == 2
    assert dice(mask == 1, head[1].values == 1) > 0.85


def test_the_clip_range_from_the_foreground_holds_fat_and_bone(dataset, tmp_path):
    assert cli("train", dataset, "--output", tmp_path, "--clip-hu", "auto", "--epochs", 1, *TINY) == 0
    low, high = load_model(tmp_path).clip_hu.tolist()
    assert -500 < low < -40
    assert high > 400
    assert (low, high) != (-500, 600)


@pytest.mark.parametrize("recipe", ["reference", "unet_pair", "finder"])
def test_other_recipes_change_only_their_own_network(dataset, tmp_path, recipe):
    assert cli("train", dataset, "--output", tmp_path, "--recipe", recipe, "--epochs", 1, *TINY) == 0
    trained, shipped = load_model(tmp_path), load_model()
    same = [
        torch.equal(getattr(trained, p).state_dict().get("head.bias", torch.ones(1)), getattr(shipped, p).head.bias)
        for p in ("finder", "outliner")
    ]
    assert same == [recipe != "finder", recipe == "finder"]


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
    assert not (tmp_path / "run").exists()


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
    mapped, plain = (
        parse_config(["train.json"], {"dataset_dir": str(source), "simulations": 0}).get_parsed_content("train#dataset")
        for source in (tmp_path / "list.json", dataset)
    )
    assert torch.equal(mapped.data[0].volume.label, plain.data[0].volume.label)


def test_a_patients_scans_stay_on_one_side_of_a_split():
    records = [{"image": f"{n}_{kind}.nii", "patient": n} for n in range(10) for kind in ("ct", "cbct")]
    for hold_out in (0.3, ["4_ct", "5_cbct", "6_ct"]):
        parts = {name: {r["patient"] for r in part} for name, part in split_cases(records, hold_out).items()}
        assert (len(parts["validation"]), len(parts["training"])) == (3, 7)


@pytest.mark.parametrize(
    "words",
    [
        "--epochs ten",
        "--epochs 0",
        "--batch-size 1.5",
        "--simulations -1",
        "--learning-rate 0,01",
        "--patch-size 64",
        "--patch-size 48,63,64",
    ],
)
def test_an_unusable_setting_is_named_before_any_work(dataset, tmp_path, capsys, words):
    assert cli("train", dataset, "--output", tmp_path / "run", *words.split()) == 2
    assert f"{words.split()[0][2:].replace('-', '_')} must be" in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_a_dataset_after_finetune_is_not_taken_for_weights(dataset, capsys):
    assert cli("train", "--finetune", dataset) == 2
    assert "put the dataset first" in capsys.readouterr().err


def test_an_image_without_a_label_is_named(dataset, tmp_path):
    shutil.copytree(dataset, tmp_path / "data", ignore=shutil.ignore_patterns("p3.nii"))
    with pytest.raises(InputError, match=r"no label.*p3_0000"):
        find_cases(tmp_path / "data")


def test_it_never_writes_over_the_shipped_weights(dataset, capsys):
    assert cli("train", dataset, "--output", ROOT / "models") == 1
    assert "choose another output_dir" in capsys.readouterr().err


def test_the_bundle_trains_without_a_dataset_and_says_so(tmp_path):
    words = ("--config_file", "configs/train.json", "--output_dir", tmp_path, "--epoch_length", 2)
    assert "deformed copies of the average head" in python("-m", "monai.bundle", "run", "training", *words).stderr
    assert load_model(tmp_path).classes == 9


def test_two_processes_end_with_the_same_weights_and_one_writes(dataset, tmp_path):
    (tmp_path / "train.py").write_text(
        "import os, sys, torch\n"
        "from mastiseg.interfaces.bundle.workflow import parse_config\n"
        "rank = os.environ['RANK']\n"
        "settings = dict(dataset_dir=sys.argv[1], output_dir=f'run{rank}', epochs=1, epoch_length=3, simulations=0)\n"
        "parser = parse_config(['train.json', 'multi_gpu_train.json'], settings | dict(patch_size=[32] * 3))\n"
        "parser.get_parsed_content('run')\n"
        "seen = parser.get_parsed_content('train#trainer').state.batch['image']\n"
        "torch.save((dict(parser.get_parsed_content('network').named_parameters()), seen), f'{rank}.pt')\n"
    )
    torchrun("train.py", dataset, cwd=tmp_path)
    (first, first_batch), (second, second_batch) = (torch.load(tmp_path / f"{rank}.pt") for rank in (0, 1))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    assert not torch.equal(first_batch, second_batch)
    assert [(tmp_path / f"run{rank}").exists() for rank in (0, 1)] == [True, False]
