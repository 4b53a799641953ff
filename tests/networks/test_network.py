import json

import pytest
import torch

from helpers import ROOT
from mastiseg import WeightsError
from mastiseg.networks.checkpoint import load_model
from mastiseg.networks.device import inference_dtype
from mastiseg.networks.inference import RunnableModel, runnable
from mastiseg.networks.rsu import RSU, RSUNet

CPU = torch.device("cpu")


@pytest.mark.parametrize("classes", [9, 3])
def test_four_stages_with_an_output_at_every_scale(classes):
    network = RSUNet(classes, (8, 8, 16, 16), (8, 8, 8, 8))
    assert [type(stage) for stage in network.encoders] == [RSU] * 4
    shapes = [tuple(output.shape[1:3]) for output in network.train()(torch.zeros(2, 1, 32, 32, 32))]
    assert shapes == [(classes, 32), (classes, 8), (classes, 4), (classes, 2)]


def test_torchscript_gives_one_equal_tensor():
    model, image = load_model(), torch.rand(1, 1, 24, 34, 40)
    torch.testing.assert_close(torch.jit.script(model)(image), model(image))


def test_without_onednn_the_answer_is_the_same(monkeypatch):
    model, image = load_model(), torch.rand(2, 1, 18, 44, 70)
    expected = model(image)
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    torch.testing.assert_close(RunnableModel(model, CPU).outliner(image), expected, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("private_operators", [True, False])
def test_folding_changes_nothing(monkeypatch, private_operators):
    monkeypatch.setattr("mastiseg.networks.inference.inference_dtype", lambda device: torch.float32)
    if not private_operators:
        monkeypatch.setattr(torch.ops, "mkldnn", object())
        monkeypatch.delattr(torch.cpu, "_is_avx512_bf16_supported")
        assert inference_dtype(CPU) == torch.float32
    model, image = load_model(), torch.rand(1, 1, 32, 32, 32)
    folded = runnable(model.outliner, model.about.outliner, CPU)
    torch.testing.assert_close(folded(image), model(image), atol=5e-3, rtol=1e-3)


def described(state, **changes):
    facts = json.loads(bytes(state["description"]))
    facts["structures"] = changes.pop("structures", facts["structures"])
    facts["outliner"] |= changes
    return state | {"description": torch.tensor(list(json.dumps(facts).encode()), dtype=torch.uint8)}


class Payload:
    def __reduce__(self):
        return (print, ("ran",))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: {"model": state}, "does not hold mastiseg weights"),
        (lambda state: {key: value for key, value in state.items() if "head" not in key}, "do not fit"),
        (
            lambda state: described(state, arguments={"out_channels": 9, "widths": [8] * 4, "inner_widths": [8] * 4}),
            "do not fit",
        ),
        (lambda state: state | {"format_version": torch.tensor(99)}, "newer mastiseg"),
        (lambda state: state | {"head.bias": state["head.bias"] * torch.nan}, "NaN"),
        (lambda state: described(state, structures=["tongue"]), "outlines 'tongue'"),
        (lambda state: described(state, network="builtins.print", arguments={"end": "ran"}), "neither mastiseg's nor"),
        (lambda state: described(state, network="Transchex", arguments={}), "can load other files"),
        (lambda state: state | {"extra": Payload()}, "damaged"),
    ],
)
def test_wrong_weights_are_an_error_and_run_nothing(tmp_path, capsys, change, message):
    torch.save(change(load_model().state_dict()), tmp_path / "bad.pt")
    with pytest.raises(WeightsError, match=f"bad.pt.*{message}"):
        load_model(tmp_path / "bad.pt")
    assert "ran" not in capsys.readouterr().out


def test_a_host_cannot_load_another_models_weights_in_part():
    model = load_model()
    with pytest.raises(WeightsError, match="another model"):
        model.load_state_dict(described(model.state_dict(), spacing_mm=2.0), strict=False)


def test_missing_and_damaged_weights_are_an_error(tmp_path):
    with pytest.raises(WeightsError, match="no such weights"):
        load_model(tmp_path)
    (tmp_path / "model.pt").write_bytes((ROOT / "models/model.pt").read_bytes()[:100_000])
    with pytest.raises(WeightsError, match="damaged"):
        load_model(tmp_path)


def test_shipped_files_are_small():
    assert (ROOT / "models/model.pt").stat().st_size < 15e6
    assert sum(path.stat().st_size for path in ROOT.glob("models/average_head*")) < 4e6
