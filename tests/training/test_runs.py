import json
import shutil

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from helpers import ROOT, TINY, cli, dice, mean_dice, python, rows_of, spoiled, torchrun
from mastiseg import Segmenter
from mastiseg.core.files import sha256
from mastiseg.interfaces.bundle.workflow import parse_config
from mastiseg.networks.checkpoint import load_model
from mastiseg.training.engine.run_folder import RunFolder

pytestmark = pytest.mark.slow


def test_the_reference_recipe_is_the_papers(dataset, tmp_path):
    overrides = {"dataset_dir": str(dataset), "output_dir": str(tmp_path)}
    parser = parse_config(["train.json", "train_reference.json"], overrides)
    optimizer, scheduler = (parser.get_parsed_content(name) for name in ("optimizer", "lr_scheduler"))
    assert (type(optimizer), parser["batch_size"], parser.get_parsed_content("steps")) == (torch.optim.SGD, 2, 20_000)
    rates = [0.001 * scheduler.lr_lambda(step) for step in (0, 150, 300, 10_150, 20_000)]
    assert rates == pytest.approx([0, 0.0005, 0.001, 0.0005, 0], abs=1e-9)
    steps = parser.get_parsed_content("train#preprocessing").transforms
    assert [type(step).__name__ for step in steps] == [
        *(
            "LoadPreparedd",
            "RandPatchd",
            "RandRotated",
            "RandZoomd",
            "RandSpatialCropd",
            "ResamplePatchd",
            "ScaleIntensityRanged",
        )
    ]
    assert (steps[-1].scaler.a_min, steps[-1].scaler.a_max) == (-325, 400)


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


@pytest.fixture(scope="module")
def finished(dataset, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    assert cli("train", dataset, "--epochs", 1, *TINY, "--output", folder) == 0
    return folder


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (("--learning-rate", 0.01), "learning_rate"),
        (("--loss", '{"_target_": "DiceFocalLoss", "to_onehot_y": true, "softmax": true}'), "loss#_target_"),
        (("--optimizer", '{"_target_": "torch.optim.Adam", "params": "$@trained.parameters()"}'), "optimizer#_target_"),
        (("--train#augment#0#prob", 0.1), "train#augment#0#prob"),
        (("--hold-out", "p3"), "dataset"),
    ],
)
def test_resuming_refuses_any_changed_setting(dataset, finished, capsys, words, named):
    before = [sha256(finished / name) for name in ("model.pt", "config.json")]
    assert cli("train", dataset, "--epochs", 1, *TINY, "--output", finished, *words) == 1
    assert f"holds a run with another {named}" in capsys.readouterr().err
    assert [sha256(finished / name) for name in ("model.pt", "config.json")] == before


def test_a_run_that_was_moved_resumes(dataset, finished, tmp_path, capsys):
    for source in (dataset, finished):
        shutil.copytree(source, tmp_path / source.name)
    assert cli("train", tmp_path / dataset.name, "--epochs", 1, *TINY, "--output", tmp_path / finished.name) == 0
    assert "Resuming after epoch 1 of 1" in capsys.readouterr().err


def test_training_learns(dataset, tmp_path, head):
    """A small network, from nothing, finds the masseters of a head that it has not seen."""
    small = ("--network_def#widths", "[16,16,32]", "--network_def#inner_widths", "[8,16,16]", "--train#augment", "[]")
    steps = ("--epochs", 1, "--epoch-length", 250, "--batch-size", 2, "--patch-size", "[48,40,40]", "--spacing-mm", 3)
    assert (
        cli("train", dataset, "--output", tmp_path, "--muscles", "masseter", "--learning-rate", 0.02, *small, *steps)
        == 0
    )
    mask = Segmenter(weights=tmp_path, augment="none").outline(head[0]).mask
    # So short a run has ended at 0.44 and at over 0.75, by the order of its sums. Fresh weights are under 0.05.
    assert mean_dice(mask, head[1].values, (1, 2)) > 0.3


