"""What a run starts from: its cases, its weights and the intensities that it sees."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.ndimage import binary_dilation

from ..core.distributed import gather, rank
from ..core.errors import SettingError
from ..core.files import SHIPPED_WEIGHTS
from ..io.read.datasets import Record, find_cases, split_cases
from ..networks.checkpoint import weights_file
from ..networks.description import Window
from ..pipeline.store.cases import is_results_folder
from .data.dataset import for_each_case
from .data.label_checks import CaseReader
from .data.prepare import IGNORED, AroundMuscles
from .data.stored_cases import model_labelled_cases, reviewed_cases
from .simulate.copies import write_example_dataset

logger = logging.getLogger("mastiseg")

_RIM_MM = 3


def training_cases(
    *,
    dataset_dir: str | None,
    output_dir: str,
    hold_out: Any,
    seed: int,
    hosted: bool,
    unlabelled: str | None = None,
    teacher: str | None = None,
    device: Any = "cpu",
) -> dict[str, list[Record]]:
    """The ``training`` and ``validation`` cases of a dataset, a results folder or else copies of the average head.

    ``unlabelled`` scans are trained on too, as the weights ``teacher`` outline them.
    """
    if hosted:  # A host puts its own lists in their place.
        return {"training": [], "validation": []}
    if unlabelled and not (teacher and dataset_dir):
        raise SettingError("unlabelled needs a dataset, and finetune for the weights that are to outline its scans")
    folder = Path(str(output_dir))
    cases = split_cases(_from_the_first(lambda: _labelled_cases(dataset_dir, folder)), hold_out, seed)
    if unlabelled and teacher:
        scans = Path(str(unlabelled)).expanduser()
        cases["training"] += _from_the_first(
            lambda: model_labelled_cases(scans, teacher, folder / "unlabelled", device=str(device))
        )
    return cases


def _labelled_cases(dataset_dir: str | None, folder: Path) -> list[Record]:
    if not dataset_dir:
        logger.warning(
            "No dataset_dir was given: this is a short trial on deformed copies of the average head. "
            "Its weights are not fit for real scans."
        )
        return find_cases(write_example_dataset(folder / "example_data"))
    source = Path(str(dataset_dir)).expanduser()
    is_dataset = (source / "dataset.json").exists() or (source / "imagesTr").exists()
    return (
        reviewed_cases(source, folder / "reviewed")
        if is_results_folder(source) and not is_dataset
        else find_cases(source)
    )


def _from_the_first(find: Callable[[], list[Record]]) -> list[Record]:
    """What only the first process finds, since it may write files. The others wait for it."""
    return gather(find() if rank() == 0 else [])


def starting_weights(finetune: bool | str) -> str | None:
    """The weights file that ``finetune`` means: none, the shipped one, or the one that it names."""
    choice = {"true": SHIPPED_WEIGHTS, "false": None, "none": None}.get(str(finetune).lower(), str(finetune))
    return str(weights_file(choice)) if choice else None


def intensity_window(*, clip_hu: Any, like: Window, cases: list[Record], reader: CaseReader) -> Window:
    """A window like another, over the range ``clip_hu``: two numbers, ``auto``, or None for the other's own."""
    if clip_hu is None:
        return like
    if clip_hu == "auto":
        clip_hu = _foreground_range(cases, reader)
    if not isinstance(clip_hu, list | tuple) or len(clip_hu) != 2:
        raise SettingError(f"clip_hu must be a lower and a higher value, or auto, not {clip_hu!r}")
    return replace(like, a_min=clip_hu[0], a_max=clip_hu[1])


def _foreground_range(cases: list[Record], reader: CaseReader) -> tuple[float, float]:
    """The 0.5 and 99.5 percentiles of the muscles and a rim, which holds the fat and bone that mark their edge."""
    pooled = []

    def pool(record: Record) -> None:
        volume = AroundMuscles(margin_mm=_RIM_MM)(reader(record))
        muscles = (volume.label > 0) & (volume.label != IGNORED)
        pooled.append(volume.image[binary_dilation(muscles, iterations=_RIM_MM)][::7].copy())

    for_each_case(cases, pool, "Reading intensities")
    low, high = np.percentile(np.concatenate(gather(pooled)), [0.5, 99.5]).round().tolist()
    logger.info("The clip range from the foreground is %.0f to %.0f HU.", low, high)
    return low, high
