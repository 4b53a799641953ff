"""A labelled head in the head's own frame, as the atlas and the average head take it."""

from dataclasses import dataclass, replace

import numpy as np

from ...core.errors import InputError, naming
from ...core.geometry import Grid
from ...io.read.datasets import Record
from ...io.read.labelled_case import read_labelled_case
from ...pipeline.step1_locate.pose import centroids_mm, head_pose
from ...training.data.prepare import AroundMuscles


@dataclass(frozen=True, eq=False)
class Head:
    image_hu: np.ndarray
    labels: np.ndarray
    grid: Grid
    """In the frame of a head of average size."""


def read_head(record: Record, *, margin_mm: float) -> Head:
    """A case's muscles and a margin around them, at about 1 mm."""
    case = read_labelled_case(record)
    labels = case.labels
    with naming(record["label"]):
        if len(labels.boxes) < 4:
            raise InputError("it outlines fewer than four muscles, too few to tell how its head lies")
        volume = AroundMuscles(margin_mm=margin_mm)(replace(case, ignored=None))
    to_head = head_pose(centroids_mm(labels), scale=True)
    return Head(volume.image, volume.label, volume.grid.moved(to_head))
