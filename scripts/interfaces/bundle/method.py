"""A config's preprocessing, inferer and postprocessing, as one way to outline a scan."""

from typing import Any

import torch
from monai.data import MetaTensor
from monai.inferers import Inferer
from monai.networks import eval_mode
from monai.transforms import Compose, ScaleIntensityRanged

from ...core.errors import blaming
from ...core.scan import Scan
from ...core.segmentation import Segmentation
from ...networks.checkpoint import weights_file
from ...networks.description import Window
from ...networks.model import MuscleModel
from ...pipeline.segmenter import method_settings, muscles_of
from .inferer import AugmentedInferer
from .running_config import resolved_parts
from .transforms import CHECKED_AT_THE_END, CropToJawsd, LoadImageScand, RefuseDoubtfuld, RestoreLabelsd, checked

_USUAL_STEPS = [LoadImageScand, CropToJawsd, ScaleIntensityRanged, AugmentedInferer, RestoreLabelsd, RefuseDoubtfuld]


class ConfiguredMethod:
    def __init__(
        self,
        *,
        preprocessing: Compose,
        inferer: Inferer,
        network: MuscleModel,
        postprocessing: Compose,
        device: torch.device,
        muscles: str | None = None,
    ) -> None:
        self.preprocessing, self.inferer, self.postprocessing = preprocessing, inferer, postprocessing
        self.network, self.device, self.muscles = network, device, muscles_of(network.about, muscles)
        self.settings: dict[str, object] = {}

    def note_settings(self, weights: str | None) -> None:
        """Find all that decides the mask. With the usual steps, that is what the command records too."""
        augment = getattr(self.inferer, "augment", "none")
        self.settings = method_settings(weights_file(weights), self.muscles, augment)
        if not self._has_usual_steps():
            places = ["network", "network_def", "model", "device", "torch_device", "output_dir"]
            self.settings["steps"] = resolved_parts(["preprocessing", "inferer", "postprocessing"], opaque=places)

    def outline(self, scan: Scan) -> Segmentation:
        with blaming("preprocessing"):
            data: Any = self.preprocessing({"image": scan.source, "scan": scan, CHECKED_AT_THE_END: True})
        image = data["image"]
        with blaming("inferer"), eval_mode(self.network):
            pred = self.inferer(image.as_subclass(torch.Tensor)[None].to(self.device), self.network)[0]
        with blaming("postprocessing"), torch.inference_mode():
            data["pred"] = MetaTensor(pred.as_subclass(torch.Tensor), meta=dict(getattr(image, "meta", {})))
            data = self.postprocessing(data)
        return checked(data, self.muscles)

    def _has_usual_steps(self) -> bool:
        steps: list[Any] = [
            *getattr(self.preprocessing, "transforms", ()),
            self.inferer,
            *getattr(self.postprocessing, "transforms", ()),
        ]
        if list(map(type, steps)) != _USUAL_STEPS:
            return False
        _, _, scale, inferer, restore, _ = steps
        window = Window(*(getattr(scale.scaler, name) for name in ("a_min", "a_max", "b_min", "b_max", "clip")))
        return (window, inferer.inferer, restore.muscles) == (self.network.about.outliner.window, None, self.muscles)
