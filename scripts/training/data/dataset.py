"""The dataset of a training run. Making it checks every case, so no step is taken on bad data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from monai.data import Dataset
from tqdm import tqdm

from ...core import distributed
from ...core.errors import InputError, SettingError, listing, naming
from ...io.read.datasets import Record
from ...networks.device import pick_device
from ...pipeline.store.identity import stamp_of
from ...version import __version__
from ..simulate.cbct import simulated_case
from .cache import digest, is_stored, load_volume, store_volume, stored_digest
from .label_checks import CaseReader
from .prepare import Preparation, Volume


@dataclass(frozen=True)
class PreparedCase:
    """The means to load a case's own volume, and each of its simulated CBCTs."""

    real: Callable[[], Volume]
    simulated: Sequence[Callable[[], Volume]] = ()


def for_each_case(records: list[Record], work: Callable[[Record], Any], job: str) -> None:
    """Share work on cases between the processes. If any case is bad, raise one error that lists them all."""
    faults = []
    for record in tqdm(distributed.own_share(records), desc=job, unit="case", disable=None if records else True):
        try:
            with naming(record["label"]):
                work(record)
        except InputError as error:
            faults.append(str(error))
    if faults := distributed.gather(faults):
        raise InputError(listing(faults, len(records), "cannot be used"))


def require_sound_labels(records: list[Record], reader: CaseReader) -> None:
    """Check cases that are only validated on."""
    for_each_case(records, reader, "Checking cases")


class PatchDataset(Dataset):
    """Cases that are prepared once and kept in ``cache_dir``; ``transform`` draws a patch from one.

    Args:
        simulations: how many simulated CBCTs to make of each case.
        device: where they are simulated.
    """

    def __init__(
        self,
        data: list[Record],
        transform: Callable[..., Any],
        *,
        reader: CaseReader,
        preparation: Preparation,
        cache_dir: str,
        simulations: int = 0,
        device: str | torch.device = "cpu",
    ) -> None:
        if not data:
            raise SettingError("there are no cases to train on")
        self.reader, self.preparation, self.cache_dir = reader, preparation, Path(cache_dir)
        self.simulations, self.device = simulations, pick_device(device)
        for_each_case(data, self._prepare, "Preparing cases")
        if simulations:  # In a second pass, so that a bad case is reported in seconds.
            for_each_case(data, self._simulate, "Simulating CBCT")
        self.folders = [self._folders(record) for record in data]
        loaders = [[partial(load_volume, folder) for folder in folders] for folders in self.folders]
        super().__init__([PreparedCase(real, simulated) for real, *simulated in loaders], transform)

    def fingerprint(self) -> str:
        """Changes with any image or label, but not with where the files are kept."""
        return digest(*(stored_digest(folders[0]) for folders in self.folders))

    def _folders(self, record: Record) -> list[Path]:
        """The cache's entries for a case: its own, then its simulations'."""
        files = [record["image"], record["label"], record.get("landmarks"), self.reader.teacher]
        stamps = [stamp_of(Path(file)) for file in files if file]
        key = digest(*stamps, repr((record.get("label_names"), self.reader, self.preparation, __version__)))
        return [self.cache_dir / f"{key}_{number}" for number in range(self.simulations + 1)]

    def _prepare(self, record: Record) -> None:
        if not is_stored(folder := self._folders(record)[0]):
            store_volume(folder, self.preparation(self.reader(record)))

    def _simulate(self, record: Record) -> None:
        own, *others = self._folders(record)
        if missing := {number: folder for number, folder in enumerate(others) if not is_stored(folder)}:
            case, first_seed = self.reader(record), int(stored_digest(own)[:8], 16)
            for number, folder in missing.items():
                cbct = simulated_case(case, seed=first_seed + number, device=self.device)
                try:
                    volume = self.preparation(cbct if cbct.labels.boxes else case)
                except InputError:  # A small field may hold too few landmarks.
                    volume = self.preparation(case)
                store_volume(folder, volume)
