"""Adding a patient's CT and CBCT to a training set, with the CT's labels on both."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ...core.errors import InputError, OutputError, naming
from ...core.files import atomic
from ...core.geometry import bounding_box
from ...core.label_map import LabelMap
from ...core.resample import resample
from ...core.scan import Scan
from ...core.structures import MUSCLES
from ...io.read.from_json import read_json
from ...io.read.labels import on_grid, read_labels
from ...io.read.scans import read_scan
from ...io.write.to_nifti import write_mask, write_scan
from ...io.write.to_text import write_json
from ...pipeline.step1_locate.padding import is_padding, padding_value
from ...pipeline.step3_check.field_of_view import cut_muscles
from .pairing import Pairing, register_pair


def write_pair(ct_path: Path, cbct_path: Path, labels_path: Path, output: Path, patient: str) -> Pairing:
    """Add a patient's CT and CBCT, both labelled, to a Decathlon folder."""
    record_path, listing = output / "pairs" / f"{patient}.json", output / "dataset.json"
    if record_path.exists():
        raise OutputError(f"{output} has a patient {patient} already; give another --patient, or delete {record_path}")
    if listing.exists() and not record_path.parent.is_dir():
        raise OutputError(f"{output} is a dataset that mastiseg pair did not make; choose another folder")
    ct, cbct = read_scan(ct_path), read_scan(cbct_path)
    labels = on_grid(read_labels(labels_path, scan=ct), ct.grid)
    if not labels.boxes:
        raise InputError(f"{labels_path}: it outlines no muscle inside {ct_path}")
    with naming(f"{cbct_path} and {ct_path}"):
        pairing = register_pair(ct, cbct)
    cbct, carried = _carry(ct, labels, cbct, pairing.fit.matrix)

    cases = []
    for kind, scan, mask in (("ct", ct, labels.values), ("cbct", cbct, carried)):
        name = f"{patient}_{kind}.nii.gz"
        cases.append({"image": f"imagesTr/{name}", "label": f"labelsTr/{name}", "patient": patient})
        write_scan(output / cases[-1]["image"], scan)
        write_mask(output / cases[-1]["label"], mask, scan)
    with atomic(record_path.with_suffix(".png")) as partial:
        pairing.overlay.save(partial, "PNG")
    quality = {"correlation": pairing.fit.correlation, "ramus_shift_mm": pairing.ramus_shift_mm}
    write_json(record_path, {**quality, "cbct_to_ct_ras": pairing.fit.matrix.tolist(), "cases": cases})
    training = [case for path in sorted(record_path.parent.glob("*.json")) for case in read_json(path)["cases"]]
    write_json(listing, {"labels": {"0": "background", **{m.value: m.name for m in MUSCLES}}, "training": training})
    return pairing


def _carry(ct: Scan, labels: LabelMap, cbct: Scan, cbct_to_ct: np.ndarray) -> tuple[Scan, np.ndarray]:
    """The CBCT as far as the labels hold for it, and the labels on its grid."""
    ct_in_cbct = ct.grid.moved(np.linalg.inv(cbct_to_ct))
    carried = on_grid(LabelMap(labels.values, ct_in_cbct), cbct.grid).values.copy(order="K")
    if (padding := padding_value(cbct.canonical())) is not None:
        box = bounding_box(carried)
        carried[box][is_padding(cbct.voxels[box], padding)] = 0
    if cut_muscles(ct, labels):  # Muscle that only the CBCT shows has no label, and must not be taught as background.
        covered = resample(np.ones(ct.grid.shape, np.uint8), ct_in_cbct, cbct.grid) > 0.5
        cbct = replace(cbct, voxels=np.where(covered, cbct.voxels, cbct.voxels.min()))
    return cbct, carried
