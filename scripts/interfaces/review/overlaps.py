"""Muscles that share voxels, as a clinic's structures may. The viewer shows one in each, and a save must keep both."""

from collections.abc import Sequence

import numpy as np

from ...core.label_map import LabelMap
from .brush import box_of_both, swept
from .edits import Edit, Removal, Stroke


def with_overlaps(shown: LabelMap, saved: LabelMap, edits: Sequence[Edit]) -> LabelMap:
    """The edited labels, with the voxels that other muscles hid in the saved ones and that no edit has taken."""
    parts = {muscle: (box, shown.part(muscle)[0]) for muscle, box in shown.boxes.items()}
    for muscle in saved.own_masks:
        box = box_of_both(saved.boxes[muscle], shown.boxes.get(muscle, saved.boxes[muscle]))
        hidden = saved.mask_over(muscle, box) & (saved.values[box] != muscle.value)
        for edit in edits:
            if edit == Removal(muscle.name):
                hidden[:] = False
            elif isinstance(edit, Stroke) and (not edit.spare_muscles or (edit.erase and edit.muscle == muscle.name)):
                hidden &= ~swept(saved.grid.crop(box), np.array(edit.points_mm, float), edit.radius_mm)
        parts[muscle] = (box, hidden | shown.mask_over(muscle, box))
    return LabelMap.from_parts(shown.grid, parts)
