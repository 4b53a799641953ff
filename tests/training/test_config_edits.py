"""Each edit of the training config takes effect, or is refused by name before any case is read."""

import json

import pytest
import torch

from helpers import TINY, cli
from mastiseg import Segmenter
from mastiseg.interfaces.bundle.workflow import parse_config
from mastiseg.networks.checkpoint import load_model
from mastiseg.networks.description import Window
from mastiseg.networks.inference import RunnableModel

SIZES = {"spatial_dims": 3, "in_channels": 1, "out_channels": 9}
UNET = {"_target_": "UNet", **SIZES, "channels": [4, 4, 8, 8, 8], "strides": [2, 2, 2, 2]}
SEGRESNET = {"_target_": "SegResNet", **SIZES, "init_filters": 8, "blocks_down": [1, 1], "blocks_up": [1]}
FIVE_STAGES = {"_target_": "scripts.networks.rsu.RSUNet", "out_channels": 9, "widths": [8] * 5, "inner_widths": [8] * 5}
ELASTIC = {"_target_": "Rand3DElasticd", "keys": ["image", "label"], "mode": ["bilinear", "nearest"], "prob": 1}
ELASTIC |= {"sigma_range": [4, 4], "magnitude_range": [300, 300]}


@pytest.fixture(scope="module")
def train(dataset, tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")

    def run(folder, settings):
        words = (word for key, value in settings.items() for word in (f"--{key}", json.dumps(value)))
        return cli("train", dataset, "--output", folder, "--cache-dir", cache, "--epochs", 1, *TINY, *words)

    return run


@pytest.mark.parametrize("network", [UNET, SEGRESNET, FIVE_STAGES])
def test_another_network_and_loss_go_straight_to_segmenting(train, tmp_path, head, network):
    loss = {"_target_": "DiceFocalLoss", "to_onehot_y": True, "softmax": True}
    assert train(tmp_path, {"network_def": network, "loss": loss, "spacing_mm": 4}) == 0
    model = load_model(tmp_path)
    assert type(model.outliner).__name__ == network["_target_"].rpartition(".")[2]
    state = torch.load(tmp_path / "training_state.pt")["network"]
    torch.testing.assert_close(model.state_dict(), state, atol=1e-3, rtol=1e-3)
    assert RunnableModel(model, torch.device("cpu")).outliner(torch.zeros(1, 1, 40, 24, 56)).shape == (1, 9, 40, 24, 56)
    assert Segmenter(weights=tmp_path).outline(head[0]).mask.shape == head[0].grid.shape


def test_the_weights_keep_the_window_that_they_were_trained_on(train, tmp_path):
    assert train(tmp_path, {"train#scale#a_min": -200, "train#scale#a_max": 300, "train#scale#b_min": 0}) == 0
    assert load_model(tmp_path).about.outliner.window == Window(-200, 300, 0, 1)


@pytest.mark.parametrize("position", [5, 6])
def test_an_elastic_transform_bends_the_real_patch(dataset, tmp_path, position):
    def patch(magnitude):
        parser = parse_config(
            ["train.json"], {"dataset_dir": str(dataset), "output_dir": str(tmp_path), "simulations": 0}
        )
        parser["train#place"].insert(position, ELASTIC | {"magnitude_range": [magnitude] * 2})
        parser["train#augment"] = []
        source = parser.get_parsed_content("train#dataset")
        source.transform.set_random_state(0)
        drawn = source[0]
        return torch.as_tensor(drawn["image"]) * 550 + 50, torch.as_tensor(drawn["label"])

    (_, straight), (hu, bent) = patch(0), patch(300)
    assert 0.005 < (straight != bent).float().mean() < 0.2
    assert ((hu[bent > 0] - 60).abs() < 100).float().mean() > 0.9


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"network_def": UNET | {"out_channels": 2}}, "network_def has 2 output channels"),
        ({"network_def": UNET, "patch_size": [20, 20, 20]}, "network_def, at this patch_size, failed"),
        ({"network_def": UNET, "finetune": True}, "network_def cannot be changed with finetune"),
        ({"network_def": {"_target_": "torch.nn.Identity"}}, "'Identity' is neither"),
        ({"network_def#architecture": "rsu"}, "architecture"),
        ({"loss": {"_target_": "DiceFocalLoss"}}, "loss failed"),
        ({"train#place#2#mode": "bilinear"}, "mode of label in train#place must be nearest"),
        ({"train#place#2#mode": [3, "nearest"]}, "mode of image in train#place"),
        ({"train#place#4#keys": "image"}, "needs the keys image and label"),
        ({"train#augment": [ELASTIC | {"mode": "bilinear"}]}, "blends the values of label"),
        ({"train#scale": {"_target_": "NormalizeIntensityd", "keys": "image"}}, "it has NormalizeIntensityd"),
        ({"train#transforms": []}, "no setting in train named 'transforms'"),
    ],
)
def test_an_edit_that_cannot_work_is_refused_by_name(train, tmp_path, capsys, settings, message):
    assert train(tmp_path / "run", settings) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()
