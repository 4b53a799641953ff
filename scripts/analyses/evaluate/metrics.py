"""How well a mask agrees with a reference. One search for nearest surface voxels feeds every distance."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial import KDTree

from ...core.errors import InputError
from ...core.geometry import Box, Grid
from ...core.label_map import LabelMap
from ...core.structures import MUSCLES, Muscle
from ...io.read.labels import on_grid

TOLERANCE_MM = 1.0
_MAX_PADDING_MM = 200.0


@dataclass(frozen=True)
class Metrics:
    """One muscle's measures; docs/validation.md defines each. A miss has Dice 0 and infinite distances."""

    muscle: str
    status: str
    """``found``; ``missed`` if only the reference has it; ``extra`` if only the prediction does."""
    dice: float = 0.0
    hd95_mm: float = math.inf
    recall: float | None = None
    precision: float | None = None
    hausdorff_mm: float = math.inf
    hd95_mean_of_directions_mm: float = math.inf
    average_surface_distance_mm: float = math.inf
    surface_distance_mean_of_directions_mm: float = math.inf
    surface_dice_1mm: float = 0.0
    average_hausdorff_mm: float = math.inf
    background_dice: float | None = None
    mean_dice_muscle_and_background: float | None = None
    mean_dice_both_sides_and_background: float | None = None
    revised_percent: float | None = None
    volume_ml: float = 0.0
    reference_volume_ml: float = 0.0
    volume_error_percent: float | None = None


def compare_masks(prediction: LabelMap | None, reference: LabelMap) -> list[Metrics]:
    """The measures, on the reference's own grid, of each muscle that either has. None predicts nothing."""
    predicted, reference = on_one_grid(prediction, reference)
    muscles = [muscle for muscle in MUSCLES if muscle in predicted.boxes or muscle in reference.boxes]
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        parts = dict(zip(muscles, pool.map(lambda m: _compare(predicted, reference, m), muscles), strict=True))
    return [_metrics(muscle, parts, reference.grid) for muscle in muscles]


def on_one_grid(prediction: LabelMap | None, reference: LabelMap) -> tuple[LabelMap, LabelMap]:
    """Both masks on the reference's own lattice."""
    if prediction is None:
        prediction = LabelMap(np.zeros(reference.grid.shape, np.uint8), reference.grid, {})
    reference = _with_room_for(prediction, reference)
    return on_grid(prediction, reference.grid), reference


def _with_room_for(prediction: LabelMap, reference: LabelMap) -> LabelMap:
    """A reference that was cropped to its own outlines is padded, or errors outside them would be cut off."""
    if reference.grid.matches(prediction.grid):
        return reference
    corners_mm = [prediction.grid.crop(box).corners_mm() for box in prediction.boxes.values()]
    grid = Grid.around(np.vstack([*corners_mm, reference.grid.corners_mm()]), reference.grid.affine)
    if (np.subtract(grid.shape, reference.grid.shape) * grid.spacing_mm).max() > _MAX_PADDING_MM:
        raise InputError("the masks lie far apart, so their headers are not of the same scan")
    values = np.zeros(grid.shape, np.uint8, order="F")
    values[grid.box_around(reference.grid.corners_mm())] = reference.values
    return LabelMap(values, grid)


@dataclass(frozen=True)
class _Part:
    predicted: int
    true: int
    shared: int
    on_twin: int
    """Voxels that the prediction gives this muscle and the reference its twin."""
    distances: dict[str, float]

    @property
    def dice(self) -> float:
        return 2 * self.shared / (self.predicted + self.true)


