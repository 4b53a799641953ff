"""Random histories of an output folder, with real kills and runs at once: nothing is lost, doubled or mixed up."""

import multiprocessing
import os
import random
import signal
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import torch

from cohorts import cases_in, trimmed
from helpers import array_of, cli
from mastiseg.pipeline.store.cases import Store


def in_processes(*jobs):
    def run(job):
        torch.set_num_threads(1)
        job()

    processes = [multiprocessing.get_context("fork").Process(target=run, args=[job]) for job in jobs]
    for process in processes:
        process.start()
    for process in processes:
        process.join(120)
    return [process.exitcode for process in processes]


def killed_at(rename, job):
    """A job whose process is killed just before it moves a file for the n-th time."""

    def dying():
        real, renames = Path.replace, count()
        Path.replace = lambda *paths: os.kill(os.getpid(), signal.SIGKILL) if next(renames) == rename else real(*paths)
        job()

    return dying


class History:
    def __init__(self, folder, clinic, seed):
        self.scans, self.out, self.clinic, self.random = folder / "scans", folder / "out", clinic, random.Random(seed)
        self.paths, self.names, self.trims, self.edited = {}, {}, {}, []

    def _free_path(self):
        places = [self.scans / name for name in ("a.nii", "a_t.nii", "a/t.nii", "b/t.nii", "b/a.nii", "A.nii", "c.nii")]
        return self.random.choice([place for place in places if place not in self.paths.values()])

    def _segment(self):
        assert set(self.clinic.segment(self.scans, self.out).values()) <= {"done", "skipped"}

    def add(self):
        if len(self.paths) < 4:
            patient = len(self.paths) + 1
            self.paths[patient], self.trims[patient] = self.clinic.save(self._free_path(), patient), 0

    def move(self):
        patient, place = self.random.choice(list(self.paths)), self._free_path()
        place.parent.mkdir(exist_ok=True)
        self.paths[patient] = self.paths[patient].rename(place)

    def _new_mask(self):
        patient = self.random.choice(list(self.names))
        self.trims[patient] += 3
        return patient, trimmed(self.clinic.mask_of(patient), 2, self.trims[patient])

    def edit(self):
        patient, mask = self._new_mask()
        name = self.names[patient]
        self.edited.append(self.clinic.save_mask(self.out / name / f"{name}_seg.nii.gz", mask).read_bytes())

    def measure(self):
        patient, mask = self._new_mask()
        given = self.clinic.save_mask(self.out.with_name("given.nii"), mask)
        assert cli("measure", self.paths[patient], given, "--output", self.out, "--no-report") == 0

    def kill(self):
        assert in_processes(killed_at(self.random.randrange(24), self._segment)) in ([0], [-signal.SIGKILL])

    def twice_at_once(self):
        assert in_processes(self._segment, self._segment) == [0, 0]

    def check(self):
        self._segment()
        patients = self.clinic.lacking(self.out)
        names = {patient: name for name, patient in patients.items()}
        assert sorted(patients.values()) == sorted(self.paths)
        assert self.names.items() <= names.items()
        assert sorted(Store(self.out).names()) == sorted(patients)
        assert {name: row["source"] for name, row in cases_in(self.out).items()} == {
            names[patient]: str(path) for patient, path in self.paths.items()
        }
        assert self.clinic.lacking(self.out, 2) == {names[patient]: trim for patient, trim in self.trims.items()}
        for patient, name in names.items():
            expected = trimmed(self.clinic.mask_of(patient), 2, self.trims[patient])
            assert np.array_equal(array_of(self.out / name / f"{name}_seg.nii.gz"), expected)
        assert set(self.edited) <= {path.read_bytes() for path in self.out.glob("*/*.nii.gz")}
        assert not list(self.out.rglob(".partial*"))
        self.names, self.edited = names, self.edited[-1:]


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
@pytest.mark.parametrize("seed", range(int(os.environ.get("HISTORIES", 2))))
def test_a_random_history(tmp_path, clinic, seed):
    history = History(tmp_path, clinic, seed)
    history.add()
    history.check()
    for _ in range(6):
        changes = history.random.sample([history.add, history.move, history.edit, history.measure], 2)
        for step in (*changes, history.random.choice([history.kill, history.kill, history.twice_at_once])):
            step()
        history.check()
