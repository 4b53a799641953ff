"""MONAI Label's own bundle app, with the zoo's zip. It needs MONAI Label's environment: ``make test-label``."""

import json
import shutil
import sys

import numpy as np
import pytest

from helpers import array_of, mean_dice, python, save_nifti
from mastiseg.core.files import BUNDLE_NAME, sha256

pytest.importorskip("monailabel")

# The app imports torchvision for pictures that it never draws here.
SESSION = f"""
import shutil, sys
from unittest.mock import MagicMock
import monai
sys.modules["torchvision"] = sys.modules["torchvision.utils"] = MagicMock()
sys.path.insert(0, {sys.prefix!r} + "/monailabel/sample-apps/monaibundle")
from main import MyApp

app = MyApp("app", "studies", dict(models={BUNDLE_NAME!r}, zoo_source="ngc", sam2="false"))

def infer(name, **request):
    shutil.move(app.infer(dict(model={BUNDLE_NAME!r}, image="head", save_label=False, **request))["file"], name)

infer("before.nii.gz")
app.datastore().save_label("head", "label.nii.gz", "final", dict())
app.train(dict(model={BUNDLE_NAME!r}, max_epochs=1, val_split=0.0, device="cpu", tracking="None"))
infer("after.nii.gz")
infer("shipped.nii.gz", model_filename="model.pt")
"""


def test_it_infers_fine_tunes_and_serves_the_result(bundle, tmp_path, head, default_result):
    root = shutil.copytree(bundle, tmp_path / "app/model" / BUNDLE_NAME)
    flipped = head[0].crop(np.s_[::-1, ::-1, :])
    save_nifti(tmp_path / "studies/head.nii.gz", flipped.voxels, flipped.grid.affine)
    expected = default_result.mask[::-1, ::-1]
    corrected = expected.copy()
    corrected[:, :, :72] *= corrected[:, :, :72] > 2  # The user has trimmed the masseters' lower ends.
    save_nifti(tmp_path / "label.nii.gz", corrected, flipped.grid.affine)
    shipped = sha256(root / "models/model.pt")
    python("-c", SESSION, cwd=tmp_path, timeout=900)

    before, after, again = (array_of(tmp_path / f"{name}.nii.gz") for name in ("before", "after", "shipped"))
    assert mean_dice(before, expected) >= 0.999
    assert (again == before).all()
    assert np.isin(after[:, :, :70], (1, 2)).sum() < 0.95 * np.isin(before[:, :, :70], (1, 2)).sum()
    assert mean_dice(after, expected, range(3, 9)) > 0.9
    config = json.loads((root / "runs/run_0001/config.json").read_text())
    assert (config["learning_rate"], config["steps"]) == (0.0004, 50)
    assert sha256(root / "models/model.pt") == shipped
