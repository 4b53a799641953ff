"""Refusing a training case whose labels would teach the network something wrong."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...core.errors import InputError, NoJawsError, naming
from ...core.geometry import transform
from ...core.label_map import LabelMap
from ...core.resample import resample
from ...core.scan import Scan
from ...core.structures import Muscle, muscle_set
from ...io.read.datasets import Record
from ...io.read.labelled_case import LabelledCase, read_labelled_case
from ...io.read.labels import IGNORE_NAME, on_grid
from ...pipeline.segmenter import Segmenter
from ...pipeline.step1_locate.intensity import AIR_HU
from ...pipeline.step1_locate.pose import head_pose, rotation_degrees
from ...pipeline.step3_check.findings import on_the_wrong_side
from .prepare import intensity_scale_at, whole_centroids_mm

_SOFT_TISSUE_HU = (-300, 400)
_MIN_SOFT_SHARE = 0.85
_MAX_MISPLACEMENT_MM = 25.0
_MAX_ROTATION_DEGREES = 60.0
_MIN_UNLABELLED_ML = 1.5
_MUSCLES_FOR_A_POSE = 5


@dataclass(frozen=True, kw_only=True)
class CaseReader:
    """Reads cases, and checks their labels.

    Args:
        muscles: the muscles that are trained; the labels of others become background.
        teacher: the weights being fine-tuned, whose outlines stand in for muscles that have none.
        ignore_label: the label value that marks where nobody outlined.
        background_labels: the names of further labels that count as background, or ``all``.
    """

    muscles: str = "all"
    teacher: str | None = None
    ignore_label: int | None = None
    background_labels: str | list[str] | tuple[str, ...] = ()

    @cached_property
    def _model(self) -> Segmenter:
        return Segmenter(weights=self.teacher)

    def __call__(self, record: Record) -> LabelledCase:
        case, muscles = read_labelled_case(record, self.ignore_label), muscle_set(self.muscles)
        with naming(record["label"]):
            self._require_only_muscles(case.labels.other_names)
            labels = case.labels.only(muscles)
            if not labels.boxes:
                raise InputError(f"it outlines none of {', '.join(muscle.name for muscle in muscles)}")
            _require_sides(labels)
            arranged = _require_arrangement(whole_centroids_mm(case.scan, labels))
            _require_soft_tissue(case.scan, labels)
            case = replace(case, labels=labels)
            # A stored case says which muscles were looked for, so that one without a label is truly absent.
            open_muscles = tuple(muscle for muscle in muscles if muscle.name not in record.get("judged", ()))
            unlabelled = any(muscle not in labels.boxes for muscle in open_muscles)
            if unlabelled or (not arranged and len(open_muscles) >= _MUSCLES_FOR_A_POSE):
                case = _completed(case, open_muscles, self._outline(case.scan), fill=bool(self.teacher))
        return case

    def _require_only_muscles(self, names: tuple[str, ...]) -> None:
        given = self.background_labels
        allowed = [name.strip() for name in (given.split(",") if isinstance(given, str) else map(str, given))]
        if allowed != ["all"] and (further := [name for name in names if name not in (*allowed, IGNORE_NAME)]):
            raise InputError(
                f"its labels {', '.join(further)} are not muscles that mastiseg can learn; "
                "to train with them as background, list them under background_labels"
            )

    def _outline(self, scan: Scan) -> LabelMap:
        try:
            return self._model.outline(scan).labels
        except NoJawsError as error:
            raise InputError(f"it has few whole muscles, and the model cannot check them: {error}") from error


def _require_sides(labels: LabelMap) -> None:
    for muscle in on_the_wrong_side(labels):
        raise InputError(
            f"its {muscle.title} ({muscle.value}) lies on the patient's {muscle.twin.side}; "
            "either the sides are swapped in the label or the header is mirrored"
        )


def _require_arrangement(centroids: dict[Muscle, np.ndarray]) -> bool:
    """Whether there were enough whole muscles to tell. The centroid of a cut one may lie anywhere in it."""
    if len(centroids) < _MUSCLES_FOR_A_POSE:
        return False
    to_head = head_pose(centroids, scale=True)
    misplaced = max(np.linalg.norm(transform(to_head, at) - muscle.centre_mm) for muscle, at in centroids.items())
    if misplaced > _MAX_MISPLACEMENT_MM or rotation_degrees(to_head[:3, :3]) > _MAX_ROTATION_DEGREES:
        raise InputError(
            "its muscles do not lie as they do in an upright head; if its values are not mastiseg's, "
            "name them under 'labels' in dataset.json"
        )
    return True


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


def _completed(case: LabelledCase, muscles: tuple[Muscle, ...], taught: LabelMap, *, fill: bool) -> LabelledCase:
    """A muscle without a label is outside the scan, or was not outlined. A model's outlines tell which."""
    given = on_grid(case.labels, case.scan.grid).values.copy()
    for muscle in case.labels.boxes:
        under = np.bincount(taught.values[given == muscle.value], minlength=muscle.value + 1)
        if under[1:].max() > under[muscle.value] and under[1:].max() > under.sum() / 4:
            raise InputError(f"its value {muscle.value} should be the {muscle.title}, but lies on another muscle")
    taught = LabelMap(taught.values * ~case.ignored_on(taught.grid), taught.grid)
    missing = [muscle for muscle in muscles if muscle not in case.labels.boxes and muscle in taught.boxes]
    if not fill and (shown := [m.name for m in missing if taught.volumes_ml[m] > _MIN_UNLABELLED_ML]):
        raise InputError(
            f"the scan shows {', '.join(shown)}, which it does not outline; "
            "fine-tune (finetune=true), or train the masseters alone (muscles=masseter)"
        )
    for muscle in missing if fill else []:
        given[(taught.values == muscle.value) & (given == 0)] = muscle.value
    return replace(case, labels=LabelMap(given, case.scan.grid))
