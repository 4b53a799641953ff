"""The stored masks of a case. Each is written once, cropped to the muscles' box, and never replaced."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...core.files import sha256
from ...core.geometry import bounding_box, grow, within
from ...core.label_map import Hidden, LabelMap
from ...core.scan import MIN_SLICES, Scan
from ...io.read.from_nifti import noted_hidden
from ...io.read.labels import on_grid, read_labels
from ...io.read.scans import read_scan
from ...io.write.to_nifti import write_mask
from .ledger import Ledger
from .record import Outlines, Record

REVISIONS_NAME = "revisions"

_MASK_ENDINGS = {
    "doubtful": "_seg_doubtful.nii.gz",
    "nifti": "_seg.nii.gz",
    "nrrd": ".seg.nrrd",
    "seg": "_seg.dcm",
    "rtstruct": "_rtstruct.dcm",
}
"""The exports that hold a mask, the most faithful first."""


def mask_files(ledger: Ledger) -> list[str]:
    names = ((name, ending) for part, ending in _MASK_ENDINGS.items() for name in ledger.files.get(part, ()))
    return [name for name, ending in names if name.endswith(ending) and name in ledger.hashes]


def write_revision(staging: Path, outlines: Outlines, labels: LabelMap, scan: Scan, revision: int) -> Outlines:
    """Write a mask, and return its outlines with the file noted."""
    box = grow(bounding_box(labels.values), MIN_SLICES, labels.grid.shape)
    name = f"{REVISIONS_NAME}/{revision}_{'model' if outlines.automatic else 'corrected'}.nii.gz"
    corner = [int(each.start) for each in box]
    hidden = _shifted(labels.hidden(), np.negative(corner))
    write_mask(staging / name, labels.values[box], replace(scan.crop(box), nifti_header=None), hidden=hidden)
    return replace(outlines, file=name, sha256=sha256(staging / name), corner=corner)


def stored_labels(folder: Path, record: Record, outlines: Outlines, scan: Scan) -> LabelMap | None:
    """The mask of a case's present outlines or its model's, on the scan's grid. None if no file holds it any more."""
    if outlines.file and (file := folder / outlines.file).is_file() and sha256(file) == outlines.sha256:
        stored = read_scan(file)
        part, values = stored.voxels, np.zeros(scan.grid.shape, np.uint8, order="F")
        box = tuple(slice(start, start + size) for start, size in zip(outlines.corner, part.shape, strict=True))
        values[box] = part
        boxes = {muscle: within(box, each) for muscle, each in LabelMap(part, stored.grid).boxes.items()}
        return LabelMap(values, scan.grid, boxes).with_hidden(
            _shifted(noted_hidden(stored.nifti_header), outlines.corner)
        )
    # Format 1 kept no revisions. Its exports hold the model's mask, even after another was measured.
    if outlines == record.outlines and (outlines.file or outlines.automatic):
        for name in mask_files(record.ledger):
            if record.ledger.state(folder, name) == "current":
                return on_grid(read_labels(folder / name, scan=scan), scan.grid)
    return None


def _shifted(hidden: Hidden, by: Any) -> Hidden:
    return {value: np.add(indices, by).tolist() for value, indices in hidden.items() if indices}
