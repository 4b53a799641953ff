"""Carrying a CT's labels onto the same patient's CBCT, as a case of a training set."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from ..check.field import cut_muscles
from ..errors import InputError, OutputError, naming
from ..files import atomic
from ..geometry import Grid, bounding_box, transform
from ..locate.grey import AIR_HU
from ..locate.jaws import find_jaws
from ..locate.padding import is_padding, padding_value
from ..muscles import MUSCLES, muscle_set
from ..read.files import read_scan
from ..read.label_files import on_grid, read_labels
from ..read.labels import LabelMap
from ..read.scan import Scan
from ..resample import resample
from ..segmenter import Segmenter
from ..write.nifti import write_mask, write_scan
from ..write.tables import write_json
from .rigid import Fit, Skull, correlation, first_guess, fit_rigid

MIN_CORRELATION = 0.75
MIN_RAMUS_CORRELATION = 0.7
MAX_RAMUS_SHIFT_MM = 1.5

_RAMUS_RADII_MM = (16, 28, 24)
_RAMUS_CENTRE_MM = np.array([45, 2, -24])


@dataclass(frozen=True, eq=False)
class Pairing:
    fit: Fit
    """Its matrix goes from the CBCT's patient space to the CT's."""
    ramus_shift_mm: dict[str, float]
    """For each side that both scans show, how far a fit to the ramus alone moves the masseter."""
    overlay: Image.Image


def register_pair(ct: Scan, cbct: Scan) -> Pairing:
    """Register a CBCT to a CT, and refuse a fit that could not carry labels."""
    network = Segmenter().network
    skulls = []
    for name, scan in (("the CBCT", cbct), ("the CT", ct)):
        with naming(name):
            skulls.append(Skull.of(scan, find_jaws(scan.canonical(), network).to_head))
    fixed, moving = skulls
    head_mm = fixed.head_mm()
    fit = fit_rigid(fixed, moving, first_guess(fixed, moving), head_mm[1] > -35)  # The neck bends, so it is left out.
    if fit.correlation < MIN_CORRELATION:
        raise InputError(
            f"the scans do not fit (correlation {fit.correlation:.2f}, under {MIN_CORRELATION}); "
            "they may be of two people, or the jaw may have moved a long way"
        )
    shifts: dict[str, float] = {}
    for masseter in muscle_set("masseter"):
        centre = _RAMUS_CENTRE_MM * [np.sign(masseter.centre_mm[0]), 1, 1]
        ramus = (((head_mm.T - centre) / _RAMUS_RADII_MM) ** 2).T.sum(axis=0) < 1
        try:
            alike = correlation(fixed, moving, fit.matrix, ramus)
            local = fit_rigid(fixed, moving, fit.matrix, ramus, rough=False)
        except InputError:
            continue
        place_mm = transform(np.linalg.inv(fixed.to_head), masseter.centre_mm)
        shift = float(np.linalg.norm(transform(local.matrix - fit.matrix, place_mm)))
        if shift > MAX_RAMUS_SHIFT_MM or alike < MIN_RAMUS_CORRELATION:
            raise InputError(
                f"the {masseter.side} ramus does not fit (off by {shift:.1f} mm, correlation {alike:.2f}); "
                "the jaw has moved between the scans"
            )
        shifts[masseter.side] = shift
    if not shifts:
        raise InputError("neither ramus is in both scans, so the position of the jaw cannot be checked")
    return Pairing(fit, shifts, _overlay(fixed, moving, fit))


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
    ct_in_cbct = Grid(ct.grid.shape, np.linalg.inv(pairing.fit.matrix) @ ct.grid.affine)
    carried = on_grid(LabelMap(labels.values, ct_in_cbct), cbct.grid).values.copy(order="K")
    if (padding := padding_value(cbct.canonical())) is not None:
        box = bounding_box(carried)
        carried[box][is_padding(cbct.voxels[box], padding)] = 0
    if cut_muscles(ct, labels):  # Muscle that only the CBCT shows has no label, and must not be taught as background.
        covered = resample(np.ones(ct.grid.shape, np.uint8), ct_in_cbct, cbct.grid) > 0.5
        cbct = replace(cbct, voxels=np.where(covered, cbct.voxels, cbct.voxels.min()))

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
    training = [
        case for path in sorted(record_path.parent.glob("*.json")) for case in json.loads(path.read_bytes())["cases"]
    ]
    write_json(listing, {"labels": {"0": "background", **{m.value: m.name for m in MUSCLES}}, "training": training})
    return pairing


def _overlay(fixed: Skull, moving: Skull, fit: Fit) -> Image.Image:
    """An axial, a coronal and two sagittal slices, with the CBCT in green and the CT in magenta: grey is a fit."""
    images = (moving.seen_from(moving.image_hu, fixed, fit.matrix, AIR_HU), fixed.image_hu)
    ct, cbct = (np.interp(image, (-500, 1200), (0, 255)).astype(np.uint8) for image in images)
    colours = np.stack([ct, cbct, ct], axis=-1)
    places = transform(np.linalg.inv(fixed.to_head), [_RAMUS_CENTRE_MM, _RAMUS_CENTRE_MM * [-1, 1, 1]])
    right, left = fixed.grid.to_index(places).astype(int)
    panels = [colours[:, :, right[2]], colours[:, right[1]], colours[right[0]], colours[left[0]]]
    height = max(panel.shape[1] for panel in panels)
    strip = np.concatenate([np.pad(p[::-1, ::-1], ((0, 0), (0, height - p.shape[1]), (0, 0))) for p in panels])
    return Image.fromarray(strip.swapaxes(0, 1)).resize((3 * len(strip), 3 * height))
