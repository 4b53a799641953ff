"""Dividing a cohort between processes, since one scan cannot keep the cores of a large machine busy."""

import logging
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context

import torch

from ...core import distributed
from ...core.errors import MastisegError
from ..store.cases import Store
from ..store.omissions import Omission
from .drafting import Method
from .inputs import Found
from .run import CaseOutcome, CohortRun
from .updater import Updater

_THREADS_EACH = 4
_SCANS_EACH = 3
"""Starting a process costs about as much as a scan or two."""


def worker_count(run: CohortRun, device: torch.device) -> int:
    if device.type != "cpu" or distributed.process_count() > 1:
        return 1
    return max(min(torch.get_num_threads() // _THREADS_EACH, len(run.inputs) // _SCANS_EACH), 1)


def run_in_processes(run: CohortRun, make_method: Callable[[], Method], workers: int) -> list[CaseOutcome]:
    """Do a run, with a method of its own in each process."""
    if workers == 1 or distributed.process_count() > 1:
        return run.run()
    threads = max(torch.get_num_threads() // workers, 1)
    work = partial(_work, run.found, str(run.store.path), replace(run.updater, method=None), make_method, threads)
    try:
        with ProcessPoolExecutor(workers, get_context("spawn")) as pool:
            findings = list(pool.map(work, range(workers), [workers] * workers))
    except BrokenExecutor as error:
        run.sum_up([], [])
        raise MastisegError("a worker was killed, perhaps for want of memory; run again with --workers 1") from error
    outcomes = [each for own, _ in findings for each in own]
    run.sum_up(outcomes, [each for _, omissions in findings for each in omissions])
    return outcomes


def _work(
    found: Found, output: str, updater: Updater, make_method: Callable[[], Method], threads: int, worker: int, of: int
) -> tuple[list[CaseOutcome], list[Omission]]:
    torch.set_num_threads(threads)
    logger = logging.getLogger("mastiseg")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    run = CohortRun(found, Store(output, overwrite=updater.options.overwrite), replace(updater, method=make_method()))
    for given in found.share(worker, of):
        run.segment(given)
    return run.findings()
