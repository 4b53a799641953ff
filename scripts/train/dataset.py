"""The datasets of a training run. Making one reads and checks every case, so no step is taken on bad data."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from monai.data import Dataset
from tqdm import tqdm

from ..errors import InputError, SettingError
from ..files import atomic
from ..geometry import Grid
from ..muscles import MUSCLES, Muscle
from ..network.device import pick_device
from ..network.model import MuscleNet, scale_grey
from ..read.labels import LabelMap
from ..read.scan import Scan
from ..resample import resample, resample_labels
from ..segmenter import Segmenter
from ..simulate.cbct import simulate_cbct
from .cases import Record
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
) -> list[Any]:
    """``prepare`` applied to every case; if any is bad, one error that lists them all.

    ``teacher`` is the weights being fine-tuned, whose outlines stand in for muscles that have none.
    """
    model = cache(lambda: Segmenter(weights=teacher))
    prepared: list[Any] = []
    faults: list[str] = []
    for record in tqdm(records, desc="Preparing cases", unit="case", disable=None if records else True):
        try:
            case = read_case(record, muscles, teacher=lambda scan: model().outline(scan).labels, fill=bool(teacher))
            if not faults:
                prepared.append(prepare(*case))
        except InputError as error:
            faults.append(str(error))
    if faults:
        raise InputError(f"{len(faults)} of {len(records)} cases cannot be used:\n" + "\n".join(faults))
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
        self.network, self.cache_dir, self.device = network, Path(cache_dir), pick_device(device)
        self.simulations = 0
        muscles = MUSCLES[: int(network.classes) - 1]
        cases = read_cases(data, muscles, self._prepare_case, teacher=teacher)
        if simulations:  # Only now, so that a bad case is reported in seconds.
            self.simulations = simulations
            cases = read_cases(data, muscles, self._prepare_case, teacher=teacher)
        super().__init__(cases, transform)

    def fingerprint(self) -> str:
        """Changes with any image or label, but not with where the files are kept."""
        return _digest(*(each.cpu().numpy() for case in self.data for each in (case.volume.image, case.volume.label)))

    def prepare(self, scan: Scan, labels: LabelMap) -> Volume:
        spacing_mm, calibrate = float(self.network.spacing_mm), bool(self.network.calibrate)
        return prepare_volume(scan, labels, spacing_mm=spacing_mm, calibrate=calibrate, margin_mm=_MARGIN_MM)

    def _prepare_case(self, scan: Scan, labels: LabelMap) -> PreparedCase:
        content = _digest(scan.voxels, scan.grid.affine, labels.values) if self.simulations else ""
        simulated = [self._simulated(scan, labels, int(content[:8], 16) + n) for n in range(self.simulations)]
        volumes = [self.prepare(*pair).to(self.device) for pair in [(scan, labels), *simulated] if pair[1].boxes]
        return PreparedCase(volumes[0], tuple(volumes[1:]))

    def _simulated(self, scan: Scan, labels: LabelMap, seed: int) -> tuple[Scan, LabelMap]:
        path = self.cache_dir / f"{seed}.npz"
        if not path.exists():
            cbct = simulate_cbct(scan, labels, seed=seed)
            with atomic(path) as partial, partial.open("wb") as stream:
                np.savez(stream, voxels=cbct.scan.voxels, labels=cbct.labels.values, affine=cbct.scan.grid.affine)
        with np.load(path) as stored:
            grid = Grid(stored["voxels"].shape, stored["affine"])
            return Scan(stored["voxels"], grid), LabelMap(stored["labels"], grid)


class BoxDataset(Dataset):
    """Validation cases: the whole box around the muscles, upright, as the network takes it."""

    def __init__(self, data: list[Record], *, network: MuscleNet, teacher: str | None = None) -> None:
        self.network = network
        super().__init__(read_cases(data, MUSCLES[: int(network.classes) - 1], self._prepare, teacher=teacher))

    def _prepare(self, scan: Scan, labels: LabelMap) -> dict[str, torch.Tensor]:
        spacing_mm, calibrate = float(self.network.spacing_mm), bool(self.network.calibrate)
        volume = prepare_volume(
            scan, labels, spacing_mm=spacing_mm, calibrate=calibrate, margin_mm=_VALIDATION_MARGIN_MM
        )
        grid = Grid.around(volume.grid.corners_mm(), np.diag([spacing_mm] * 3 + [1]), multiple=8)
        image = torch.from_numpy(resample(volume.image.numpy(), volume.grid, grid, fill=-1000))
        label = torch.from_numpy(resample_labels(volume.label.numpy(), volume.grid, grid))
        return {"image": scale_grey(image, self.network.clip_hu.tolist())[None], "label": label[None]}


def _digest(*arrays: np.ndarray) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
