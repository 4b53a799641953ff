"""Deformed copies of the average head: real anatomy that belongs to nobody."""

from pathlib import Path

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from ...core.files import AVERAGE_HEAD, AVERAGE_LABELS
from ...core.filters import spread
from ...core.label_map import LabelMap
from ...core.sample import Sampler
from ...core.scan import Scan
from ...io.read.labels import read_labels
from ...io.read.scans import read_scan
from ...io.write.to_nifti import write_mask, write_scan
from ...pipeline.step1_locate.intensity import AIR_HU

_KNOTS = 7
_EXAMPLES = 3


def deformed_head(seed: int, *, warp_mm: float = 3.0, noise_hu: float = 8.0) -> tuple[Scan, LabelMap]:
    """The average head on its own grid, rotated, scaled and warped at random, with noise."""
    scan, labels = read_scan(AVERAGE_HEAD), read_labels(AVERAGE_LABELS)
    rng, grid = np.random.default_rng(seed), scan.grid
    lattice = np.moveaxis(np.indices((_KNOTS,) * 3), 0, -1) / (_KNOTS - 1) * (np.array(grid.shape) - 1)
    rotation = Rotation.from_rotvec(rng.normal(0, 3, 3), degrees=True).as_matrix() * rng.uniform(0.97, 1.08, 3)
    knots_mm = grid.to_patient(lattice) @ rotation.T + rng.normal(0, warp_mm, lattice.shape)
    sampler = Sampler(spread(grid.to_index(knots_mm), grid.shape), grid.shape)
    image = sampler.linear(torch.from_numpy(scan.intensities()), fill=AIR_HU).numpy()
    image += noise_hu * rng.standard_normal(grid.shape, np.float32)
    values = sampler.nearest(torch.from_numpy(labels.values)).numpy()
    return Scan(np.asfortranarray(image.round(), np.int16), grid), LabelMap(np.asfortranarray(values, np.uint8), grid)


def write_example_dataset(folder: Path) -> Path:
    """A small Decathlon folder of deformed copies."""
    for seed in range(_EXAMPLES):
        scan, labels = deformed_head(seed)
        write_scan(folder / "imagesTr" / f"copy_{seed}.nii.gz", scan)
        write_mask(folder / "labelsTr" / f"copy_{seed}.nii.gz", labels.values, scan)
    return folder
