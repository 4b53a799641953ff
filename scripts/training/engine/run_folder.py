"""The run folder: weights for inference, what made them, and the state that a killed run resumes from."""

import csv
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from ignite.engine import Engine, Events
from monai.engines import SupervisedTrainer

from ...core.distributed import process_count, rank
from ...core.errors import OutputError
from ...core.files import MODELS, atomic, sha256
from ...io.write.to_text import write_csv, write_json
from ...networks.checkpoint import WEIGHTS_NAME, save_model
from ...networks.model import MuscleModel
from ..settings import binding_settings

logger = logging.getLogger("mastiseg")

STATE_NAME = "training_state.pt"
BEST_WEIGHTS_NAME = "model_best.pt"
VALIDATION_NAME = "validation.csv"


def require_run_folder(folder: str | Path) -> None:
    """Refuse a folder whose weights are not those of a run that could be resumed."""
    folder = Path(str(folder))
    foreign = (folder / WEIGHTS_NAME).exists() and not (folder / STATE_NAME).exists()
    if foreign or folder.resolve() == MODELS:
        raise OutputError(f"{folder} holds weights that this run did not make; choose another output_dir")


class RunFolder:
    """A trainer's handler that saves after every epoch, and resumes a run with the same settings and data.

    Every epoch is seeded by its number, so a resumed run takes the same steps as an unbroken one.

    Args:
        start: the weights file that is being fine-tuned.
        config: gives the resolved config.
        validator: the evaluator whose key metric picks the best weights.
        publish_as: a file to which the last weights are also written, once the run has finished.
    """

    def __init__(
        self,
        *,
        folder: str,
        model: MuscleModel,
        scheduler: Any,
        seed: int,
        start: str | None,
        config: Callable[[], dict[str, Any]],
        validator: Any = None,
        publish_as: str | None = None,
    ) -> None:
        self.folder, self.model, self.scheduler, self.seed = Path(str(folder)), model, scheduler, seed
        self.config, self.validator, self.publish_as = config, validator, publish_as
        self.start_sha256 = start and sha256(Path(start))

    def attach(self, engine: SupervisedTrainer) -> None:
        engine.add_event_handler(Events.STARTED, self._resume)
        engine.add_event_handler(Events.EPOCH_STARTED, self._seed)
        if rank() == 0:
            engine.add_event_handler(Events.STARTED, self._open)
            engine.add_event_handler(Events.EPOCH_COMPLETED, self._save)
            engine.add_event_handler(Events.COMPLETED, self._finish)
            engine.add_event_handler(Events.EXCEPTION_RAISED, self._fail)
            if self.validator:
                self.validator.add_event_handler(Events.COMPLETED, self._note_validation, engine)

    def _parts(self, engine: SupervisedTrainer) -> dict[str, Any]:
        parts = {"network": self.model, "optimizer": engine.optimizer, "scheduler": self.scheduler}
        return parts | {"trainer": engine} | ({"scaler": engine.scaler} if engine.scaler else {})

    def _resume(self, engine: SupervisedTrainer) -> None:
        self.settings = binding_settings(self.config()) | {
            "dataset": engine.data_loader.dataset.fingerprint(),  # type: ignore[union-attr]
            "finetune": self.start_sha256,
            "number of processes": process_count(),
        }
        if not (self.folder / STATE_NAME).exists():
            return
        state = torch.load(self.folder / STATE_NAME, map_location="cpu", weights_only=True)
        theirs = state["settings"]
        changed = [name for name in self.settings | theirs if theirs.get(name) != self.settings.get(name)]
        if changed:
            what = ", ".join(changed[:5]) if "number of processes" in theirs else "version of mastiseg"
            raise OutputError(
                f"{self.folder} holds a run with another {what}; choose another output_dir, "
                "and to build on that run, give its folder as finetune"
            )
        for name, part in self._parts(engine).items():
            if name in state:
                part.load_state_dict(state[name])

    def _open(self, engine: SupervisedTrainer) -> None:
        write_json(self.folder / "config.json", self.config())
        self.log = logging.FileHandler(self.folder / "train.log", encoding="utf-8")
        self.log.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
        logger.addHandler(self.log)
        logger.setLevel(min(logger.getEffectiveLevel(), logging.INFO))
        if engine.state.epoch:
            logger.info("Resuming after epoch %d of %d.", engine.state.epoch, engine.state.max_epochs)
            save_model(self.model, self.folder / WEIGHTS_NAME)

    def _seed(self, engine: SupervisedTrainer) -> None:
        """A loader seeds its workers, each differently, from PyTorch's stream."""
        seed = hash((self.seed, engine.state.epoch, rank())) % 2**32
        torch.manual_seed(seed)
        engine.data_loader.dataset.transform.set_random_state(seed)  # type: ignore[union-attr]

    def _save(self, engine: SupervisedTrainer) -> None:
        if not torch.stack([parameter.sum() for parameter in self.model.parameters()]).isfinite().all():
            raise OutputError(f"the training diverged in epoch {engine.state.epoch}; lower the learning_rate")
        state = {name: part.state_dict() for name, part in self._parts(engine).items()}
        with atomic(self.folder / STATE_NAME) as partial:
            torch.save({**state, "settings": self.settings}, partial)
        save_model(self.model, self.folder / WEIGHTS_NAME)

    def _note_validation(self, validator: Any, trainer: Engine) -> None:
        path, epoch, key = self.folder / VALIDATION_NAME, trainer.state.epoch, validator.state.key_metric_name
        stored = csv.DictReader(path.read_text("utf-8").splitlines()) if path.exists() else []
        earlier = [{name: float(value) for name, value in row.items()} for row in stored if float(row["epoch"]) < epoch]
        metrics = {name: value for name, value in validator.state.metrics.items() if isinstance(value, int | float)}
        logger.info("Validation after epoch %d: %s", epoch, ", ".join(f"{n} {v:.4f}" for n, v in metrics.items()))
        if all(validator.metric_cmp_fn(metrics[key], row[key]) for row in earlier):
            save_model(self.model, self.folder / BEST_WEIGHTS_NAME)
        write_csv(path, [*earlier, {"epoch": epoch, **metrics}])

    def _finish(self) -> None:
        if self.publish_as:
            save_model(self.model, Path(self.publish_as))
        logger.info("The weights are in %s", self.publish_as or self.folder)
        self._close()

    def _fail(self, engine: Engine, error: BaseException) -> None:
        self._close()
        raise error

    def _close(self) -> None:
        if hasattr(self, "log"):
            logger.removeHandler(self.log)
            self.log.close()
