"""The run folder: weights for inference, and the state that a killed run resumes from."""

import logging
from pathlib import Path
from typing import Any

import torch
from ignite.engine import Events
from monai.engines import SupervisedTrainer

from ...core.distributed import rank
from ...core.errors import OutputError
from ...core.files import MODELS, atomic
from ...networks.checkpoint import WEIGHTS_NAME, save_network
from ...networks.model import MuscleNet

logger = logging.getLogger("mastiseg")

STATE_NAME = "training_state.pt"


def require_run_folder(folder: Path) -> None:
    """Refuse a folder whose weights are not those of a run that could be resumed."""
    foreign = (folder / WEIGHTS_NAME).exists() and not (folder / STATE_NAME).exists()
    if foreign or folder.resolve() == MODELS:
        raise OutputError(f"{folder} holds weights that this run did not make; choose another output_dir")


class RunFolder:
    """A trainer's handler that saves after every epoch, and resumes a run with the same settings and data.

    Every epoch is seeded by its number, so a resumed run takes the same steps as an unbroken one.
    """

    def __init__(self, *, folder: str, network: MuscleNet, scheduler: Any, seed: int, settings: dict[str, Any]) -> None:
        self.folder, self.network, self.scheduler = Path(folder), network, scheduler
        self.seed, self.settings = seed, settings
        require_run_folder(self.folder)

    def attach(self, engine: SupervisedTrainer) -> None:
        engine.add_event_handler(Events.STARTED, self._resume)
        engine.add_event_handler(Events.EPOCH_STARTED, self._seed)
        if rank() == 0:
            engine.add_event_handler(Events.EPOCH_COMPLETED, self._save)
            engine.add_event_handler(Events.COMPLETED, lambda: logger.info("The weights are in %s", self.folder))

    def _parts(self, engine: SupervisedTrainer) -> dict[str, Any]:
        parts = {"network": self.network, "optimizer": engine.optimizer, "scheduler": self.scheduler}
        return parts | {"trainer": engine} | ({"scaler": engine.scaler} if engine.scaler else {})

    def _resume(self, engine: SupervisedTrainer) -> None:
        self.settings = {
            **self.settings,
            **{name: buffer.tolist() for name, buffer in self.network.named_buffers(recurse=False)},
            "epochs": engine.state.max_epochs,
            "epoch_length": engine.state.epoch_length,
            "dataset": engine.data_loader.dataset.fingerprint(),  # type: ignore[union-attr]
        }
        if not (self.folder / STATE_NAME).exists():
            return
        state = torch.load(self.folder / STATE_NAME, map_location="cpu", weights_only=True)
        if changed := [name for name, value in self.settings.items() if state["settings"].get(name) != value]:
            raise OutputError(
                f"{self.folder} holds a run with another {', '.join(changed)}; choose another output_dir, "
                "and to build on that run, give its folder as finetune"
            )
        for name, part in self._parts(engine).items():
            if name in state:
                part.load_state_dict(state[name])
        logger.info("Resuming after epoch %d of %d.", engine.state.epoch, engine.state.max_epochs)
        if rank() == 0:
            save_network(self.network, self.folder / WEIGHTS_NAME)

    def _seed(self, engine: SupervisedTrainer) -> None:
        seed = hash((self.seed, engine.state.epoch, rank())) % 2**32
        torch.manual_seed(seed)
        engine.data_loader.dataset.transform.set_random_state(seed)  # type: ignore[union-attr]

    def _save(self, engine: SupervisedTrainer) -> None:
        if not all(parameter.isfinite().all() for parameter in self.network.parameters()):
            raise OutputError(f"the training diverged in epoch {engine.state.epoch}; lower the learning_rate")
        state = {name: part.state_dict() for name, part in self._parts(engine).items()}
        with atomic(self.folder / STATE_NAME) as partial:
            torch.save({**state, "settings": self.settings}, partial)
        save_network(self.network, self.folder / WEIGHTS_NAME)
