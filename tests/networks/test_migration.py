"""Weights of format 1, against the release that wrote them."""

import numpy as np
import pytest
import torch

from helpers import mean_dice, python
from mastiseg import Segmenter, SettingError
from mastiseg.networks.checkpoint import load_model, save_model
from mastiseg.networks.description import Window

IN_THE_RELEASE = """
import sys, numpy, torch, scripts
from pathlib import Path
from scripts.network.checkpoint import load_network, save_network
from scripts.network.model import MuscleNet
numpy.save("mask.npy", scripts.Segmenter()(sys.argv[1]).mask)
shape = dict(muscles="masseter", architecture="unet_pair", widths=(4, 8))
pair = MuscleNet(**shape, spacing_mm=1.5, clip_hu=(-99, 300), calibrate=False)
save_network(pair, Path("pair.pt"))
image = torch.rand(1, 1, 32, 32, 32)
with torch.no_grad():
    shipped = load_network()
    torch.save((image, shipped(image), shipped.finder(image)[0], load_network("pair.pt")(image)), "seen.pt")
"""


@pytest.fixture(scope="module", autouse=True)
def outputs_of_the_release(release, head_file):
    python("-c", IN_THE_RELEASE, head_file, cwd=release)


def test_the_networks_give_what_they_gave_also_once_saved_again(release, tmp_path):
    image, *expected = torch.load(release / "seen.pt")
    for name in ("models/model.pt", "pair.pt"):
        save_model(load_model(release / name), tmp_path / name)
    for folder in (release, tmp_path):
        shipped, pair = load_model(folder / "models/model.pt"), load_model(folder / "pair.pt")
        torch.testing.assert_close([shipped(image), shipped.finder(image), pair(image)], expected)


def test_the_released_weights_give_their_old_mask(release, head_file):
    mask = Segmenter(weights=release / "models/model.pt")(head_file).mask
    assert mean_dice(mask, np.load(release / "mask.npy")) >= 0.97  # The box no longer starts where the release put it.


def test_the_description_is_carried_over(release):
    about = load_model(release / "pair.pt").about
    assert (about.structures, about.calibrate) == (["masseter_right", "masseter_left"], False)
    assert (about.outliner.spacing_mm, about.outliner.window) == (1.5, Window(-99, 300))
    with pytest.raises(SettingError, match="masseters only"):
        Segmenter(weights=release / "pair.pt", muscles="all")
