import shutil

import numpy as np
import pytest

from helpers import cli, ct_slices, motion, regrid, save_nifti, save_series

# Each grid's steps in millimetres, as columns, and how the patient lies in it.
_TILT = np.array([[-2, 0, 0], [0, -1.9, 0], [0, 0.6, 2]])
_GRIDS = {
    "plan": (np.diag([-2.0, -2, 2]), (0, 0, 0)),
    "tilted": (_TILT, (0, 0, 0)),
    "flipped": (np.array([[0, 0, -2.0], [2, 0, 0], [0, -2, 0]]), (0, 0, 0)),
    "oblique": (motion((8, -5, 12))[:3, :3] * 2, (12, 0, -25)),
}


@pytest.fixture(scope="session")
def segmented(tmp_path_factory, head):
    """A results folder of four small scans of one head: two DICOM series, then two NIfTI files."""
    folder, shape = tmp_path_factory.mktemp("review"), (96, 96, 96)
    for name, (steps, degrees) in _GRIDS.items():
        affine = motion(shift=(0, 0, 10) - steps @ shape / 2)
        affine[:3, :3] = steps
        lying = motion(degrees) @ head[0].grid.affine
        voxels = regrid(head[0].voxels, lying, shape, affine, fill=-1000).astype(np.int16)
        if name in ("plan", "tilted"):
            save_series(folder / name, ct_slices(voxels, affine))
        else:
            save_nifti(folder / f"{name}.nii", voxels, affine)
    common = ("--output", folder / "out", "--augment", "none")
    assert cli("segment", folder / "plan", "--formats", "nifti,rtstruct", *common) == 0
    assert (
        cli("segment", folder / "tilted", folder / "flipped.nii", folder / "oblique.nii", "--no-report", *common) == 0
    )
    return folder / "out"


@pytest.fixture
def out(segmented, tmp_path):
    """A copy to change."""
    return shutil.copytree(segmented, tmp_path / "out")
