"""From an outline to a checked result."""

import numpy as np

from ...core.errors import InputError, NoJawsError
from ...core.scan import Scan
from ...core.segmentation import Segmentation
from ...core.structures import Muscle
from ..step2_outline.draw import Outline
from .findings import check_mask

MIN_TOTAL_ML = 1.0


def conclude(scan: Scan, outline: Outline, muscles: tuple[Muscle, ...], to_head: np.ndarray | None) -> Segmentation:
    """Refuse an outline that is empty or rests on missing slices, and check any other."""
    labels = outline.labels
    if sum(labels.volumes_ml.values()) < MIN_TOTAL_ML:
        raise NoJawsError("it shows none of the muscles, or too little of them to outline")
    for gap in scan.gaps:
        for muscle in labels.boxes:
            if gap.touches(*labels.part(muscle)):
                raise InputError(f"{gap.description}, where the {muscle.title} lies")
    checks = check_mask(
        scan, labels, muscles, to_head=to_head, certainty=outline.certainty, at_box_edge=outline.at_box_edge
    )
    return Segmentation(scan, labels, muscles, checks, to_head, outline.certainty)