def _compare(prediction: LabelMap, reference: LabelMap, muscle: Muscle) -> _Part:
    boxes = [labels.boxes[muscle] for labels in (prediction, reference) if muscle in labels.boxes]
    box: Box = tuple(
        slice(min(s.start for s in sides), max(s.stop for s in sides)) for sides in zip(*boxes, strict=True)
    )
    # Transposed, the usual Fortran-ordered mask is read in the order of memory.
    ours, theirs, twin = np.zeros((3, *(side.stop - side.start + 2 for side in box[::-1])), bool)
    for mask, labels, which in (
        (ours, prediction, muscle),
        (theirs, reference, muscle),
        (twin, reference, muscle.twin),
    ):
        np.equal(labels.values[box].T, which.value, out=mask[1:-1, 1:-1, 1:-1])
    counts = [int(np.count_nonzero(each)) for each in (ours, theirs, ours & theirs)]
    on_twin = int(np.count_nonzero(ours & twin))
    distances = _distances(ours, theirs, reference.grid.affine[:3, 2::-1]) if len(boxes) == 2 else {}
    return _Part(counts[0], counts[1], counts[2], on_twin, distances)


def _distances(ours: np.ndarray, theirs: np.ndarray, steps_mm: np.ndarray) -> dict[str, float]:
    our_edge, their_edge = _edge(ours), _edge(theirs)

    def points(mask: np.ndarray) -> np.ndarray:
        return np.column_stack(np.unravel_index(np.flatnonzero(mask), mask.shape)) @ steps_mm.T

    def tree(edge: np.ndarray) -> KDTree:
        return KDTree(points(edge), leafsize=32, balanced_tree=False, compact_nodes=False)

    our_tree, their_tree = tree(our_edge), tree(their_edge)
    coinciding = np.zeros(np.count_nonzero(our_edge & their_edge))
    outside = their_tree.query(points(our_edge & ~theirs))[0]
    out = np.concatenate([coinciding, outside, their_tree.query(points(our_edge & theirs & ~their_edge))[0]])
    back = np.concatenate([coinciding, our_tree.query(points(their_edge & ~our_edge))[0]])
    deep_outside = their_tree.query(points(ours & ~our_edge & ~theirs))[0]
    both, percentiles = np.concatenate([out, back]), [np.percentile(each, 95) for each in (out, back)]
    distances = {
        "hd95_mm": max(percentiles),
        "hausdorff_mm": both.max(),
        "hd95_mean_of_directions_mm": np.mean(percentiles),
        "average_surface_distance_mm": both.mean(),
        "surface_distance_mean_of_directions_mm": (out.mean() + back.mean()) / 2,
        "surface_dice_1mm": (both <= TOLERANCE_MM + 1e-6).mean(),
        "average_hausdorff_mm": (outside.sum() + deep_outside.sum()) / np.count_nonzero(ours),
    }
    return {name: float(value) for name, value in distances.items()}


def _edge(mask: np.ndarray) -> np.ndarray:
    """The voxels of a C-ordered mask that have a face on something else. The array's own faces must be empty."""
    flat, core = mask.ravel(), mask.flatten()
    for step in mask.strides:
        core[step:] &= flat[:-step]
        core[:-step] &= flat[step:]
    return mask ^ core.reshape(mask.shape)


def _metrics(muscle: Muscle, parts: dict[Muscle, _Part], grid: Grid) -> Metrics:
    part = parts[muscle]
    pair = [parts[each] for each in (muscle, muscle.twin) if each in parts]
    # As in the first paper, the background is all but the two muscles of a kind.
    ours, theirs = grid.size - sum(p.predicted for p in pair), grid.size - sum(p.true for p in pair)
    background = 2 * (ours + theirs - grid.size + sum(p.shared + p.on_twin for p in pair)) / max(ours + theirs, 1)
    return Metrics(
        muscle=muscle.name,
        status="found" if part.predicted and part.true else "missed" if part.true else "extra",
        dice=part.dice,
        recall=part.shared / part.true if part.true else None,
        precision=part.shared / part.predicted if part.predicted else 0.0,
        background_dice=background,
        mean_dice_muscle_and_background=(part.dice + background) / 2,
        mean_dice_both_sides_and_background=(sum(p.dice for p in pair) + background) / (len(pair) + 1),
        revised_percent=100 * (part.predicted + part.true - 2 * part.shared) / part.true if part.true else None,
        volume_ml=part.predicted * grid.voxel_ml,
        reference_volume_ml=part.true * grid.voxel_ml,
        volume_error_percent=100 * (part.predicted / part.true - 1) if part.true else None,
        **part.distances,
    )
