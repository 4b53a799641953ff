"""PyTorch's ``meta`` device stands in for a GPU: it computes nothing, but refuses to mix with tensors on the CPU."""

import pytest
import torch

from mastiseg.interfaces.bundle.workflow import parse_config
from mastiseg.networks.checkpoint import load_model
from mastiseg.networks.device import for_inference
from mastiseg.pipeline.step2_outline.predict import AUGMENTATIONS, score
from mastiseg.training.data.prepare import PreparedCase, Volume
from mastiseg.training.engine.steps import stack_patches

META = torch.device("meta")


@pytest.mark.parametrize("augment", AUGMENTATIONS)
def test_scoring_stays_on_the_networks_device(augment):
    logits = score(torch.zeros(1, 1, 24, 16, 32), for_inference(load_model(), META), augment)
    assert (logits.device, logits.shape) == (META, (1, 9, 24, 16, 32))


def test_a_training_step_stays_on_the_cases_device(head):
    parser = parse_config(["train.json"], {"device": "cpu", "patch_size": [16, 16, 16]})
    for step in parser["train#augment"]:
        step["prob"] = 1.0
    transforms, prepare, loss = map(parser.get_parsed_content, ("train#preprocessing", "train#prepare_batch", "loss"))
    network = parser.get_parsed_content("network").to(META)
    optimizer = parser.get_parsed_content("optimizer")
    case = PreparedCase(Volume.of(head[0].intensities(), head[1].values, head[0].grid).to(META))
    batch = stack_patches([transforms.set_random_state(seed)(case) for seed in range(6)])
    image, label, arguments, _ = prepare(batch)
    loss(network(image, *arguments), label).backward()
    optimizer.step()
    assert {state["momentum"].device for state in optimizer.state.values()} == {image.device, label.device} == {META}
