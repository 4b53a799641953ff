"""The upright grid on which a case is shown, and its labels on that grid."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ....core.geometry import Box, Grid, affine_from, canonical, transform
from ....core.resample import slowest_first
from ....core.sample import Sampler, affine_indices
from ....core.segmentation import Segmentation
from ....core.structures import Muscle
from ...step1_locate.pose import upright_axes

_TURNED_COST = 3
"""A voxel of a rotated view takes about this many times as long to make."""
_SURFACE_POINTS_MM = 2.0
_SLAB_VOXELS = 1 << 18


def view_grid(result: Segmentation, margin_mm: float, max_voxels: int, also_mm: np.ndarray | None = None) -> Grid:
    """The box around a case's muscles and any further points.

    Its voxels are the scan's own, or every n-th of them, unless the head has to be turned upright.
    """
    own = result.scan.canonical().grid
    axes = upright_axes(own, result.to_head)
    points_mm = np.vstack([_muscle_points_mm(result), np.empty((0, 3)) if also_mm is None else also_mm])
    points_mm = own.to_patient(own.to_index(points_mm).clip(0, np.array(own.shape) - 1))
    if np.allclose(axes.T @ own.axes, np.eye(3), atol=0.01):
        box = own.crop(own.box_around(Grid.around(points_mm, own.affine).corners_mm(margin_mm)))
        steps = np.ones(3, int)
        while box.size / steps.prod() > max_voxels:
            coarser_mm = (steps + 1) * own.spacing_mm
            steps += coarser_mm < 1.05 * coarser_mm.min()
        return every_nth(box, steps)
    left, _, right = np.linalg.svd(axes)  # A sheared scan's own axes are not square.
    box = Grid.around(points_mm, affine_from(left @ right, points_mm[0])).widened(margin_mm)
    return box.with_spacing(max(own.spacing_mm.min(), (box.size * _TURNED_COST / max_voxels) ** (1 / 3)))


def usual_places_mm(result: Segmentation, muscle: Muscle) -> np.ndarray:
    """Where the skull puts a muscle's middle and then its ends; the scan's middle if the pose is not known."""
    if result.to_head is None:
        return result.scan.grid.corners_mm().mean(axis=0, keepdims=True)
    return transform(np.linalg.inv(result.to_head), [muscle.centre_mm, *muscle.ends_mm])


def every_nth(grid: Grid, steps: np.ndarray) -> Grid:
    """Each voxel that is kept will be averaged with its neighbours, so it must have them."""
    return grid.crop(tuple(slice(step // 2, -(step // 2) or None, step) for step in steps))


def own_voxels(source: Grid, target: Grid) -> Box | None:
    """The slices, with their steps, that cut a view's grid out of a canonical one; None if the view is turned."""
    steps = np.maximum(target.spacing_mm / source.spacing_mm, 1).round().astype(int)
    starts = source.to_index(target.affine[:3, 3]).round().astype(int).clip(0)
    box = tuple(map(slice, starts, starts + steps * (np.array(target.shape) - 1) + 1, steps))
    return box if source.crop(box).matches(target) else None


def labels_on(values: np.ndarray, source: Grid, target: Grid) -> np.ndarray:
    """The label of the nearest voxel, for each voxel of a view's grid or a part of it."""
    values, source = canonical(values, source)
    if box := own_voxels(source, target):
        return np.array(values[box], order="F")
    return turned(values, source, target, Sampler.nearest)


def turned(array: np.ndarray, source: Grid, target: Grid, read: Callable[[Sampler, Tensor], Tensor]) -> np.ndarray:
    """An array on a grid with other axes, in Fortran order. It is copied once, and read a slab at a time."""
    result, box = np.zeros(target.shape, array.dtype, order="F"), source.box_around(target.corners_mm())
    if not (array[box].size and result.size):
        return result
    order = slowest_first(array)
    volume = torch.from_numpy(array[box].transpose(order).copy())
    to_volume = np.linalg.inv(source.crop(box).affine)[[*order, 3]]
    count = max(_SLAB_VOXELS // result[..., 0].size, 1)
    for start in range(0, target.shape[2], count):
        slab = target.crop(there := np.s_[:, :, start : start + count])
        indices = affine_indices(to_volume @ slab.affine[:, [2, 1, 0, 3]], slab.shape[::-1])
        result[there] = read(Sampler(indices, volume.shape), volume).numpy().T
    return result


def _muscle_points_mm(result: Segmentation) -> np.ndarray:
    """Points all over the muscles, and the middle of any doubtful one that was not found."""
    labels = result.labels
    steps = tuple(slice(None, None, max(int(_SURFACE_POINTS_MM / size), 1)) for size in labels.grid.spacing_mm)
    points_mm = [usual_places_mm(result, m)[:1] for m in result.checks.judged("doubtful") if m not in labels.boxes]
    for muscle, box in labels.boxes.items():
        part = labels.grid.crop(box)
        indices = np.argwhere(labels.values[box][steps] == muscle.value)
        # The box's own faces stand for a tip that is too thin to be met.
        faces = (np.array(part.shape) - 1) / 2 * (1 + np.vstack([np.eye(3), -np.eye(3)]))
        points_mm += [part.crop(steps).to_patient(indices), part.to_patient(faces)]
    return np.vstack(points_mm or [usual_places_mm(result, muscle) for muscle in result.muscles])
