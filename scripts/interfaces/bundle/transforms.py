"""The pipeline's steps as MONAI transforms, which MONAI Label and Deploy call one by one.

Beside ``image`` and ``pred``, they hand on ``scan`` (as it was read), ``to_head``, ``landmarks`` and ``outline``.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from monai.data import MetaTensor
from monai.transforms import MapTransform

from ...core.errors import SettingError
from ...core.geometry import Grid
from ...core.resample import resample
from ...core.scan import Scan
from ...core.segmentation import FailedChecksError, Segmentation
from ...core.structures import Muscle
from ...io.read.labels import on_grid
from ...io.read.scans import read_scan
from ...networks.device import pick_device
from ...networks.inference import RunnableModel
from ...networks.model import MuscleModel
from ...pipeline.segmenter import muscles_of
from ...pipeline.step1_locate.crop import crop_to_jaws
from ...pipeline.step2_outline.draw import Outline, draw
from ...pipeline.step3_check.conclusion import conclude
from .meta_tensors import file_entries, grid_of, in_ras, intensities_of, labels_of, on_own_grid, scan_of

CHECKED_AT_THE_END = "checked_at_the_end"
"""An evaluator sets this entry to say that it will check ``pred`` itself, after the last transform."""


def trained_model(network: Any) -> MuscleModel:
    """``network_def`` itself, if it came from a weights file. Any other would run with random weights."""
    if not hasattr(network, "about"):
        raise SettingError(
            "network_def comes from the weights file here; train that network, and name its run as weights"
        )
    return network


class LoadImageScand(MapTransform):
    """Read the file, DICOM folder or zip in ``image``, with its true geometry.

    MONAI Deploy leaves it out, by its name.
    """

    def __init__(self) -> None:
        super().__init__("image")

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        if isinstance(path := data["image"], torch.Tensor):
            return dict(data)
        scan = data.get("scan") or read_scan(path)
        return {**data, "image": on_own_grid(intensities_of(scan), scan.grid, path), "scan": scan}


class CropToJawsd(MapTransform):
    """Replace ``image`` by the box around its jaws: upright, at the model's spacing, and in HU."""

    def __init__(self, *, model: MuscleModel, device: str | torch.device = "auto") -> None:
        super().__init__("image")
        self.model = RunnableModel(model, pick_device(device))

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        image = data["image"]
        given = scan_of(image)
        crop = crop_to_jaws(given, self.model)
        scan = data.get("scan") or _as_loaded(given, image.meta)
        # Hosts take the geometry of the mask that they write from the original entries.
        meta = file_entries(scan.grid, image.meta.get("filename_or_obj"))
        box = MetaTensor(torch.from_numpy(crop.image_hu)[None], torch.tensor(crop.grid.affine), meta)
        return {**data, "image": box, "scan": scan, "to_head": crop.jaws.to_head, "landmarks": crop.landmarks}


class RestoreLabelsd(MapTransform):
    """Replace the logits, probabilities or labels in ``pred`` by the label map on the scan's own grid."""

    def __init__(self, *, model: MuscleModel, muscles: str | None = None) -> None:
        super().__init__("pred")
        self.classes, self.muscles = muscles_of(model.about), muscles_of(model.about, muscles)

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        pred, image, scan = data["pred"].as_subclass(torch.Tensor), data["image"], data["scan"]
        if len(pred) == 1:
            pred = pred == torch.arange(len(self.classes) + 1, device=pred.device).view(-1, 1, 1, 1)
        if pred.shape != (len(self.classes) + 1, *image.shape[1:]):
            raise SettingError("RestoreLabelsd needs pred on the grid of image, with a channel for each class")
        sample = pred[:, ::4, ::4, ::4].float()
        logits = pred.float().clamp(min=1e-6).log() if sample.min() >= 0 and sample.max() <= 1 else pred
        outline = draw(logits, grid_of(image), scan.grid, self.classes, self.muscles)
        mask = on_own_grid(outline.labels.values, scan.grid, image.meta.get("filename_or_obj"))
        return {**data, "pred": mask, "outline": outline, "muscles": self.muscles}


class RefuseDoubtfuld(MapTransform):
    """Raise FailedChecksError if ``pred`` fails its checks, so that a host never serves it as sound."""

    def __init__(self) -> None:
        super().__init__("pred")

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        if not data.get(CHECKED_AT_THE_END) and not (result := checked(data, data["muscles"])).checks.passed:
            raise FailedChecksError(result)
        return dict(data)


def checked(data: Mapping[str, Any], muscles: tuple[Muscle, ...]) -> Segmentation:
    """The label map in ``pred``, whatever has been done to it, with the outcome of its checks."""
    scan = data["scan"]
    labels = on_grid(labels_of(data["pred"], scan.grid), scan.grid).only(muscles)
    drawn: Outline = data.get("outline") or Outline(labels, {})
    result = conclude(scan, replace(drawn, labels=labels), muscles, data.get("to_head"))
    return replace(result, landmarks=data.get("landmarks"))


def _as_loaded(scan: Scan, meta: Mapping[str, Any]) -> Scan:
    """The scan on the grid of its file, if a transform has since put it on another."""
    if "original_affine" not in meta or "spatial_shape" not in meta:
        return scan
    grid = Grid(tuple(int(size) for size in meta["spatial_shape"]), in_ras(meta["original_affine"], meta))
    return (
        scan
        if grid.matches(scan.grid)
        else Scan(resample(scan.voxels, scan.grid, grid, fill=float(scan.voxels.min())), grid)
    )
