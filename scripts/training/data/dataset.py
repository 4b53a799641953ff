"""The datasets of a training run. Making one reads and checks every case, so no step is taken on bad data."""

import hashlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from monai.data import Dataset
from tqdm import tqdm

from ...core.errors import InputError, SettingError, listing
from ...core.files import atomic
from ...core.geometry import Grid
from ...core.label_map import LabelMap
from ...core.resample import resample, resample_labels
from ...core.scan import Scan
from ...core.structures import Muscle
from ...io.read.datasets import Record
from ...networks.device import pick_device
from ...networks.model import MuscleNet, scale_intensity
from ...pipeline.segmenter import Segmenter, muscles_of
from ...pipeline.step1_locate.intensity import AIR_HU
from ..simulate.cbct import simulate_cbct
from .label_checks import read_case
from .prepare import PreparedCase, Volume, prepare_volume

_MARGIN_MM = 40.0
_VALIDATION_MARGIN_MM = 10.0


def read_cases(
    records: list[Record],
    muscles: tuple[Muscle, ...],
    prepare: Callable[[Scan, LabelMap], Any],
    *,
    teacher: str | None,
    job: str = "Preparing cases",
) -> list[Any]:
    """``prepare`` applied to every case; if any is bad, one error that lists them all.

    ``teacher`` is the weights being fine-tuned, whose outlines stand in for muscles that have none.
    """
    model = cache(lambda: Segmenter(weights=teacher))
    prepared: list[Any] = []
    faults: list[str] = []
    for record in tqdm(records, desc=job, unit="case", disable=None if records else True):
        try:
            case = read_case(record, muscles, teacher=lambda scan: model().outline(scan).labels, fill=bool(teacher))
            if not faults:
                prepared.append(prepare(*case))
        except InputError as error:
            faults.append(str(error))
    if faults:
        raise InputError(listing(faults, len(records), "cannot be used"))
    return prepared


class PatchDataset(Dataset):
    """Prepared cases, held on the training device; ``transform`` draws a patch from one.

    Args:
        simulations: how many simulated CBCTs to make of each case. They are kept in ``cache_dir``.
    """

    def __init__(
        self,
        data: list[Record],
        transform: Callable[..., Any],
        *,
        network: MuscleNet,
        device: str | torch.device = "cpu",
        teacher: str | None = None,
        simulations: int = 0,
        cache_dir: str = "",
    ) -> None:
        if not data:
            raise SettingError("there are no cases to train on")
        self.network, self.device = network, pick_device(device)
        cases = read_cases(data, muscles_of(network), self._on_device, teacher=teacher)
        copies: list[tuple[Volume, ...]] = [() for _ in cases]
        if simulations:  # In a second pass, so that a bad case is reported in seconds.
            simulate = partial(self._simulated, count=simulations, cache_dir=Path(cache_dir))
            copies = read_cases(data, muscles_of(network), simulate, teacher=teacher, job="Simulating CBCT")
        super().__init__(list(map(PreparedCase, cases, copies)), transform)

    def fingerprint(self) -> str:
        """Changes with any image or label, but not with where the files are kept."""
        return _digest(*(each.cpu().numpy() for case in self.data for each in (case.volume.image, case.volume.label)))

    def prepare(self, scan: Scan, labels: LabelMap) -> Volume:
        return _prepared_for(self.network, scan, labels, _MARGIN_MM)

    def _on_device(self, scan: Scan, labels: LabelMap) -> Volume:
        return self.prepare(scan, labels).to(self.device)

    def _simulated(self, scan: Scan, labels: LabelMap, *, count: int, cache_dir: Path) -> tuple[Volume, ...]:
        first_seed = int(_digest(scan.voxels, scan.grid.affine, labels.values)[:8], 16)
        pairs = (_cached_simulation(scan, labels, first_seed + number, cache_dir) for number in range(count))
        return tuple(self._on_device(cbct, seen) for cbct, seen in pairs if seen.boxes)


class BoxDataset(Dataset):
    """Validation cases: the whole box around the muscles, upright, as the network takes it."""

    def __init__(self, data: list[Record], *, network: MuscleNet, teacher: str | None = None) -> None:
        self.network = network
        super().__init__(read_cases(data, muscles_of(network), self._prepare, teacher=teacher))

    def _prepare(self, scan: Scan, labels: LabelMap) -> dict[str, torch.Tensor]:
        volume = _prepared_for(self.network, scan, labels, _VALIDATION_MARGIN_MM)
        grid = Grid.around(volume.grid.corners_mm(), np.diag([float(self.network.spacing_mm)] * 3 + [1]), multiple=8)
        image = torch.from_numpy(resample(volume.image.numpy(), volume.grid, grid, fill=AIR_HU))
        label = torch.from_numpy(resample_labels(volume.label.numpy(), volume.grid, grid))
        return {"image": scale_intensity(image, self.network.clip_hu.tolist())[None], "label": label[None]}


def _prepared_for(network: MuscleNet, scan: Scan, labels: LabelMap, margin_mm: float) -> Volume:
    spacing_mm, calibrate = float(network.spacing_mm), bool(network.calibrate)
    return prepare_volume(scan, labels, spacing_mm=spacing_mm, calibrate=calibrate, margin_mm=margin_mm)


def _cached_simulation(scan: Scan, labels: LabelMap, seed: int, folder: Path) -> tuple[Scan, LabelMap]:
    path = folder / f"{seed}.npz"
    if not path.exists():
        cbct = simulate_cbct(scan, labels, seed=seed)
        with atomic(path) as hidden, hidden.open("wb") as stream:
            np.savez(stream, voxels=cbct.scan.voxels, labels=cbct.labels.values, affine=cbct.scan.grid.affine)
    with np.load(path) as stored:
        voxels = stored["voxels"]
        grid = Grid(voxels.shape, stored["affine"])
        return Scan(voxels, grid), LabelMap(stored["labels"], grid)


def _digest(*arrays: np.ndarray) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
