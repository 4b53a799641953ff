"""Timing calls and commands, and printing tables."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch

ROOT = Path(__file__).resolve().parents[1]
# A child starts with its parent's peak memory, so each command is started by a small process of its own.
_LAUNCHER = (
    "import resource, subprocess, sys, time; start = time.perf_counter();"
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


class Cost(NamedTuple):
    seconds: float
    peak_gb: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} ({self.peak_gb:.1f} GB)"


def now() -> float:
    """The clock, once a GPU has done what it was given."""
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def seconds(call: Callable[[], object], *, repeats: int = 5, warm_up: bool = True) -> float:
    """The median time of a call."""
    if warm_up:
        call()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def command(*words: object, **environment: str) -> Cost:
    """The cost, on Linux, of ``python -m WORDS``, or of ``python WORDS`` if they start with -c."""
    line = [sys.executable, "-c", _LAUNCHER, sys.executable, *["-m"] * (words[0] != "-c"), *map(str, words)]
    done = subprocess.run(line, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr[-2000:])
    elapsed, kilobytes = map(float, done.stdout.split())
    return Cost(elapsed, kilobytes * 1024 / 1e9)


def table(*columns: str) -> Callable[..., None]:
    """Print a Markdown table's head, and return a function that prints a row."""

    def row(*cells: object) -> None:
        print("| " + " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in cells) + " |", flush=True)

    print()
    row(*columns)
    print("|---" * len(columns) + "|")
    return row
