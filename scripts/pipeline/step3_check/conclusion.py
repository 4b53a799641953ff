"""From an outline to a checked result."""

import numpy as np

from ...core.errors import NoJawsError
from ...core.scan import Scan
from ...core.segmentation import Segmentation
from ...core.structures import Muscle
from ..step2_outline.draw import Outline
from .findings import Inspection

MIN_TOTAL_ML = 1.0


def conclude(scan: Scan, outline: Outline, muscles: tuple[Muscle, ...], to_head: np.ndarray | None) -> Segmentation:
    """Refuse an outline that is empty, and check any other."""
    if sum(outline.labels.volumes_ml.values()) < MIN_TOTAL_ML:
        raise NoJawsError("it shows none of the muscles, or its field of view is too small to outline them")
    inspection = Inspection(scan, outline.labels, to_head, outline.at_box_edge, outline.expected_dice)
    return Segmentation(scan, outline.labels, inspection.checks(muscles), to_head, inspection.certainty)
