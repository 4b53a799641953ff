"""Deformed copies of the average head: real anatomy that belongs to nobody."""

from pathlib import Path

import numpy as np
import torch
from scipy.ndimage import map_coordinates
from scipy.spatial.transform import Rotation

from ...core.files import AVERAGE_HEAD, AVERAGE_LABELS
from ...core.filters import spread
from ...core.geometry import Grid
from ...core.label_map import LabelMap
from ...core.landmarks import Points
from ...core.sample import Sampler
from ...core.scan import Scan
from ...io.read.datasets import AVERAGE_LANDMARKS
from ...io.read.labels import read_labels
from ...io.read.landmark_files import read_landmarks
from ...io.read.scans import read_scan
from ...io.write.to_markups import write_markups
from ...io.write.to_nifti import write_mask, write_scan
from ...pipeline.step1_locate.intensity import AIR_HU

_KNOTS = 7
_EXAMPLES = 3


def deformed_head(seed: int, *, warp_mm: float = 3.0, noise_hu: float = 8.0) -> tuple[Scan, LabelMap]:
    """The average head on its own grid, rotated, scaled and warped at random, with noise."""
    scan, labels = read_scan(AVERAGE_HEAD), read_labels(AVERAGE_LABELS)
    rng, grid = np.random.default_rng(seed), scan.grid
    sampler = Sampler(spread(grid.to_index(_knots_mm(grid, rng, warp_mm)), grid.shape), grid.shape)
    image = sampler.linear(torch.from_numpy(scan.intensities()), fill=AIR_HU).numpy()
    image += noise_hu * rng.standard_normal(grid.shape, np.float32)
    values = sampler.nearest(torch.from_numpy(labels.values)).numpy()
    return Scan(np.asfortranarray(image.round(), np.int16), grid), LabelMap(np.asfortranarray(values, np.uint8), grid)


def deformed_landmarks(seed: int, *, warp_mm: float = 3.0) -> Points:
    """Where the average head's landmarks lie in ``deformed_head``."""
    grid, points_mm = read_labels(AVERAGE_LABELS).grid, read_landmarks(AVERAGE_LANDMARKS)
    knots_mm = _knots_mm(grid, np.random.default_rng(seed), warp_mm)
    moved_mm = wanted_mm = np.array(list(points_mm.values()))
    for _ in range(20):  # The warp is small and smooth, so repeated corrections undo it.
        at = (grid.to_index(moved_mm) / (np.array(grid.shape) - 1) * (_KNOTS - 1)).T
        read_mm = [map_coordinates(knots_mm[..., axis], at, order=1, mode="nearest") for axis in range(3)]
        moved_mm = moved_mm + (wanted_mm - np.transpose(read_mm)) / 2
    return dict(zip(points_mm, moved_mm, strict=True))


def _knots_mm(grid: Grid, rng: np.random.Generator, warp_mm: float) -> np.ndarray:
    """The places in the average head that a coarse lattice over the copy is read from."""
    lattice = np.moveaxis(np.indices((_KNOTS,) * 3), 0, -1) / (_KNOTS - 1) * (np.array(grid.shape) - 1)
    rotation = Rotation.from_rotvec(rng.normal(0, 3, 3), degrees=True).as_matrix() * rng.uniform(0.97, 1.08, 3)
    return grid.to_patient(lattice) @ rotation.T + rng.normal(0, warp_mm, lattice.shape)


def write_example_dataset(folder: Path) -> Path:
    """A small Decathlon folder of deformed copies."""
    for seed in range(_EXAMPLES):
        scan, labels = deformed_head(seed)
        write_scan(folder / "imagesTr" / f"copy_{seed}.nii.gz", scan)
        write_mask(folder / "labelsTr" / f"copy_{seed}.nii.gz", labels.values, scan)
        write_markups(folder / "landmarks" / f"copy_{seed}.mrk.json", deformed_landmarks(seed))
    return folder
