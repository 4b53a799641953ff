"""Using an Apple GPU, for which PyTorch has some 3D operators only in its later releases."""

import torch

from ...core.structures import MUSCLES
from ...networks.device import pick_device
from ...networks.inference import runnable
from ...networks.model import MuscleModel
from .predict import predict

_TRIAL_SHAPE = (1, 1, 18, 20, 22)
_MAX_LOGIT_ERROR = 0.05


def segmenting_device(name: str, model: MuscleModel) -> torch.device:
    """The named device. ``auto`` is an Apple GPU if there is one that passes a trial."""
    apple = torch.device("mps")
    if name == "auto" and torch.backends.mps.is_available() and answers_as_the_cpu(model, apple):
        return apple
    return pick_device(name)


def answers_as_the_cpu(model: MuscleModel, device: torch.device) -> bool:
    """Whether a device has every operator of an augmented pass, and gives the same logits for a small image."""
    image = torch.rand(_TRIAL_SHAPE, generator=torch.Generator().manual_seed(0))
    classes = MUSCLES[: len(model.about.structures)]

    def logits_on(where: torch.device) -> torch.Tensor:
        outliner = runnable(model.get_submodule("outliner"), model.about.outliner, where)
        return predict(image.to(where), outliner, classes, "full").cpu()

    try:
        return torch.allclose(logits_on(device), logits_on(torch.device("cpu")), atol=_MAX_LOGIT_ERROR)
    except (RuntimeError, TypeError):  # A missing operator raises NotImplementedError, which is the first of these.
        return False
