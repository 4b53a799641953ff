"""Segmenting, training and choosing the next scan, as MONAI Label's tasks."""

import tempfile
import uuid
from pathlib import Path
from typing import Any

import numpy as np
from fastapi import HTTPException
from monailabel.interfaces.datastore import Datastore, DefaultLabelTag
from monailabel.interfaces.tasks.infer_v2 import InferTask, InferType
from monailabel.interfaces.tasks.strategy import Strategy
from monailabel.interfaces.tasks.train import TrainTask

from ...core.errors import InputError, MastisegError
from ...core.options import as_flag
from ...core.structures import MUSCLES
from ...io.read.scans import read_scan
from ...io.write.to_nifti import write_mask
from ...io.write.to_nrrd import write_seg_nrrd
from ...io.write.to_text import write_json
from ..bundle.workflow import run_config
from .models import LATEST, SHIPPED, Models


def _chosen(request: dict[str, Any], key: str, default: Any) -> Any:
    """A client sends a drop-down's choice, or its whole list if the user left it alone."""
    value = request.get(key, default)
    return value[0] if isinstance(value, list) else value


class Segment(InferTask):
    def __init__(self, models: Models) -> None:
        labels = {muscle.name: muscle.value for muscle in MUSCLES}
        config = {"weights": [LATEST, SHIPPED], "accept_doubtful": False}
        super().__init__(InferType.SEGMENTATION, labels, 3, "The eight muscles of mastication on CT or CBCT", config)
        self.models = models

    def is_valid(self) -> bool:
        return True

    def __call__(self, request: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        which = _chosen(request, "weights", LATEST)
        try:
            result = self.models.segmenter(which).outline(read_scan(request["image"]))
            accepted = as_flag("accept_doubtful", request.get("accept_doubtful", False))
            if not result.checks.passed and not accepted:
                failures = "; ".join(result.checks.failures)
                raise InputError(f"it has doubtful muscles: {failures}. To correct them, tick accept_doubtful")
        except MastisegError as error:
            raise HTTPException(422, str(error)) from error  # Slicer shows this text; other errors reach it bare.
        # Slicer asks for NRRD, and takes the segments' names and colours from a file that ends in .seg.nrrd.
        wanted = str(request.get("result_extension") or request["image"]).lower()
        suffix = ".seg.nrrd" if wanted.endswith(".nrrd") else ".nii" if wanted.endswith(".nii") else ".nii.gz"
        path = Path(tempfile.gettempdir(), uuid.uuid4().hex + suffix)
        if suffix == ".seg.nrrd":
            write_seg_nrrd(path, result.labels)
        else:
            write_mask(path, result.mask_with_doubtful, result.scan)
        checks = result.checks.as_json()
        return str(path), {"label_names": self.labels, "weights": self.models.name(which), "checks": checks}


class FineTune(TrainTask):
    def __init__(self, models: Models) -> None:
        super().__init__("Fine-tune on the submitted labels")
        self.models = models

    def config(self) -> dict[str, Any]:
        return {"max_epochs": 4, "epoch_length": 100, "val_split": 0.0, "start_from": [LATEST, SHIPPED]}

    def __call__(self, request: dict[str, Any], datastore: Datastore) -> dict[str, Any]:
        settings = {key: _chosen(request, key, _chosen(self.config(), key, None)) for key in self.config()}
        cases = [self._case(datastore, image) for image in datastore.get_labeled_images()]
        if not cases:
            raise InputError("no label has been submitted yet")
        run = self.models.new_run()
        write_json(run / "datalist.json", cases)
        overrides = {
            "dataset_dir": str(run / "datalist.json"),
            "output_dir": str(run),
            "finetune": str(self.models.weights(settings["start_from"])),
            "epochs": int(settings["max_epochs"]),
            "epoch_length": int(settings["epoch_length"]),
            "hold_out": max(float(settings["val_split"]), 0.0) if len(cases) > 1 else [],
        }
        run_config(["train.json"], overrides)
        self.models.finish(run)
        return {"weights": run.name, "cases": len(cases)}

    @staticmethod
    def _case(datastore: Datastore, image: str) -> dict[str, Any]:
        label = datastore.get_label_by_image_id(image, DefaultLabelTag.FINAL)
        # Slicer numbers the segments in the order of its list, and says in label_info which is which.
        segments = datastore.get_label_info(label, DefaultLabelTag.FINAL).get("label_info") or []
        return {
            "image": datastore.get_image_uri(image),
            "label": datastore.get_label_uri(label, DefaultLabelTag.FINAL),
            "label_names": {str(segment["idx"]): segment["name"] for segment in segments},
        }


class LeastCertain(Strategy):
    """Picks the unlabelled scan of which the current model is least sure. Each is scored once for each model."""

    def __init__(self, models: Models) -> None:
        super().__init__("The scan that the model is least sure of")
        self.models = models

    def __call__(self, request: dict[str, Any], datastore: Datastore) -> dict[str, Any] | None:
        images = datastore.get_unlabeled_images(request.get("label_tag"), request.get("labels"))
        scores = {image: self._certainty(datastore, image) for image in sorted(images)}
        usable = {image: value for image, value in scores.items() if value is not None}
        return {"id": min(usable, key=usable.__getitem__)} if usable else None

    def _certainty(self, datastore: Datastore, image: str) -> float | None:
        """None for a scan that is refused, since it has nothing to correct."""
        known = datastore.get_image_info(image).get("mastiseg", {})
        if known.get("weights") != self.models.name():
            try:
                result = self.models.segmenter().outline(read_scan(datastore.get_image_uri(image)))
                certainty = float(np.mean(list(result.certainty.values())))
            except InputError:
                certainty = None
            known = {"weights": self.models.name(), "certainty": certainty}
            datastore.update_image_info(image, {"mastiseg": known})
        return known["certainty"]
