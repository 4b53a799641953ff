import pytest
import torch

from mastiseg.networks.checkpoint import load_model
from mastiseg.pipeline.step2_outline.apple_gpu import answers_as_the_cpu, segmenting_device


def test_a_device_that_works_passes_the_trial():
    assert answers_as_the_cpu(load_model(), torch.device("cpu"))


@pytest.mark.skipif(torch.backends.mps.is_available(), reason="needs a machine without an Apple GPU")
def test_an_apple_gpu_that_fails_the_trial_is_not_used(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert segmenting_device("auto", load_model()).type != "mps"
