"""The last step of a long run: making the outliner's volumes right on average."""

import logging
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import torch
from ignite.engine import Engine, Events

from ...core.errors import NoJawsError
from ...core.resample import resample
from ...io.read.datasets import Record
from ...io.read.labelled_case import LabelledCase
from ...networks.inference import RunnableModel
from ...networks.model import MuscleModel
from ...networks.rsu import RSUNet
from ...pipeline.segmenter import muscles_of
from ...pipeline.step1_locate.crop import crop_to_jaws
from ...pipeline.step2_outline.predict import predict
from ..data.label_checks import CaseReader

logger = logging.getLogger("mastiseg")

_MAX_CASES = 24
_OFFSETS = np.linspace(-3, 3, 121)


class BalanceVolumes:
    """Patches are drawn near muscles, and the Dice loss is generous, so a network draws them some per cent too large.

    After the last epoch, an RSUNet's background logit is raised until it outlines as much as the labels do.
    """

    def __init__(self, *, model: MuscleModel, cases: Sequence[Record], reader: CaseReader) -> None:
        self.model, self.cases, self.reader = model, cases, reader

    def attach(self, engine: Engine) -> None:
        is_last = Events.EPOCH_COMPLETED(event_filter=lambda engine, epoch: epoch == engine.state.max_epochs)
        engine.add_event_handler(is_last, self.balance)

    def balance(self) -> None:
        network = self.model.get_submodule("outliner")
        if not isinstance(network, RSUNet) or network.head.bias is None:
            return
        runnable, excesses = RunnableModel(self.model, network.head.bias.device), []
        for record in self.cases[:: -(-len(self.cases) // _MAX_CASES)]:
            with suppress(NoJawsError):
                excesses.append(_excess(runnable, self.reader(record)))
        if excesses:
            offset = float(_OFFSETS[np.abs(np.median(excesses, axis=0)).argmin()])
            network.head.bias.data.view(8, -1)[:, 0] += offset
            logger.info("The background's logit is raised by %.2f, so that volumes match the labels'.", offset)


def _excess(model: RunnableModel, case: LabelledCase) -> np.ndarray:
    """For each offset, the share by which the volume that is outlined exceeds the labels'."""
    crop = crop_to_jaws(case.scan, model)
    image = model.about.outliner.window(torch.from_numpy(crop.image_hu).to(model.device))[None, None]
    logits = predict(image, model.outliner, muscles_of(model.about), "mirror")[0]
    margins = (logits[1:].amax(0) - logits[0]).float().cpu().numpy()[~case.ignored_on(crop.grid)]
    labelled = resample(case.labels.values > 0, case.labels.grid, crop.grid).sum()
    outlined = (margins[margins > _OFFSETS[0], None] > _OFFSETS).sum(axis=0)
    return np.asarray(outlined / max(labelled, 1) - 1)
