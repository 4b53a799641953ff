"""The outliner in integers, against itself in floats."""

import numpy as np
import pytest
import torch
from torch.nn.functional import max_pool3d

from helpers import mean_dice
from mastiseg.networks.checkpoint import load_model
from mastiseg.networks.inference import runnable_outliner
from mastiseg.networks.layers import halve
from mastiseg.networks.quantised import can_be_quantised
from mastiseg.networks.rsu import RSUNet

CPU = torch.device("cpu")


def test_integers_outline_what_floats_do(head):
    model = load_model()
    if not can_be_quantised(model.outliner, CPU):
        pytest.skip("needs an x86 CPU with oneDNN")
    image = model.about.outliner.window(torch.from_numpy(head[0].intensities()[96:186, 70:173, 40:171]))[None, None]
    with torch.inference_mode():
        ours = runnable_outliner(model, CPU)(image)[..., :102, :130]
        theirs = model(torch.nn.functional.pad(image, (0, 1, 0, 1, 0, 0), mode="replicate"))[..., :102, :130]
    masks = [logits[0].argmax(0).numpy() for logits in (ours, theirs)]
    assert not torch.equal(ours, theirs)
    assert mean_dice(*masks, (1, 3, 5, 7)) > 0.985
    assert np.count_nonzero(masks[0]) == pytest.approx(np.count_nonzero(masks[1]), rel=0.02)


def test_a_network_that_has_hardly_been_trained_stays_in_floats():
    assert not can_be_quantised(RSUNet(9, (8, 8), (8, 8)), CPU)


@pytest.mark.parametrize("shape", [(4, 6, 8), (5, 6, 7), (1, 3, 2)])
def test_bytes_are_pooled_as_floats_are(shape):
    values = torch.randint(256, (2, 3, *shape), generator=torch.Generator().manual_seed(0))
    assert torch.equal(halve(values.byte()).float(), max_pool3d(values.float(), 2, ceil_mode=True))
