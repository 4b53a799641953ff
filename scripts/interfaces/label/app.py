"""The app that MONAI Label's server loads."""

import os
from pathlib import Path
from typing import Any

from monailabel.interfaces.app import MONAILabelApp
from monailabel.tasks.activelearning.first import First
from monailabel.tasks.activelearning.random import Random

from ...core.files import BUNDLE_NAME
from ...version import __version__
from .models import Models
from .tasks import FineTune, LeastCertain, Segment


class MuscleApp(MONAILabelApp):
    def __init__(self, app_dir: str, studies: str, conf: dict[str, str]) -> None:
        # MONAI Label 0.8.5 passes this setting on to its training process, which cannot parse it and has no use for it.
        os.environ.pop("MONAI_LABEL_CORS_ORIGINS", None)
        self.models = Models(Path(app_dir, "model"))
        super().__init__(app_dir, studies, conf, "mastiseg", "The muscles of mastication; research use", __version__)

    def init_infers(self) -> dict[str, Any]:
        return {BUNDLE_NAME: Segment(self.models)}

    def init_trainers(self) -> dict[str, Any]:
        return {BUNDLE_NAME: FineTune(self.models)}

    def init_strategies(self) -> dict[str, Any]:
        return {"least_certain": LeastCertain(self.models), "random": Random(), "first": First()}
