import io
import os
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest

from cohorts import Clinic
from helpers import ROOT, save_nifti
from mastiseg import Segmenter, __version__
from mastiseg.interfaces.bundle.export import write_zoo_zip
from mastiseg.training.simulate.copies import deformed_head

NAME = "masticatory_muscle_segmentation"
DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    """The real scans, which are not part of the repository. CI must have them."""
    if not DATA.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs the real scans in ../shared/data")
    return DATA


@pytest.fixture(scope="session")
def segmenter():
    """One pass, which halves the time of the many tests that are not about accuracy."""
    return Segmenter(device="cpu", augment="none")


@pytest.fixture(scope="session")
def default_segmenter():
    return Segmenter(device="cpu")


@pytest.fixture(scope="session")
def default_result(default_segmenter, head):
    return default_segmenter(head[0])


@pytest.fixture(scope="session")
def head():
    """A deformed copy of the average head, and its labels."""
    return deformed_head(seed=1)


@pytest.fixture(scope="session")
def result(segmenter, head):
    return segmenter(head[0])


@pytest.fixture
def clinic(result):
    return Clinic(result)


@pytest.fixture(scope="session")
def head_file(tmp_path_factory, head):
    return save_nifti(tmp_path_factory.mktemp("head") / "head.nii", head[0].voxels, head[0].grid.affine)


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    """Two heads in nnU-Net's layout."""
    folder = tmp_path_factory.mktemp("Dataset001")
    for seed in (2, 3):
        scan, labels = deformed_head(seed)
        save_nifti(folder / f"imagesTr/p{seed}_0000.nii", scan.voxels, scan.grid.affine)
        save_nifti(folder / f"labelsTr/p{seed}.nii", labels.values, scan.grid.affine)
    return folder


@pytest.fixture(scope="session")
def bundle(tmp_path_factory):
    """The zoo's zip, unpacked somewhere else."""
    folder = tmp_path_factory.mktemp("zoo")
    path = write_zoo_zip(folder)
    assert path.name == f"{NAME}_v{__version__}.zip"
    zipfile.ZipFile(path).extractall(folder)
    return folder / NAME


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """The code and weights of 0.2.0, from the repository's history."""
    archive = subprocess.run(["git", "archive", "9ea1214", "scripts", "models"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs the repository's history")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder
