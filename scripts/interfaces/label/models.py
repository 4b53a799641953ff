"""The app's models: the shipped one, and one run folder for each time that it was trained."""

import threading
from pathlib import Path

from ...core.files import SHIPPED_WEIGHTS
from ...networks.checkpoint import WEIGHTS_NAME
from ...pipeline.segmenter import Segmenter

SHIPPED = "shipped"
LATEST = "latest"
_FINISHED_MARK = "finished"


class Models:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._loaded: dict[Path, Segmenter] = {}
        self._lock = threading.Lock()

    def weights(self, which: str = LATEST) -> Path:
        """The newest run that finished or, if there is none or it is asked for, the shipped weights."""
        finished = sorted(self.folder.glob(f"run_*/{_FINISHED_MARK}"))
        return finished[-1].with_name(WEIGHTS_NAME) if finished and which != SHIPPED else SHIPPED_WEIGHTS

    def name(self, which: str = LATEST) -> str:
        weights = self.weights(which)
        return SHIPPED if weights == SHIPPED_WEIGHTS else weights.parent.name

    def segmenter(self, which: str = LATEST) -> Segmenter:
        weights = self.weights(which)
        with self._lock:
            if weights not in self._loaded:
                self._loaded = {path: each for path, each in self._loaded.items() if path == SHIPPED_WEIGHTS}
                self._loaded[weights] = Segmenter(weights=weights)
            return self._loaded[weights]

    def new_run(self) -> Path:
        number = max((int(run.name[4:]) for run in self.folder.glob("run_[0-9][0-9][0-9][0-9]")), default=0) + 1
        return self.folder / f"run_{number:04d}"

    def finish(self, run: Path) -> None:
        """From now on, serve this run's weights."""
        (run / _FINISHED_MARK).touch()
