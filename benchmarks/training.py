"""Timing training."""

import numpy as np
import torch
from ignite.engine import Events
from monai.engines import IterationEvents

from inputs import Bench
from interfaces import by_bundle, by_command, label_server
from mastiseg.interfaces.bundle.workflow import parse_config
from timing import now, table

_MARKS = (
    *(Events.GET_BATCH_STARTED, Events.GET_BATCH_COMPLETED, IterationEvents.FORWARD_COMPLETED),
    *(IterationEvents.LOSS_COMPLETED, IterationEvents.BACKWARD_COMPLETED, Events.ITERATION_COMPLETED),
)
_WARM_UP, _RUN_STEPS = 16, 100


def steps(bench: Bench) -> None:
    parts = ("Load and augment", "Forward", "Loss", "Backward", "Optimiser")
    row = table("Recipe, ms", *parts, "Step", "Bare forward and backward", "Ratio", "20,000 steps, minutes")
    for name, overlays, count in (("default", [], 320), ("reference", ["train_reference.json"], 80)):
        times_ms = 1000 * _step_times(bench, overlays, count)
        step, bare = times_ms[:-1].sum(), times_ms[-1]
        row(name, *times_ms[:-1], step, bare, step / bare, step * 20_000 / 60_000)


def _step_times(bench: Bench, overlays: list[str], count: int) -> np.ndarray:
    """The mean seconds of each part of a step, and of a bare pass that follows it and so meets the same load.

    The bare pass computes every voxel, whatever the recipe does.
    """
    settings = {"dataset_dir": str(bench.dataset()), "output_dir": str(bench.empty("out")), "simulations": 0}
    parser = parse_config(["train.json", *overlays], settings | {"epochs": 1, "epoch_length": count})
    trainer, marks = parser.get_parsed_content("train#trainer"), []

    def bare() -> None:
        trainer.network.zero_grad()
        outputs = trainer.inferer(trainer.state.batch["image"], trainer.network)
        torch.autograd.backward(outputs, [output.detach() for output in outputs])
        marks.append(now())

    for event in _MARKS:
        trainer.add_event_handler(event, lambda: marks.append(now()))
    trainer.add_event_handler(Events.ITERATION_COMPLETED, bare)
    trainer.run()
    return np.diff(np.reshape(marks, (count, -1)))[_WARM_UP:].mean(axis=0)


def runs(bench: Bench) -> None:
    dataset, words = bench.dataset(), ("--finetune", "true", "--epochs", 1, "--epoch_length", _RUN_STEPS)
    costs = [by_command(bench, "train", dataset, *words, repeats=1), by_bundle(bench, "train", dataset, *words)]
    with label_server(bench, {"head": dataset / "imagesTr/copy_0.nii.gz"}) as server:
        served = server.train("head", dataset / "labelsTr/copy_0.nii.gz", _RUN_STEPS) if server else ""
    table("Job, s", "Command", "Bundle run", "MONAI Label")(f"Fine-tuning for {_RUN_STEPS} steps", *costs, served)
