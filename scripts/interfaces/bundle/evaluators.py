"""Running a config's steps over a cohort, or over labelled cases."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from ignite.engine import Engine, Events
from monai.data import Dataset
from monai.engines import Evaluator
from monai.inferers import Inferer
from monai.transforms import Compose

from ...analyses.evaluate.metric_tables import HEADLINE_MEASURES, metric_rows, summary_rows, write_metrics
from ...analyses.evaluate.metrics import Metrics, compare_masks
from ...core import distributed
from ...core.errors import InputError, SettingError, naming
from ...core.options import Options
from ...core.scan import Scan
from ...core.segmentation import FailedChecksError, Segmentation
from ...io.read.datasets import Record, name_of
from ...io.read.labels import read_labels
from ...io.read.scans import read_scan
from ...networks.checkpoint import weights_file
from ...networks.device import pick_device
from ...networks.model import MuscleNet
from ...pipeline.cohort.run import require_all_ok, segment_cohort
from ...pipeline.segmenter import method_settings, muscles_of

logger = logging.getLogger("mastiseg")


class ConfiguredMethod:
    """A config's preprocessing, inferer and postprocessing, as one way to outline a scan."""

    def __init__(
        self,
        *,
        preprocessing: Compose,
        inferer: Inferer,
        network: MuscleNet,
        postprocessing: Compose,
        device: str,
        weights: str | None,
        muscles: str | None,
        augment: str,
    ) -> None:
        self.preprocessing, self.inferer, self.postprocessing = preprocessing, inferer, postprocessing
        self.network, self.device = network, pick_device(device)
        self.settings = method_settings(weights_file(weights), muscles_of(network, muscles), augment)

    def outline(self, scan: Scan) -> Segmentation:
        data = _apply(self.preprocessing, {"image": scan})
        data["pred"] = self.inferer(inputs=data["image"][None].to(self.device), network=self.network)[0]
        try:
            return _apply(self.postprocessing, data)["result"]
        except FailedChecksError as error:
            return error.result


def _apply(steps: Compose, data: dict[str, Any]) -> dict[str, Any]:
    """Compose itself would bury the message of an error."""
    for step in steps.transforms:
        data = step(data)
    return data


def scans_in(dataset_dir: str | None) -> list[Record]:
    """The scans to segment: a scan, a folder of them, or the ``imagesTs`` of a Decathlon folder."""
    if not dataset_dir:
        return []
    tests = Path(str(dataset_dir), "imagesTs")
    return [{"image": str(tests if tests.is_dir() else dataset_dir)}]


class CohortRunner:
    """Does what ``mastiseg segment`` does. ``steps`` are the arguments of ConfiguredMethod."""

    def __init__(self, *, dataset: Dataset, output_dir: str, options: Options, **steps: Any) -> None:
        self.dataset, self.output_dir, self.options = dataset, str(output_dir), options
        self.method = ConfiguredMethod(**steps)

    def run(self) -> None:
        scans = [record["image"] for record in self.dataset.data]
        if not scans:
            raise SettingError("dataset_dir must name a scan or a folder of scans")
        require_all_ok(segment_cohort(scans, self.output_dir, self.method, self.options))


class CaseEvaluator(Evaluator):
    """Segments each labelled case. Its output has the ``case``, its ``label`` and its ``pred``, None if refused."""

    def __init__(self, *, cases: list[Record], val_handlers: Sequence[Any], **steps: Any) -> None:
        names = [name_of(record) for record in cases]
        if twice := {name for name in names if names.count(name) > 1}:
            raise InputError(f"more than one case is named {', '.join(sorted(twice))}")
        self.method = ConfiguredMethod(**steps)
        # An engine needs one step at least, so a process with no share of the cases gets an empty one.
        own = list(distributed.own_share(cases)) or [{}]
        super().__init__(torch.device("cpu"), own, val_handlers=val_handlers, decollate=False)

    def _iteration(self, engine: Any, batchdata: Any) -> dict[str, Any]:
        if not batchdata:
            return {}
        scan = read_scan(batchdata["image"])
        label = read_labels(batchdata["label"], scan=scan, names=batchdata.get("label_names"))
        try:
            with naming(batchdata["image"]):
                prediction = self.method.outline(scan).labels
        except InputError as error:
            logger.warning("%s; its muscles count as missed", error)
            prediction = None
        return {"case": name_of(batchdata), "pred": prediction, "label": label}


class MetricsHandler:
    """Scores each case by Dice, HD95, average surface distance and more, and saves the tables at the end."""

    def __init__(self, *, output_dir: str, network: MuscleNet, muscles: str | None) -> None:
        self.output_dir = Path(str(output_dir))
        self.names = {muscle.name for muscle in muscles_of(network, muscles)}
        self.scores: list[tuple[str, list[Metrics]]] = []

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.STARTED, self.scores.clear)
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._score)
        engine.add_event_handler(Events.EPOCH_COMPLETED, self._save)

    def _score(self, engine: Engine) -> None:
        if isinstance(output := engine.state.output, dict) and output:
            scores = compare_masks(output["pred"], output["label"])
            self.scores.append((output["case"], [each for each in scores if each.muscle in self.names]))

    def _save(self, engine: Engine) -> None:
        rows = metric_rows(dict(distributed.gather(self.scores)))
        if not rows:
            raise InputError("the labels outline none of the muscles")
        engine.state.metrics.update({name: summary_rows(rows)[-1][name] for name in HEADLINE_MEASURES})
        if distributed.rank() == 0:
            write_metrics(self.output_dir, rows)