@pytest.mark.rare
def test_fine_tuning_on_masseters_keeps_the_other_six(dataset, tmp_path, head, result):
    masseters = spoiled(dataset, tmp_path / "data", lambda labels: labels * (labels < 3))
    before = sha256(ROOT / "models/model.pt")
    words = ("--finetune", "--hold-out", "p3", "--epochs", 1, "--epoch-length", 30)
    assert cli("train", masseters, "--output", tmp_path / "run", *words) == 0
    assert mean_dice(Segmenter(weights=tmp_path / "run")(head[0]).mask, result.mask, range(3, 9)) > 0.92
    assert sha256(ROOT / "models/model.pt") == before
    start, end = rows_of(tmp_path / "run/validation.csv")
    assert (start["epoch"], end["epoch"]) == ("0", "1")
    assert 0 < float(start["val_surface_distance_mm"]) < float(start["val_hd95_mm"]) < 5
    last_is_best = float(end["val_mean_dice"]) > float(start["val_mean_dice"])
    best, expected = (
        load_model(path).outliner.head.bias
        for path in (tmp_path / "run/model_best.pt", tmp_path / "run" if last_is_best else None)
    )
    assert torch.equal(best, expected)
    assert "Epoch 1 of 1: loss" in (tmp_path / "run/train.log").read_text()
    config = json.loads((tmp_path / "run/config.json").read_text())
    assert (config["learning_rate"], config["steps"], config["optimizer"]["_target_"][:8]) == (0.0004, 30, "scripts.")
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
    window = load_model(tmp_path).about.outliner.window
    low, high = window.a_min, window.a_max
    assert -500 < low < -40
    assert high > 400
    assert (low, high) != (-500, 600)


def changed_parts(one, other):
    return {
        p
        for p in ("outliner", "finder")
        if not torch.equal(*(next(m.get_submodule(p).parameters()) for m in (one, other)))
    }


@pytest.mark.parametrize(
    ("recipe", "part"), [("reference", "outliner"), ("unet_pair", "outliner"), ("finder", "finder")]
)
def test_other_recipes_change_only_their_own_network(dataset, tmp_path, recipe, part):
    assert cli("train", dataset, "--output", tmp_path, "--recipe", recipe, "--epochs", 1, *TINY) == 0
    assert changed_parts(load_model(tmp_path), load_model()) == {part}


def test_fine_tuning_a_runs_finder_keeps_its_outliner(dataset, finished, tmp_path):
    assert (
        cli("train", dataset, "--output", tmp_path, "--recipe", "finder", "--finetune", finished, "--epochs", 1, *TINY)
        == 0
    )
    assert changed_parts(load_model(tmp_path), load_model(finished)) == {"finder"}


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


def test_it_never_writes_over_the_shipped_weights(dataset, capsys):
    assert cli("train", dataset, "--output", ROOT / "models") == 1
    assert "choose another output_dir" in capsys.readouterr().err


def test_the_bundle_trains_without_a_dataset_and_says_so(tmp_path):
    words = ("--config_file", "configs/train.json", "--output_dir", tmp_path, "--epoch_length", 2)
    assert "deformed copies of the average head" in python("-m", "monai.bundle", "run", "training", *words).stderr
    assert len(load_model(tmp_path).about.structures) == 8


@pytest.mark.rare
def test_two_processes_end_with_the_same_weights_and_one_writes(dataset, tmp_path):
    (tmp_path / "train.py").write_text(
        "import os, sys, torch\n"
        "from mastiseg.interfaces.bundle.workflow import parse_config\n"
        "rank = os.environ['RANK']\n"
        "settings = dict(dataset_dir=sys.argv[1], output_dir=f'run{rank}', epochs=1, epoch_length=3, simulations=0)\n"
        "settings['cache_dir'] = 'cache'\n"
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
