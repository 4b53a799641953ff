"""Showing how a run is going."""

import logging

import torch
from ignite.engine import Engine, Events
from torch import Tensor
from tqdm import tqdm

from ...core.distributed import rank

logger = logging.getLogger("mastiseg")


class Progress:
    """One bar over all steps on a terminal, and a line in the log for each epoch."""

    def attach(self, engine: Engine) -> None:
        if rank() == 0:
            engine.add_event_handler(Events.STARTED, self._start)
            engine.add_event_handler(Events.ITERATION_COMPLETED, self._step)
            engine.add_event_handler(Events.EPOCH_COMPLETED, self._epoch)
            engine.add_event_handler(Events.COMPLETED, lambda: self.bar.close())

    def _start(self, engine: Engine) -> None:
        total = (engine.state.max_epochs or 0) * (engine.state.epoch_length or 0)
        self.bar = tqdm(total=total, initial=engine.state.iteration, desc="Training", unit="step", disable=None)
        self.losses: list[Tensor] = []

    def _step(self, engine: Engine) -> None:
        self.losses.append(engine.state.output["loss"].detach())  # type: ignore[index, call-overload]
        self.bar.update()

    def _epoch(self, engine: Engine) -> None:
        loss = engine.state.metrics["mean_loss"] = float(torch.stack(self.losses).mean())
        self.losses.clear()
        self.bar.clear()
        logger.info("Epoch %d of %d: loss %.4f", engine.state.epoch, engine.state.max_epochs, loss)
