import os
from pathlib import Path

import pytest

from helpers import save_nifti
from mastiseg import Segmenter
from mastiseg.training.simulate.copies import deformed_head

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    """The real scans, which are not part of the repository. CI must have them."""
    if not DATA.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs the real scans in ../shared/data")
    return DATA


@pytest.fixture(scope="session")
def segmenter():
    return Segmenter(device="cpu")


@pytest.fixture(scope="session")
def head():
    """A deformed copy of the average head, and its labels."""
    return deformed_head(seed=1)


@pytest.fixture(scope="session")
def result(segmenter, head):
    return segmenter(head[0])


@pytest.fixture(scope="session")
def head_file(tmp_path_factory, head):
    return save_nifti(tmp_path_factory.mktemp("head") / "head.nii", head[0].voxels, head[0].grid.affine)
