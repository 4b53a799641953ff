"""Saving a simulated CBCT as a test case of a dataset."""

from pathlib import Path

from ...core.errors import InputError, OutputError
from ...io.read.labels import read_labels
from ...io.read.names import case_name
from ...io.read.scans import read_scan
from ...io.write.to_nifti import write_mask, write_scan
from .cbct import simulate_cbct


def write_simulation(
    ct: Path, labels: Path, output: Path, *, seed: int, voxel_mm: float, field_mm: tuple[int, int]
) -> Path:
    """Write the scan to ``imagesTs`` and its labels to ``labelsTs``. Returns the scan's path."""
    name = f"{case_name(ct)}_simulated_{seed}.nii.gz"
    image_path, label_path = output / "imagesTs" / name, output / "labelsTs" / name
    if label_path.exists():
        raise OutputError(f"{label_path} exists already")
    scan = read_scan(ct)
    outlines = read_labels(labels, scan=scan)
    if not outlines.boxes:
        raise InputError(f"{labels}: it outlines no muscle")
    cbct = simulate_cbct(scan, outlines, seed=seed, voxel_mm=voxel_mm, field_mm=field_mm)
    write_scan(image_path, cbct.scan)
    write_mask(label_path, cbct.labels.values, cbct.scan)
    return image_path
