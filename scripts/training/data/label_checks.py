"""Reading a training case, and refusing it if its labels would teach the network something wrong."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from ...core.errors import InputError, NoJawsError, naming
from ...core.geometry import transform
from ...core.label_map import LabelMap
from ...core.resample import resample
from ...core.scan import Scan
from ...core.structures import MUSCLES, Muscle
from ...io.read.datasets import Record
from ...io.read.labels import on_grid, read_labels
from ...io.read.scans import read_scan
from ...pipeline.step1_locate.intensity import AIR_HU
from ...pipeline.step1_locate.pose import centroids_mm, head_pose, rotation_degrees
from .prepare import intensity_scale_at

_SOFT_TISSUE_HU = (-300, 400)
_MIN_SOFT_SHARE = 0.85
_MAX_MISPLACEMENT_MM = 25.0
_MAX_ROTATION_DEGREES = 60.0
_MIN_UNLABELLED_ML = 1.5


def read_case(
    record: Record, muscles: tuple[Muscle, ...], *, teacher: Callable[[Scan], LabelMap], fill: bool
) -> tuple[Scan, LabelMap]:
    """A case's scan and the labels of these muscles, checked.

    A muscle without a label is either outside the scan or was not outlined; ``teacher``, a trained
    model, tells which. With ``fill`` its outline stands in for the missing one.
    """
    scan = read_scan(Path(record["image"]))
    path = Path(record["label"])
    labels = read_labels(path, scan=scan, names=record.get("label_names"))
    labels = LabelMap(np.where(labels.values <= len(muscles), labels.values, 0), labels.grid)
    with naming(path):
        if not labels.boxes:
            raise InputError(f"it outlines none of {', '.join(muscle.name for muscle in muscles)}")
        _require_arrangement(labels)
        _require_soft_tissue(scan, labels)
        if len(labels.boxes) < len(muscles):
            labels = _complete(scan, labels, muscles, teacher, fill)
    return scan, labels


def _require_arrangement(labels: LabelMap) -> None:
    centroids = centroids_mm(labels)
    for muscle, centre in centroids.items():
        if muscle.side == "right" and muscle.twin in centroids and centre[0] < centroids[muscle.twin][0]:
            raise InputError(
                f"its {muscle.title} ({muscle.value}) lies on the patient's left; "
                "either the sides are swapped in the label or the header is mirrored"
            )
    if len(centroids) > 4:
        to_head = head_pose(centroids, scale=True)
        misplaced = max(np.linalg.norm(transform(to_head, at) - m.centre_mm) for m, at in centroids.items())
        if misplaced > _MAX_MISPLACEMENT_MM or rotation_degrees(to_head[:3, :3]) > _MAX_ROTATION_DEGREES:
            raise InputError(
                "its muscles do not lie as they do in an upright head; if its values are not mastiseg's, "
                "name them under 'labels' in dataset.json"
            )


def _require_soft_tissue(scan: Scan, labels: LabelMap) -> None:
    points_mm = np.vstack([labels.grid.crop(box).corners_mm() for box in labels.boxes.values()])
    if not scan.crop(scan.grid.box_around(points_mm)).voxels.size:
        raise InputError("its muscles lie outside the scan")
    scale = intensity_scale_at(scan, labels, calibrate=True)
    for muscle in labels.boxes:
        inside, grid = labels.part(muscle)
        coarse = grid.with_spacing(np.maximum(grid.spacing_mm, 1.5))
        values = scale.resample(scan, coarse)[resample(inside, grid, coarse) > 0.5]
        if values.size and np.mean((values > _SOFT_TISSUE_HU[0]) & (values < _SOFT_TISSUE_HU[1])) < _MIN_SOFT_SHARE:
            place = "air" if np.mean(values < AIR_HU / 2) > np.mean(values > _SOFT_TISSUE_HU[1]) else "bone"
            raise InputError(f"its {muscle.title} lies partly in {place}; it does not fit this scan")


def _complete(
    scan: Scan, labels: LabelMap, muscles: tuple[Muscle, ...], teacher: Callable[[Scan], LabelMap], fill: bool
) -> LabelMap:
    try:
        taught = teacher(scan)
    except NoJawsError as error:
        raise InputError(
            f"it lacks some muscles, and the model cannot tell whether the scan shows them: {error}"
        ) from error
    given = on_grid(labels, scan.grid).values.copy()
    for muscle in labels.boxes:
        under = np.bincount(taught.values[given == muscle.value], minlength=len(MUSCLES) + 1)
        if under[1:].max() > under[muscle.value] and under[1:].max() > under.sum() / 4:
            raise InputError(f"its value {muscle.value} should be the {muscle.title}, but lies on another muscle")
    missing = [muscle for muscle in muscles if muscle not in labels.boxes and muscle in taught.boxes]
    if not fill and (shown := [m.name for m in missing if taught.volumes_ml[m] > _MIN_UNLABELLED_ML]):
        raise InputError(
            f"the scan shows {', '.join(shown)}, which it does not outline; "
            "fine-tune (finetune=true), or train the masseters alone (muscles=masseter)"
        )
    for muscle in missing if fill else []:
        given[(taught.values == muscle.value) & (given == 0)] = muscle.value
    return LabelMap(given, scan.grid)
