"""Registering a CBCT to the same patient's CT, closely enough to carry labels over."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from ...core.errors import InputError, naming
from ...core.geometry import transform
from ...core.scan import Scan
from ...core.structures import muscle_set
from ...pipeline.segmenter import Segmenter
from ...pipeline.step1_locate.intensity import AIR_HU
from ...pipeline.step1_locate.jaws import find_jaws
from ..registration.mandible import RAMUS_CENTRES_MM, ramus_points
from ..registration.rigid import Fit, correlation, first_guess, fit_rigid
from ..registration.skull_image import Skull

MIN_CORRELATION = 0.75
MIN_RAMUS_CORRELATION = 0.7
MAX_RAMUS_SHIFT_MM = 1.5


@dataclass(frozen=True, eq=False)
class Pairing:
    fit: Fit
    """Its matrix goes from the CBCT's patient space to the CT's."""
    ramus_shift_mm: dict[str, float]
    """For each side that both scans show, how far a fit to the ramus alone moves the masseter."""
    overlay: Image.Image


def register_pair(ct: Scan, cbct: Scan) -> Pairing:
    """Register a CBCT to a CT, and refuse a fit that could not carry labels."""
    model = Segmenter().model
    skulls = []
    for name, scan in (("the CBCT", cbct), ("the CT", ct)):
        with naming(name):
            skulls.append(Skull.of(scan, find_jaws(scan.canonical(), model).to_head))
    fixed, moving = skulls
    face_mm = fixed.points_mm[fixed.head_mm[:, 1] > -35]  # The neck bends, so it is left out.
    fit = fit_rigid(fixed, moving, first_guess(fixed, moving), face_mm)
    if fit.correlation < MIN_CORRELATION:
        raise InputError(
            f"the scans do not fit (correlation {fit.correlation:.2f}, under {MIN_CORRELATION}); "
            "they may be of two people, or the jaw may have moved a long way"
        )
    shifts: dict[str, float] = {}
    for masseter in muscle_set("masseter"):
        ramus = ramus_points(fixed, masseter.side)
        try:
            alike = correlation(fixed, moving, fit.matrix, ramus)
            local = fit_rigid(fixed, moving, fit.matrix, ramus, (1,))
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


def _overlay(fixed: Skull, moving: Skull, fit: Fit) -> Image.Image:
    """An axial, a coronal and two sagittal slices, with the CBCT in green and the CT in magenta: grey is a fit."""
    places = transform(np.linalg.inv(fixed.to_head), list(RAMUS_CENTRES_MM.values()))
    right, left = fixed.grid.to_index(places).astype(int)
    panels = []
    for axis, level in ((2, right[2]), (1, right[1]), (0, right[0]), (0, left[0])):
        box = tuple(slice(level, level + 1) if each == axis else slice(None) for each in range(3))
        images = (moving.seen_on(moving.image_hu, fixed.grid.crop(box), fit.matrix, AIR_HU), fixed.image_hu[box])
        ct, cbct = (np.interp(image.squeeze(axis), (-500, 1200), (0, 255)).astype(np.uint8) for image in images)
        panels.append(np.stack([ct, cbct, ct], axis=-1))
    height = max(panel.shape[1] for panel in panels)
    strip = np.concatenate([np.pad(p[::-1, ::-1], ((0, 0), (0, height - p.shape[1]), (0, 0))) for p in panels])
    return Image.fromarray(strip.swapaxes(0, 1)).resize((4 * len(strip), 4 * height))
