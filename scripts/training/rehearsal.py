"""Trying a recipe's parts together on the average head, so that a bad edit is named before any case is read."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from monai.transforms import Compose
from torch import nn

from ..core.errors import SettingError, blaming
from ..io.read.datasets import AVERAGE_CASE
from ..io.read.labelled_case import read_labelled_case
from .data.dataset import PreparedCase
from .data.prepare import Preparation
from .engine.batches import stack_patches

_PATCHES = 2


def rehearse(
    *,
    preparation: Preparation,
    preprocessing: Compose,
    prepare_batch: Callable[..., Any],
    inferer: Callable[..., Any],
    network: nn.Module,
    loss: Callable[..., Any],
    classes: int | None,
    device: torch.device,
) -> None:
    """Compute the loss of one batch. ``classes`` is the number of channels that the network must give."""
    volume = preparation(read_labelled_case(AVERAGE_CASE))
    with blaming("train#preprocessing"):
        batch = stack_patches([preprocessing(PreparedCase(lambda: volume)) for _ in range(_PATCHES)])  # type: ignore[misc]
    image, label, *extras = prepare_batch(batch, device)
    with torch.no_grad():
        with blaming("network_def, at this patch_size,"):
            outputs = inferer(image, copy.deepcopy(network).train(), *(extras[0] if extras else ()))
            channels = (outputs if isinstance(outputs, torch.Tensor) else outputs[0]).shape[1]
        if classes and channels != classes:
            raise SettingError(f"network_def has {channels} output channels, and these muscles need {classes}")
        with blaming("loss"):
            loss(outputs, label.masked_fill(label >= classes, 0) if classes else label)
