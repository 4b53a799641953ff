"""The way of a scan from file to checked mask. Every interface goes through these steps."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import torch

from ..core.errors import InputError, SettingError, naming
from ..core.files import sha256
from ..core.label_map import LabelMap
from ..core.landmarks import Points
from ..core.scan import Scan, frames_differ
from ..core.segmentation import FailedChecksError, Segmentation
from ..core.structures import MUSCLES, Muscle, muscle_set
from ..io.read.labels import on_grid
from ..io.read.scans import read_scan
from ..networks.checkpoint import load_model, weights_file
from ..networks.description import Description
from ..networks.inference import RunnableModel
from .step1_locate.crop import crop_to_jaws
from .step1_locate.jaws import find_jaws
from .step1_locate.marking import find_landmarks, given_landmarks
from .step1_locate.padding import with_dark_padding
from .step2_outline.apple_gpu import segmenting_device
from .step2_outline.draw import draw
from .step2_outline.predict import predict, require_augmentation
from .step3_check.conclusion import conclude
from .step3_check.findings import Inspection


class Segmenter:
    """Holds a loaded model, and segments any number of scans with it.

    Args:
        weights: a weights file or a training run's folder; by default the shipped weights.
        muscles: ``all`` or ``masseter``; by default all that the weights know.
        device: ``auto``, ``cpu``, ``cuda`` or another PyTorch device.
        augment: ``mirror`` for a second, mirrored pass; ``none`` for one pass; or ``full`` for six passes.
    """

    def __init__(
        self,
        *,
        weights: str | Path | None = None,
        muscles: str | None = None,
        device: str = "auto",
        augment: str = "mirror",
    ) -> None:
        require_augmentation(augment)
        self.weights, self.augment = weights_file(weights), augment
        model = load_model(self.weights)
        self.model = RunnableModel(model, segmenting_device(device, model))
        self.muscles = muscles_of(self.model.about, muscles)

    @cached_property
    def settings(self) -> dict[str, object]:
        """All that decides the mask, for the record of each case."""
        return method_settings(self.weights, self.muscles, self.augment)

    def __call__(self, scan: str | Path | Scan, *, series: int | None = None) -> Segmentation:
        """Segment a file, a DICOM folder or zip, or a scan in memory.

        Raises InputError if the scan is refused, and FailedChecksError if all that was outlined is doubtful.
        """
        source = "the scan" if isinstance(scan, Scan) else scan
        loaded = scan if isinstance(scan, Scan) else read_scan(Path(scan), series=series)
        with naming(source):
            result = self.outline(loaded)
        if not result.trusted.boxes:
            raise FailedChecksError(result, source)
        return result

    def outline(self, scan: Scan) -> Segmentation:
        """Segment a scan, and leave it to the caller to look at ``checks``."""
        about, crop = self.model.about, crop_to_jaws(scan, self.model)
        image = about.outliner.window(torch.from_numpy(crop.image_hu).to(self.model.device))[None, None]
        logits = predict(image, self.model.outliner, muscles_of(about), self.augment)[0]
        outline = draw(logits, crop.grid, scan.grid, muscles_of(about), self.muscles)
        return replace(conclude(scan, outline, self.muscles, crop.jaws.to_head), landmarks=crop.landmarks)

    def check_given(self, scan: Scan, labels: LabelMap, landmarks: Points | None = None) -> Segmentation:
        """Check a mask that the user gives. The networks only find the head's pose and, if not given, its landmarks."""
        placed = placed_on(scan, labels)
        to_head, marked, upright = None, None, with_dark_padding(scan.canonical())
        with suppress(InputError):
            to_head = find_jaws(upright, self.model).to_head
        if landmarks is not None:
            marked = given_landmarks(landmarks, scan, to_head)
        elif to_head is not None:
            marked = find_landmarks(upright, to_head, self.model)
        checks = Inspection(scan, placed, to_head).checks(tuple(placed.boxes))
        return Segmentation(scan, placed, checks, to_head, automatic=False, landmarks=marked)


def placed_on(scan: Scan, labels: LabelMap) -> LabelMap:
    """The user's mask on a scan's grid. One that cannot be this scan's is refused."""
    if not labels.boxes:
        raise InputError("it outlines no muscle")
    if frames_differ(labels.frame_of_reference, scan.frame_of_reference):
        raise InputError("it was drawn in another frame of reference than the scan's")
    placed = on_grid(labels, scan.grid)
    if sum(placed.volumes_ml.values()) < 0.9 * sum(labels.volumes_ml.values()):
        raise InputError("its muscles lie outside the scan, so it does not belong to it")
    return placed


def muscles_of(about: Description, wanted: str | None = None) -> tuple[Muscle, ...]:
    """The muscles to outline with a model; by default all that it knows."""
    # Looked up here and not by the description: MONAI Label keeps a model while it imports this package anew.
    table = {muscle.name: muscle for muscle in MUSCLES}
    known = tuple(table[name] for name in about.structures)
    muscles = known if wanted is None else muscle_set(wanted)
    if not set(muscles) <= set(known):
        raise SettingError("these weights know the masseters only, so muscles cannot be all")
    return muscles


def method_settings(weights: Path, muscles: tuple[Muscle, ...], augment: str) -> dict[str, object]:
    return {"weights_sha256": sha256(weights), "muscles": [m.name for m in muscles], "augment": augment}
