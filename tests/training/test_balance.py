import pytest
import torch

from mastiseg import Segmenter
from mastiseg.io.read.datasets import AVERAGE_CASE
from mastiseg.networks.checkpoint import load_model, save_model
from mastiseg.training.data.label_checks import CaseReader
from mastiseg.training.engine.balance import BalanceVolumes


def test_a_generous_network_is_brought_back_to_the_labels_volume(tmp_path):
    model, reader = load_model(), CaseReader()
    with torch.no_grad():
        model.outliner.head.bias.view(8, -1)[:, 0] -= 1.2
    BalanceVolumes(model=model, cases=[AVERAGE_CASE], reader=reader).balance()
    save_model(model, tmp_path / "model.pt")
    case = reader(AVERAGE_CASE)
    outlined = Segmenter(weights=tmp_path / "model.pt").outline(case.scan).labels
    assert sum(outlined.volumes_ml.values()) == pytest.approx(sum(case.labels.volumes_ml.values()), rel=0.01)
