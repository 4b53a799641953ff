"""What a run starts from: its cases, its network and the range of grey values that it sees."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.ndimage import binary_dilation

from ..core.errors import SettingError
from ..core.files import SHIPPED_WEIGHTS
from ..core.label_map import LabelMap
from ..core.scan import Scan
from ..core.structures import muscle_set
from ..io.read.datasets import Record, find_cases
from ..networks.checkpoint import load_network, weights_file
from ..networks.device import pick_device
from ..networks.model import MuscleNet
from .data.dataset import read_cases
from .data.prepare import prepare_volume
from .engine.run_folder import require_run_folder
from .simulate.copies import write_example_dataset

logger = logging.getLogger("mastiseg")

_RIM_MM = 3


def training_cases(dataset_dir: str | None, output_dir: str) -> list[Record]:
    """The dataset's cases or, without one, deformed copies of the average head."""
    require_run_folder(Path(output_dir))
    if dataset_dir:
        return find_cases(str(dataset_dir))
    logger.warning(
        "No dataset_dir was given: this is a short trial on deformed copies of the average head. "
        "Its weights are not fit for real scans."
    )
    return find_cases(write_example_dataset(Path(output_dir) / "example_data"))


def starting_weights(finetune: bool | str) -> str | None:
    """The weights file that ``finetune`` means: none, the shipped one, or the one that it names."""
    choice = {"true": SHIPPED_WEIGHTS, "false": None, "none": None}.get(str(finetune).lower(), str(finetune))
    return str(weights_file(choice)) if choice else None


def start_network(
    *, weights: str | None, seed: int, device: str, clip_hu: Any, muscles: str, **shape: Any
) -> MuscleNet:
    """A new outliner beside the shipped finder, or the network in ``weights``. The finder is not trained.

    A network that is fine-tuned keeps its own shape, spacing and clip range.
    """
    torch.manual_seed(seed)
    if weights is None:
        network = MuscleNet(muscles=muscles, **shape, **({} if clip_hu == "auto" else {"clip_hu": clip_hu}))
        network.finder = load_network().finder
    elif clip_hu is not None:
        raise SettingError("clip_hu cannot go with finetune: the weights only work on their own range")
    else:
        network = _with_head(load_network(weights), muscles)
    network.finder.requires_grad_(False)
    return network.to(pick_device(device))


def start_finder(*, seed: int, device: str) -> MuscleNet:
    """A new finder beside the shipped outliner."""
    network = load_network()
    torch.manual_seed(seed)
    network.finder = MuscleNet().finder
    return network.to(pick_device(device))


def with_clip_range(*, network: MuscleNet, clip_hu: Any, cases: list[Record], muscles: str) -> MuscleNet:
    """The network, with its clip range taken from the cases if ``clip_hu`` is ``auto``."""
    if clip_hu == "auto":
        network.clip_hu.copy_(torch.tensor(foreground_range(cases, muscles)))
    return network


def foreground_range(cases: list[Record], muscles: str) -> tuple[float, float]:
    """The 0.5 and 99.5 percentiles of the muscles and a rim, which holds the fat and bone that mark their edge."""

    def values(scan: Scan, labels: LabelMap) -> np.ndarray:
        volume = prepare_volume(scan, labels, spacing_mm=1, calibrate=True, margin_mm=_RIM_MM)
        return volume.image.numpy()[binary_dilation(volume.label.numpy(), iterations=_RIM_MM)][::7]

    pooled = np.concatenate(read_cases(cases, muscle_set(muscles), values, teacher=None))
    low, high = np.percentile(pooled, [0.5, 99.5]).round().tolist()
    logger.info("The clip range from the foreground is %.0f to %.0f HU.", low, high)
    return low, high


def _with_head(network: MuscleNet, muscles: str) -> MuscleNet:
    """The network with only the output channels of these muscles."""
    have, want = int(network.classes), len(muscle_set(muscles)) + 1
    if want > have:
        raise SettingError("these weights know the masseters only; fine-tune them with muscles=masseter")
    for name, layer in network.outliner.named_modules():
        if name.endswith(("head", "side")):
            for key, tensor in list(layer.named_parameters()):
                setattr(layer, key, torch.nn.Parameter(tensor.unflatten(0, (-1, have))[:, :want].flatten(0, 1).clone()))
    network.classes.fill_(want)
    return network
