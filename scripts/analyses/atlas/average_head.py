"""Making the average head: labelled heads and their mirror images, deformably registered and averaged."""

import gzip
from pathlib import Path

import cc3d
import numpy as np
import torch
from scipy.ndimage import binary_dilation
from tqdm import tqdm

from ...core.errors import OutputError
from ...core.files import AVERAGE_HEAD, AVERAGE_LABELS, atomic
from ...core.filters import blur
from ...core.geometry import Grid, affine_from
from ...core.scan import Scan
from ...core.structures import MUSCLES
from ...io.read.datasets import AVERAGE_LANDMARKS, find_cases
from ...io.write.to_markups import write_markups
from ...io.write.to_nifti import write_mask, write_scan
from ...pipeline.segmenter import Segmenter
from ...pipeline.step1_locate.crop import crop_to_jaws
from ...pipeline.step1_locate.intensity import AIR_HU
from ..registration.deformable import elastix, register, warp, warped
from .heads import Head, read_head

_CORNER_MM = (-96, -124, -100)
_FINE = Grid((193, 225, 225), affine_from(np.eye(3), _CORNER_MM))
_COARSE = _FINE.crop((slice(None, None, 2),) * 3)
_KNOTS_MM = (24.0, 14.0, 10.0)
_PAINT_HU = {"masseter": 350, "temporalis": 200, "lateral_pterygoid": 450, "medial_pterygoid": 300}
"""Brightens each muscle while registering, so that their outlines meet as well as the bones do."""
_ROUNDING_HU = 8


def make_average_head(dataset: Path, output: Path) -> None:
    """Write the average of a dataset's training heads, its labels, and the landmarks that the model finds on it."""
    paths = [output / AVERAGE_HEAD.name, output / AVERAGE_LABELS.name, output / AVERAGE_LANDMARKS.name]
    if any(path.exists() for path in paths):
        raise OutputError(f"{output} holds an average head already; choose another folder")
    elastix()
    heads = [read_head(record, margin_mm=120) for record in find_cases(dataset)]
    guides = [_guide(head) for head in heads]
    steps = np.zeros((len(heads), *_COARSE.shape, 3), np.float32)
    with tqdm(total=len(heads) * len(_KNOTS_MM), desc="Registering", unit="head") as bar:
        for knot_mm in _KNOTS_MM:
            # The template is symmetric, so a head's mirror image registers to it as the mirror of the head.
            template = _symmetric_mean(heads, guides, steps, _COARSE)
            for index, head in enumerate(heads):
                sampler = warp(np.zeros(3), _COARSE, _COARSE.shape, head.grid)
                seen = warped(np.ones(head.grid.shape), sampler) > 0
                mask = seen & binary_dilation(template > -300, iterations=4)
                moving = warped(guides[index], sampler, fill=-400)
                steps[index] = register(template, moving, _COARSE, mask, knot_mm=knot_mm)
                bar.update()
            drift = steps.mean(axis=0)
            steps -= (drift + drift[::-1] * np.array([-1, 1, 1], np.float32)) / 2

    image = _symmetric_mean(heads, [head.image_hu for head in heads], steps, _FINE)
    body = cc3d.largest_k(np.ascontiguousarray(image > -500), k=1, connectivity=6) > 0
    image[~binary_dilation(body, iterations=3)] = AIR_HU
    votes = [_mean(heads, [head.labels == m.value for head in heads], steps, _FINE) for m in MUSCLES]
    votes = [(votes[m.value - 1] + votes[m.twin.value - 1][::-1]) / 2 for m in MUSCLES]
    labels = np.where(np.sum(votes, axis=0) > 0.5, np.argmax(votes, axis=0) + 1, 0).astype(np.uint8)
    scan = Scan(((image / _ROUNDING_HU).round() * _ROUNDING_HU).astype(np.int16), _FINE)
    write_scan(paths[0], scan)
    with atomic(paths[0]) as partial:  # It ships with the package, so size matters more than speed.
        partial.write_bytes(gzip.compress(gzip.decompress(paths[0].read_bytes()), mtime=0))
    write_mask(paths[1], labels, scan)
    write_markups(paths[2], crop_to_jaws(scan, Segmenter().model).landmarks.points_mm)


def _guide(head: Head) -> np.ndarray:
    paint_hu = np.array([0, *(_PAINT_HU[muscle.kind] for muscle in MUSCLES)], np.float32)
    painted = head.image_hu.clip(-400, 800) + paint_hu[head.labels]
    return blur(torch.from_numpy(painted), 0.8).numpy()


def _mean(heads: list[Head], volumes: list[np.ndarray], steps: np.ndarray, grid: Grid) -> np.ndarray:
    """At each voxel, the mean over the heads whose scans cover it."""
    total, count = np.zeros((2, *grid.shape), np.float32)
    for head, volume, step in zip(heads, volumes, steps, strict=True):
        sampler = warp(step, _COARSE, grid.shape, head.grid)
        # Fading towards a scan's edge leaves no seam there.
        offsets = [(2 * line + 1) / size - 1 for line, size in zip(sampler.indices, head.grid.shape, strict=True)]
        fading = ((1 - torch.stack(offsets).abs().amax(0)) * 15).clamp(0, 1).view(grid.shape).numpy()
        weight = fading * warped(np.ones(head.grid.shape, np.float32), sampler)
        total += weight * warped(volume, sampler)
        count += weight
    return total / np.maximum(count, 1e-6)


def _symmetric_mean(heads: list[Head], volumes: list[np.ndarray], steps: np.ndarray, grid: Grid) -> np.ndarray:
    mean = _mean(heads, volumes, steps, grid)
    return (mean + mean[::-1]) / 2
