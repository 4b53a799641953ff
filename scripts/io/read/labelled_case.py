"""Reading one case of a dataset."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ...core.geometry import Grid
from ...core.label_map import LabelMap
from ...core.landmarks import Points
from ...core.resample import resample
from ...core.scan import Scan
from ...core.structures import MUSCLES
from .datasets import Record, name_of
from .labels import IGNORE_NAME, read_labels
from .landmark_files import read_landmarks
from .scans import read_scan


@dataclass(frozen=True, eq=False)
class LabelledCase:
    scan: Scan
    labels: LabelMap
    ignored: tuple[np.ndarray, Grid] | None = None
    """Where nobody outlined, so that nothing is to be learned or judged there."""
    landmarks_mm: Points = field(default_factory=dict)

    def ignored_on(self, grid: Grid) -> np.ndarray:
        return resample(*self.ignored, grid) > 0.5 if self.ignored else np.zeros(grid.shape, bool)


def read_labelled_case(record: Record, ignore_label: int | None = None) -> LabelledCase:
    """``ignore_label`` is the value of the ignored voxels, if the dataset does not name one ``ignore`` itself."""
    names = dict(record.get("label_names") or {})
    if ignore_label is not None:
        names = (names or {str(muscle.value): muscle.name for muscle in MUSCLES}) | {str(ignore_label): IGNORE_NAME}
    scan = read_scan(record["image"])
    labels = read_labels(record["label"], scan=scan, names=names)
    ignored = None
    if values := [int(value) for value, name in names.items() if name == IGNORE_NAME]:
        stored = read_scan(record["label"])
        ignored = (np.isin(stored.voxels, values), stored.grid)
    landmarks_mm = read_landmarks(Path(record["landmarks"]), case=name_of(record)) if "landmarks" in record else {}
    return LabelledCase(scan, labels, ignored, landmarks_mm)
