"""PyTorch's ``meta`` device stands in for a GPU: it computes nothing, but refuses to mix with tensors on the CPU."""

import pytest
import torch

from mastiseg import MUSCLES
from mastiseg.core import distributed
from mastiseg.interfaces.bundle.workflow import parse_config
from mastiseg.networks.checkpoint import load_model
from mastiseg.networks.device import pick_device
from mastiseg.networks.inference import RunnableModel
from mastiseg.pipeline.step2_outline.predict import AUGMENTATIONS, predict
from mastiseg.training.data.dataset import PreparedCase
from mastiseg.training.data.prepare import Volume
from mastiseg.training.engine.batches import stack_patches

META = torch.device("meta")


@pytest.mark.parametrize("augment", AUGMENTATIONS)
def test_prediction_stays_on_the_networks_device(augment):
    logits = predict(torch.zeros(1, 1, 24, 16, 32), RunnableModel(load_model(), META).outliner, MUSCLES, augment)
    assert (logits.device, logits.shape) == (META, (1, 9, 24, 16, 32))


def test_a_training_step_stays_on_its_device(head):
    parser = parse_config(["train.json"], {"device": "meta", "patch_size": [16, 16, 16]})
    for step in parser["train#augment"]:
        step["prob"] = 1.0
    names = ("train#preprocessing", "train#prepare_batch", "supervised_loss", "trained")
    transforms, prepare, loss, network = map(parser.get_parsed_content, names)
    volume = Volume.of(head[0].intensities(), head[1].values, head[0].grid)
    batch = stack_patches([transforms.set_random_state(seed)(PreparedCase(lambda: volume)) for seed in range(6)])
    image, label, arguments, _ = prepare(batch)
    loss(network.train()(image, *arguments), label).backward()
    assert {network.head.weight.grad.device, image.device, label.device} == {META}


@pytest.fixture
def second_of_two_gpus(monkeypatch):
    for name, value in {"RANK": "1", "LOCAL_RANK": "1", "WORLD_SIZE": "2"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", lambda index: None)
    monkeypatch.setattr(torch, "empty", lambda *sizes, device: None)


def test_a_bare_cuda_is_the_processs_own_gpu(second_of_two_gpus):
    assert [pick_device(name).index for name in ("auto", "cuda", torch.device("cuda"), "cuda:0")] == [1, 1, 1, 0]


@pytest.mark.parametrize(("has_nccl", "backend"), [(True, "cpu:gloo,cuda:nccl"), (False, "gloo")])
def test_nccl_is_used_only_where_it_exists(second_of_two_gpus, monkeypatch, has_nccl, backend):
    asked = []
    monkeypatch.setattr(torch.distributed, "is_nccl_available", lambda: has_nccl)
    monkeypatch.setattr(torch.distributed, "init_process_group", lambda name, timeout: asked.append(name))
    monkeypatch.setattr("atexit.register", lambda function: None)
    distributed.join()
    assert asked == [backend]
