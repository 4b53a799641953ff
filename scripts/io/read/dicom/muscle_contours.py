"""Choosing, among the structures of RTSTRUCT and SEG files, the one that stands for each muscle."""

import logging
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from ....core.errors import InputError
from ....core.label_map import LabelMap
from ....core.scan import Scan
from ....core.structures import Muscle, muscle_copied, muscle_mentioned, muscle_named
from .elements import code
from .filling import rasterise
from .headers import read_files
from .structure_sets import STRUCTURE_MODALITIES, Structure, frames_of_reference, read_structures

logger = logging.getLogger("mastiseg")

NO_MUSCLE_NAMES = "none of its structures is named as a muscle with its side, as in Masseter_L"


def read_contours(path: Path, scan: Scan | None, drawn_by: str | None) -> LabelMap:
    files = [file for file in read_files(path) if code(file.header, "Modality") in STRUCTURE_MODALITIES]
    if not files:
        raise InputError("it holds no label volume, and no RTSTRUCT or DICOM SEG that is whole and readable")
    sets = []
    for file in files:
        structures = [
            each for each in read_structures(file) if drawn_by in (None, "mastiseg" if each.ours else "clinic")
        ]
        if found := _candidates(structures, by_codes=code(file.header, "Modality") == "SEG"):
            sets.append((file, structures, found))
    if len(sets) > 1:
        raise InputError(f"{len(sets)} of its files outline the muscles; name one")
    if not sets:
        whose = {"clinic": " apart from mastiseg's own", "mastiseg": " and was drawn by mastiseg"}.get(
            drawn_by or "", ""
        )
        raise InputError(f"{NO_MUSCLE_NAMES}, and has contours{whose}")
    file, structures, found = sets[0]
    frames = frames_of_reference(file.header)
    if scan and scan.frame_of_reference and frames:
        if scan.frame_of_reference not in frames:
            raise InputError("it was drawn in another frame of reference than the scan's")
        frames = {scan.frame_of_reference}
    chosen = {muscle: _choose(muscle, candidates, path) for muscle, candidates in found.items()}
    for muscle in dict.fromkeys(muscle_mentioned(each.name) for each in structures):
        if muscle and muscle not in chosen:
            logger.warning(
                "%s: the %s is left out: its structure is empty, or its name has further words", path, muscle.title
            )
    return replace(rasterise(chosen, scan), frame_of_reference=min(frames, default=None))


def muscle_of(structure: Structure) -> Muscle | None:
    """A name outranks the description that mastiseg gave, which a planning system keeps for a changed copy too."""
    return muscle_named(structure.name) or muscle_copied(structure.name) or structure.coded


def _candidates(structures: list[Structure], *, by_codes: bool) -> dict[Muscle, list[Structure]]:
    found = defaultdict(list)
    for structure in structures:
        if (muscle := (structure.coded if by_codes else None) or muscle_of(structure)) and structure.polygons_mm:
            found[muscle].append(structure)
    return found


def _choose(muscle: Muscle, candidates: list[Structure], path: Path) -> Structure:
    """Mastiseg's last one, or else the one with the plain name, or else the only copy."""
    if ours := [each for each in candidates if each.ours]:
        if len(ours) < len(candidates):
            logger.info("%s: both the clinic and mastiseg outlined the %s; mastiseg's is used", path, muscle.title)
        return ([each for each in ours if muscle_named(each.name) or muscle_copied(each.name)] or ours)[-1]
    plain = [each for each in candidates if muscle_named(each.name)] or candidates
    if len(plain) > 1:
        raise InputError(f"two of its structures are named as the {muscle.title}; keep one")
    if not (muscle_named(plain[0].name) or plain[0].coded):
        logger.warning("%s: the only structure for the %s is named as a copy, and is used", path, muscle.title)
    return plain[0]
