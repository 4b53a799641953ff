"""MONAI Deploy's bundle operator, with the zoo's zip. ``make test-label`` installs it, without Holoscan."""

import sys
from pathlib import Path

import numpy as np
import pytest

from helpers import mean_dice, python

SDK = Path(sys.prefix, "deploy", "monai")

# Holoscan, which needs CUDA, only carries data from one operator to the next; here the test does that.
SESSION = """
import sys, types
from pathlib import Path
from unittest.mock import MagicMock
import monai, numpy as np

sdk, bundle = sys.argv[1:]
monai.__path__.append(sdk)
for name in ("", ".core", ".conditions", ".executors", ".graphs", ".flow_graphs", ".logger", ".resources"):
    sys.modules["holoscan" + name] = MagicMock(__all__=[])
for name in "colorama typeguard google.protobuf tritonclient.http tritonclient.grpc.model_config_pb2".split():
    sys.modules[name] = sys.modules["tritonclient"] = MagicMock()
sys.modules["holoscan.core"].Operator = type("Operator", (), {"__init__": lambda self, *args, **kwargs: None})
sys.modules["monai.deploy.operators"] = types.ModuleType("operators")
sys.modules["monai.deploy.operators"].__path__ = [sdk + "/deploy/operators"]
from monai.deploy.core import Image, IOType
from monai.deploy.operators.monai_bundle_inference_operator import IOMapping, MonaiBundleInferenceOperator

operator = MonaiBundleInferenceOperator(
    None,
    app_context=types.SimpleNamespace(models=None),
    input_mapping=[IOMapping("image", Image, IOType.IN_MEMORY)],
    output_mapping=[IOMapping("pred", Image, IOType.IN_MEMORY)],
    bundle_path=Path(bundle),
)
scan = np.load("scan.npz")
facts = dict(row_pixel_spacing=1, col_pixel_spacing=1, depth_pixel_spacing=2, nifti_affine_transform=scan["affine"])
source = types.SimpleNamespace(receive=lambda name: Image(scan["slices"], facts))
sink = types.SimpleNamespace(get=lambda name: None, emit=lambda image, name: np.save(name, image.asnumpy()))
operator.compute(source, sink, None)
"""


@pytest.mark.skipif(not SDK.is_dir(), reason="needs the environment of make test-label")
def test_the_operator_gives_the_commands_mask(bundle, tmp_path, head, default_segmenter):
    scan = head[0].crop(np.s_[::-1, ::-1, ::2])
    np.savez(tmp_path / "scan.npz", slices=scan.voxels.T, affine=scan.grid.affine)
    python("-c", SESSION, SDK, bundle, cwd=tmp_path)
    assert mean_dice(np.load(tmp_path / "pred.npy").T, default_segmenter(scan).mask) >= 0.999
