"""MONAI evaluators that run a config's steps over a cohort, or over labelled cases."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from ignite.engine import Events
from monai.data import Dataset, MetaTensor
from monai.engines import Evaluator

from ...analyses.evaluate.metrics import compare_masks, on_one_grid
from ...core import distributed
from ...core.errors import InputError, SettingError, naming
from ...core.geometry import bounding_box, grow
from ...core.label_map import LabelMap
from ...core.options import Options
from ...io.read.datasets import Record, name_of
from ...io.read.labelled_case import read_labelled_case
from ...pipeline.cohort.run import cohort_run, require_all_ok
from ...pipeline.cohort.updater import Updater
from .method import ConfiguredMethod

logger = logging.getLogger("mastiseg")

_MARGIN_VOXELS = 2


def scans_in(dataset_dir: str | None) -> list[Record]:
    """The scans to segment: a scan, a folder of them, or the ``imagesTs`` of a Decathlon folder."""
    if not dataset_dir:
        return []
    tests = Path(str(dataset_dir), "imagesTs")
    return [{"image": str(tests if tests.is_dir() else dataset_dir)}]


class CohortEvaluator(Evaluator):
    """Does what ``mastiseg segment`` does, with one iteration for each input.

    ``steps`` are the arguments of ConfiguredMethod.
    """

    def __init__(
        self,
        *,
        dataset: Dataset,
        output_dir: str,
        options: Options,
        weights: str | None,
        val_handlers: Sequence[Any] | None = None,
        **steps: Any,
    ) -> None:
        self.dataset, self.output_dir, self.options = dataset, str(output_dir), options
        self.method = ConfiguredMethod(**steps)
        self.method.note_settings(weights)
        super().__init__(self.method.device, [], val_handlers=val_handlers, decollate=False)

    def run(self, global_epoch: int = 1) -> None:  # type: ignore[override]
        scans = [record["image"] for record in self.dataset.data]
        if not scans:
            raise SettingError("dataset_dir must name a scan or a folder of scans")
        self.cohort = cohort_run(scans, self.output_dir, Updater(self.options, self.method), shared=True)
        self.data_loader, self.state.epoch_length = self.cohort.inputs, len(self.cohort.inputs)
        if self.cohort.inputs:
            super().run(global_epoch)
        require_all_ok(self.cohort.finish())

    def _iteration(self, engine: Any, batchdata: Any) -> dict[str, Any]:
        self.cohort.segment(batchdata)
        return {"case": batchdata.name}


class CaseEvaluator(Evaluator):
    """Segments each labelled case, and compares it with its label on the label's own grid. A refusal is a miss.

    Each iteration's output is a list of one dict, as in a decollated batch. It has the ``case``, its ``metrics`` for
    each muscle and, for MONAI's own handlers, ``pred`` and ``label`` as one-hot MetaTensors over the muscles' box.
    ``steps`` are the arguments of ConfiguredMethod.
    """

    def __init__(
        self,
        *,
        dataset: Dataset,
        ignore_label: int | None = None,
        key_val_metric: dict[str, Any] | None = None,
        additional_metrics: dict[str, Any] | None = None,
        val_handlers: Sequence[Any] | None = None,
        **steps: Any,
    ) -> None:
        cases, self.ignore_label = list(dataset.data), ignore_label
        names = [name_of(record) for record in cases]
        if twice := {name for name in names if names.count(name) > 1}:
            raise InputError(f"more than one case is named {', '.join(sorted(twice))}")
        self.method = ConfiguredMethod(**steps)
        # Metrics gather from all processes, so one without a share of the cases repeats the first.
        own = list(distributed.own_share(cases)) or cases[:1]
        metrics: dict[str, Any] = {"key_val_metric": key_val_metric, "additional_metrics": additional_metrics}
        super().__init__(self.method.device, own, **metrics, val_handlers=val_handlers, decollate=False)
        self.add_event_handler(Events.STARTED, distributed.join)

    def _iteration(self, engine: Any, batchdata: Any) -> Any:
        case = read_labelled_case(batchdata, self.ignore_label)
        try:
            with naming(batchdata["image"]):
                prediction = self.method.outline(case.scan).labels
        except InputError as error:
            logger.warning("%s; its muscles count as missed", error)
            prediction = None
        prediction, label = on_one_grid(prediction, case.labels)
        if case.ignored:
            prediction = LabelMap(prediction.values * ~case.ignored_on(label.grid), label.grid)
        names = {muscle.name for muscle in self.method.muscles}
        metrics = [each for each in compare_masks(prediction, label) if each.muscle in names]
        return [{"case": name_of(batchdata), "metrics": metrics, **self._one_hot(pred=prediction, label=label)}]

    def _one_hot(self, *, pred: LabelMap, label: LabelMap) -> dict[str, MetaTensor]:
        box = grow(bounding_box(pred.values | label.values), _MARGIN_VOXELS, label.grid.shape)
        values, affine = [muscle.value for muscle in self.method.muscles], torch.tensor(label.grid.crop(box).affine)

        def channels(labels: LabelMap) -> MetaTensor:
            muscles = np.stack([labels.values[box] == value for value in values])
            return MetaTensor(
                torch.from_numpy(np.concatenate([~muscles.any(0, keepdims=True), muscles])).byte(), affine
            )

        return {"pred": channels(pred), "label": channels(label)}
