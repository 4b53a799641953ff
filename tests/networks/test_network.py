import pytest
import torch

from helpers import ROOT
from mastiseg import Segmenter, SettingError, WeightsError
from mastiseg.networks.checkpoint import load_model, save_model
from mastiseg.networks.device import for_inference
from mastiseg.networks.model import MuscleModel
from mastiseg.networks.rsu import RSU


@pytest.mark.parametrize(("muscles", "classes"), [("all", 9), ("masseter", 3)])
def test_four_stages_with_an_output_at_every_scale(muscles, classes):
    network = MuscleModel(muscles=muscles)
    assert [type(stage) for stage in network.outliner.encoders] == [RSU] * 4
    shapes = [tuple(output.shape[1:3]) for output in network.train()(torch.zeros(2, 1, 32, 32, 32))]
    assert shapes == [(classes, 32), (classes, 8), (classes, 4), (classes, 2)]


def test_torchscript_gives_one_equal_tensor():
    network, image = load_model(), torch.rand(1, 1, 24, 34, 40)
    torch.testing.assert_close(torch.jit.script(network)(image), network(image))


def test_folding_changes_nothing(monkeypatch):
    monkeypatch.setattr("mastiseg.networks.device.fast_dtype", lambda device: torch.float32)
    network, image = load_model(), torch.rand(1, 1, 32, 32, 32)
    torch.testing.assert_close(for_inference(network, torch.device("cpu"))(image), network(image), atol=2e-3, rtol=1e-3)


def test_a_checkpoint_describes_its_own_network(tmp_path):
    shape = {"widths": (8, 8, 16, 16), "inner_widths": (8, 8, 8, 8)}
    save_model(MuscleModel(muscles="masseter", spacing_mm=1.5, clip_hu=(-100, 300), **shape), tmp_path / "model.pt")
    loaded = load_model(tmp_path)
    assert (loaded.spacing_mm, loaded.clip_hu.tolist(), loaded.classes) == (1.5, [-100, 300], 3)
    with pytest.raises(SettingError, match="masseters only"):
        Segmenter(weights=tmp_path, muscles="all")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: {"model": state}, "does not hold mastiseg weights"),
        (lambda state: {key: value for key, value in state.items() if "head" not in key}, "do not fit"),
        (lambda state: state | {"widths": torch.tensor([8, 8, 8, 8])}, "do not fit"),
        (lambda state: state | {"format_version": torch.tensor(99)}, "newer mastiseg"),
        (lambda state: state | {"outliner.head.bias": state["outliner.head.bias"] * torch.nan}, "NaN"),
    ],
)
def test_wrong_weights_are_an_error(tmp_path, change, message):
    torch.save(change(load_model().state_dict()), tmp_path / "bad.pt")
    with pytest.raises(WeightsError, match=f"bad.pt.*{message}"):
        load_model(tmp_path / "bad.pt")


def test_missing_and_damaged_weights_are_an_error(tmp_path):
    with pytest.raises(WeightsError, match="no such weights"):
        load_model(tmp_path)
    (tmp_path / "model.pt").write_bytes((ROOT / "models/model.pt").read_bytes()[:100_000])
    with pytest.raises(WeightsError, match="damaged"):
        load_model(tmp_path)


def test_shipped_files_are_small():
    assert (ROOT / "models/model.pt").stat().st_size < 10e6
    assert sum(path.stat().st_size for path in ROOT.glob("models/average_head*")) < 4e6
