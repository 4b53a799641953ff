"""The bundle's own inferer."""

from functools import partial
from typing import Any

from monai.inferers import Inferer
from torch import Tensor

from ...networks.inference import runnable_outliner
from ...networks.model import MuscleModel
from ...pipeline.segmenter import muscles_of
from ...pipeline.step2_outline.predict import predict, require_augmentation


class AugmentedInferer(Inferer):
    """Runs the outliner in its fastest form, with test-time augmentation.

    Args:
        model: says which classes are twins.
        augment: ``none``, ``mirror`` or ``full``.
        inferer: another inferer, such as a SlidingWindowInferer, to run each view with.
    """

    def __init__(self, *, model: MuscleModel, augment: str, inferer: Inferer | None = None) -> None:
        require_augmentation(augment)
        self.classes, self.augment, self.inferer = muscles_of(model.about), augment, inferer

    def __call__(self, inputs: Tensor, network: Any, *args: Any, **kwargs: Any) -> Tensor:
        # Made anew for each scan, since training and hosts change the weights between calls. TorchScript has no about.
        if hasattr(network, "about"):
            network = runnable_outliner(network, inputs.device)
        run = partial(self.inferer, network=network) if self.inferer else network
        return predict(inputs.as_subclass(Tensor), run, self.classes, self.augment)
