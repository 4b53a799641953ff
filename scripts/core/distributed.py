"""Sharing work between the processes that torchrun starts. With one process, all of it does nothing."""

import atexit
import os
import time
from collections.abc import Sequence
from datetime import timedelta
from typing import TypeVar

import torch
import torch.distributed as dist

Item = TypeVar("Item")

_PATIENCE = timedelta(days=1)
"""One process's share of a cohort may take much longer than another's."""


def process_count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def rank() -> int:
    return int(os.environ.get("RANK", 0)) if process_count() > 1 else 0


def local_gpu() -> int:
    """The index of this process's own CUDA device."""
    return int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count()


def join() -> None:
    """Join the other processes: over NCCL for tensors on GPUs, where PyTorch has it, and over gloo for all else."""
    if process_count() > 1 and not dist.is_initialized():
        if torch.cuda.is_available():
            torch.cuda.set_device(local_gpu())
        nccl = torch.cuda.is_available() and dist.is_nccl_available()
        dist.init_process_group("cpu:gloo,cuda:nccl" if nccl else "gloo", timeout=_PATIENCE)
        atexit.register(_leave)


def _leave() -> None:
    """End gloo's threads while Python still runs. One that frees a tensor during shutdown aborts the process."""
    time.sleep(0.5)  # Lets them take the GIL and free the last exchange's tensors, even if the group lives on.
    if dist.is_initialized():
        dist.destroy_process_group()


def own_share(items: Sequence[Item]) -> Sequence[Item]:
    """This process's part of a list that all processes hold."""
    return items[rank() :: process_count()]


def gather(items: list[Item]) -> list[Item]:
    """Every process's items, once all have them."""
    if process_count() == 1:
        return items
    join()
    parts: list[list[Item]] = [[] for _ in range(process_count())]
    dist.all_gather_object(parts, items)
    return [item for part in parts for item in part]


def synchronised(network: torch.nn.Module) -> torch.nn.Module:
    """The network, wrapped so that all processes average their gradients."""
    join()
    if process_count() == 1:
        return network
    # Side outputs that a loss leaves out get no gradient.
    return torch.nn.parallel.DistributedDataParallel(network, find_unused_parameters=True)
