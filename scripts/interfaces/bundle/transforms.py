"""The pipeline's steps as MONAI transforms and an inferer, which MONAI Label and Deploy call one by one."""

from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from monai.data import MetaTensor
from monai.inferers import Inferer
from monai.transforms import Transform
from torch import Tensor

from ...core.geometry import Grid
from ...core.scan import Scan
from ...core.segmentation import FailedChecksError
from ...io.read.scans import read_scan
from ...networks.device import for_inference, pick_device
from ...networks.model import MuscleNet
from ...pipeline.segmenter import muscles_of
from ...pipeline.step1_locate.crop import crop_to_jaws
from ...pipeline.step2_outline.draw import draw
from ...pipeline.step2_outline.predict import require_augmentation, score
from ...pipeline.step3_check.conclusion import conclude


class LoadImageScand(Transform):
    """Read the file, folder or zip in ``image``. Its name lets MONAI Deploy leave it out."""

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        image = data["image"]
        return {**data, "image": image if isinstance(image, Scan | Tensor) else read_scan(image)}


class CropToJawsd(Transform):
    """Replace ``image``, a scan or a MetaTensor, by the box around its jaws; keep ``scan`` and ``crop``."""

    def __init__(self, *, network: MuscleNet, device: str = "auto") -> None:
        self.network = for_inference(network, pick_device(device))

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        scan = data["image"]
        if isinstance(scan, MetaTensor):
            shape = tuple(scan.shape[-3:])
            scan = Scan(scan.as_tensor().cpu().numpy().reshape(shape), Grid(shape, np.asarray(scan.affine, float)))
        crop = crop_to_jaws(scan, self.network)
        # MONAI Label takes the geometry of the mask that it writes from this entry.
        meta = {"affine": scan.grid.affine, "original_affine": scan.grid.affine, "spatial_shape": scan.grid.shape}
        image = torch.from_numpy(crop.image_hu)[None]
        return {**data, "image": image, "image_meta_dict": meta, "scan": scan, "crop": crop}


class MuscleInferer(Inferer):
    """Scales the grey values as the network's own checkpoint says, and scores the whole box at once."""

    def __init__(self, *, augment: str) -> None:
        require_augmentation(augment)
        self.augment = augment
        self._folded: WeakKeyDictionary[MuscleNet, MuscleNet] = WeakKeyDictionary()

    def __call__(self, inputs: Tensor, network: Any, *args: Any, **kwargs: Any) -> Tensor:
        if network not in self._folded:
            self._folded[network] = for_inference(network, inputs.device)
        return score(inputs, self._folded[network], self.augment)


class DrawMusclesd(Transform):
    """Replace the scores in ``pred`` by the checked mask on the scan's grid, or raise FailedChecksError."""

    def __init__(self, *, network: MuscleNet, muscles: str | None = None) -> None:
        self.muscles = muscles_of(network, muscles)

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        scan, crop = data["scan"], data["crop"]
        outline = draw(data["pred"], crop.grid, scan.grid, self.muscles)
        result = conclude(scan, outline, self.muscles, crop.jaws.to_head)
        if not result.checks.passed:
            raise FailedChecksError(result)
        mask = MetaTensor(torch.from_numpy(result.mask)[None], affine=torch.tensor(scan.grid.affine))
        return {**data, "pred": mask, "result": result}
