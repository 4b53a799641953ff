"""The scans that are timed: a deformed copy of the average head on the grids that clinics use."""

import shutil
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from mastiseg.core.geometry import Grid, affine_from
from mastiseg.core.resample import resample
from mastiseg.core.scan import Scan
from mastiseg.io.read.scans import read_scan
from mastiseg.io.write.to_nifti import write_scan
from mastiseg.training.simulate.copies import deformed_head, write_example_dataset

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from helpers import ct_slices, save_series

# Shape, spacing, and the place in the head of the grid's centre.
GRIDS = {
    "small_ct": ((256, 256, 80), (1.0, 1.0, 3.0), (0, -12, 10)),
    "ct": ((512, 512, 236), (0.4, 0.4, 1.0), (0, -12, 10)),
    "cbct": ((533, 533, 433), (0.3, 0.3, 0.3), (0, 12, 0)),
    "cbct_turned": ((533, 533, 433), (0.3, 0.3, 0.3), (0, 12, 0)),
    "cbct_800": ((800, 800, 800), (0.2, 0.2, 0.2), (0, 12, 12)),
    "whole_body": ((512, 512, 2000), (0.98, 0.98, 0.9), (0, -12, -770)),
}
_TURN_DEGREES = 30
FORMS = (".nii", ".nii.gz", "dicom")


@dataclass(frozen=True)
class Bench:
    """What a run of the benchmarks works with. Inputs are made in ``folder`` on first use."""

    folder: Path
    names: list[str]
    forms: list[str]
    real_scans: list[Path]
    label_python: str
    nnunet_python: str

    def scan(self, name: str, form: str = ".nii") -> Path:
        path = self.folder / (f"{name}_dicom" if form == "dicom" else name + form)
        if path.exists():
            return path
        if form == ".zip":
            with zipfile.ZipFile(path, "w") as archive:
                for file in self.scan(name, "dicom").iterdir():
                    archive.write(file, file.name)
        elif form == "dicom":
            scan = read_scan(self.scan(name))
            save_series(path, ct_slices(scan.voxels, scan.grid.affine))
        else:
            write_scan(path, _make(name) if form == ".nii" else read_scan(self.scan(name)))
        return path

    def dataset(self) -> Path:
        path = self.folder / "dataset"
        return path if path.exists() else write_example_dataset(path)

    def empty(self, name: str) -> Path:
        shutil.rmtree(self.folder / name, ignore_errors=True)
        (self.folder / name).mkdir(parents=True)
        return self.folder / name


def _make(name: str) -> Scan:
    shape, spacing, centre = GRIDS[name]
    grid = Grid(shape, affine_from(np.diag(spacing), centre - np.multiply(shape, spacing) / 2))
    head, _ = deformed_head(seed=7)
    if name.endswith("_turned"):
        nod = Rotation.from_euler("x", _TURN_DEGREES, degrees=True).as_matrix()
        head = Scan(head.voxels, head.grid.moved(affine_from(nod, 0)))
    noise = np.random.default_rng(0).normal(0, 40 if "cbct" in name else 12, (*shape[:2], 64)).astype(np.int16)
    noise = np.asfortranarray(noise)
    voxels = np.empty(shape, np.int16, order="F")
    for start in range(0, shape[2], 64):
        box = np.s_[:, :, start : start + 64]
        slab = resample(head.voxels, head.grid, grid.crop(box), fill=-1000)
        if name == "whole_body":
            heights_mm = grid.crop(box).to_patient([[0, 0, z] for z in range(slab.shape[2])])[:, 2]
            slab[85:425, 140:370, heights_mm < -100] = 30
        voxels[box] = slab.astype(np.int16) + noise[:, :, : slab.shape[2]]
    return Scan(voxels, grid)
