"""A labelled head in the head's own frame, as the atlas and the average head take it."""

from dataclasses import dataclass

import numpy as np

from ...core.errors import InputError, naming
from ...core.geometry import Grid
from ...io.read.datasets import Record
from ...io.read.labels import read_labels
from ...io.read.scans import read_scan
from ...pipeline.step1_locate.pose import centroids_mm, head_pose
from ...training.data.prepare import prepare_volume


@dataclass(frozen=True, eq=False)
class Head:
    image_hu: np.ndarray
    labels: np.ndarray
    grid: Grid
    """In the frame of a head of average size."""


def read_head(record: Record, *, margin_mm: float) -> Head:
    """A case's muscles and a margin around them, at about 1 mm."""
    scan = read_scan(record["image"])
    labels = read_labels(record["label"], scan=scan, names=record.get("label_names"))
    with naming(record["label"]):
        if len(labels.boxes) < 4:
            raise InputError("it outlines fewer than four muscles, too few to tell how its head lies")
        volume = prepare_volume(scan, labels, spacing_mm=1, calibrate=True, margin_mm=margin_mm)
    to_head = head_pose(centroids_mm(labels), scale=True)
    return Head(volume.image.numpy(), volume.label.numpy(), volume.grid.moved(to_head))
