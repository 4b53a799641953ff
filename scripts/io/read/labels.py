"""Reading labels from whatever form they come in, and matching their structures to the muscles by name."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from ...core.errors import InputError, naming
from ...core.geometry import Grid
from ...core.label_map import LabelMap
from ...core.resample import resample_labels
from ...core.scan import Scan
from ...core.structures import MUSCLES, Muscle, muscle_named
from .dicom.members import READ_ERRORS, quiet, read_headers
from .dicom.structure_sets import STRUCTURE_MODALITIES, frames_of_reference, rasterise, read_structures
from .from_nifti import label_names, noted_frame
from .from_nrrd import read_nrrd_segments
from .names import NRRD_SUFFIXES, VOLUME_SUFFIXES, case_name, has_suffix, visible_children
from .scans import read_scan, require_exists

Key = TypeVar("Key")

IGNORE_NAME = "ignore"
"""As in nnU-Net, the name of the value that marks where nobody outlined."""

_NO_MUSCLE_NAMES = "none of its structures is named as a muscle with its side, as in Masseter_L"


def read_labels(path: str | Path, *, scan: Scan | None = None, names: Mapping[str, str] | None = None) -> LabelMap:
    """Read a label volume, a Slicer segmentation, an RTSTRUCT, a DICOM SEG, or a folder with one file a muscle.

    Args:
        scan: the scan that they belong to. Contours are filled on its grid, and the labels follow its ``axes``.
        names: what a volume's values mean, if the file itself does not say and they are not mastiseg's.
    """
    path = Path(path)
    with naming(path):
        require_exists(path)
        labels = _read(path, scan and replace(scan, grid=scan.header_grid), names or {})
        return labels.moved(scan.to_header.T) if scan and scan.axes else labels


def _read(path: Path, scan: Scan | None, names: Mapping[str, str]) -> LabelMap:
    if path.is_file() and has_suffix(path, VOLUME_SUFFIXES):
        return _from_volume(path, {int(value): name for value, name in names.items()})
    files = [file for file in visible_children(path) if has_suffix(file, VOLUME_SUFFIXES)] if path.is_dir() else []
    return _from_muscle_files(files, scan) if files else _from_dicom(path, scan)


def on_grid(labels: LabelMap, grid: Grid) -> LabelMap:
    """The same muscles on a grid."""
    if labels.grid.matches(grid):
        return replace(labels, grid=grid)
    return LabelMap(resample_labels(labels.values, labels.grid, grid), grid)


def _match(named: Iterable[tuple[Key, str]]) -> dict[Muscle, Key]:
    matched: dict[Muscle, Key] = {}
    for key, name in named:
        if muscle := muscle_named(name):
            if muscle in matched:
                raise InputError(f"two of its structures are named as the {muscle.title}; keep one")
            matched[muscle] = key
    return matched


def _from_volume(path: Path, names: dict[int, str]) -> LabelMap:
    frame = None
    if has_suffix(path, NRRD_SUFFIXES):
        layers, grid, layer_names = read_nrrd_segments(path)
    else:
        stored = read_scan(path)
        layers = (stored.voxels if (stored.slope, stored.intercept) == (1, 0) else stored.intensities())[None]
        grid, layer_names = stored.grid, [{}]
        if stored.nifti_header is not None:
            layer_names, frame = [label_names(stored.nifti_header)], noted_frame(stored.nifti_header)
    layer_names = layer_names if any(layer_names) else [names]
    layer_names[0] = layer_names[0] | {value: name for value, name in names.items() if name == IGNORE_NAME}
    others = (name for each in layer_names for value, name in each.items() if value and not muscle_named(name))
    return LabelMap(_muscle_values(layers, layer_names), grid, frame_of_reference=frame, other_names=tuple(others))


def _muscle_values(layers: np.ndarray, layer_names: list[dict[int, str]]) -> np.ndarray:
    """Mastiseg's label values for layers whose own values have these names, or none."""
    if layers.dtype.kind == "f" and not (np.abs(layers - layers.round()) < 1e-3).all():
        raise InputError("its values are not whole numbers, so it is not a label map")
    layers = layers.round() if layers.dtype.kind == "f" else layers
    matched = _match(((layer, v), name) for layer, each in enumerate(layer_names) for v, name in each.items())
    if not matched and (len(layers) > 1 or any(name for value, name in layer_names[0].items() if value)):
        raise InputError(_NO_MUSCLE_NAMES)
    highest = layers.max()
    last = MUSCLES[-1].value
    standard = len(layers) == 1 and highest <= last and layers.min() >= 0
    if not matched and not standard:
        raise InputError(
            f"it holds the value {highest if highest > last else layers.min():g}, but the muscles are 1 to {last}; "
            "name other values under 'labels' in dataset.json, or give one file a muscle"
        )
    if standard and all(_means(layer_names[0], muscle, bool(matched)) for muscle in MUSCLES if muscle.value <= highest):
        return layers[0].astype(np.uint8, copy=False)
    if len(layers) == 1 and (unnamed := set(np.unique(layers[layers != 0]).tolist()) - set(layer_names[0])):
        raise InputError(f"it holds the value {min(unnamed):g}, which has no name")
    values = np.zeros(layers.shape[1:], np.uint8, order="F")
    for muscle, (layer, value) in matched.items():
        values[layers[layer] == value] = muscle.value
    return values


def _means(names: dict[int, str], muscle: Muscle, named: bool) -> bool:
    """Whether a muscle's own value stands for it in a file with these names."""
    return not named or muscle_named(names.get(muscle.value, "")) == muscle


def _from_muscle_files(files: list[Path], scan: Scan | None) -> LabelMap:
    matched = _match((file, case_name(file)) for file in files)
    if not matched:
        raise InputError(
            "none of its files is named as a muscle with its side, as in Masseter_L; name the mask's own file"
        )
    parts = ((muscle, read_scan(file)) for muscle, file in matched.items())
    labels = None
    for muscle, part in parts:
        if labels is None:
            grid = scan.grid if scan else part.grid
            labels = LabelMap(np.zeros(grid.shape, np.uint8, order="F"), grid)
        inside = (part.voxels > (part.voxels.max() + min(part.voxels.min(), 0)) / 2).view(np.uint8)
        placed = on_grid(LabelMap(inside, part.grid), labels.grid).values > 0
        if scan is None and placed.sum() * labels.grid.voxel_ml < 0.9 * inside.sum() * part.grid.voxel_ml:
            raise InputError("its files cover different regions; save them all on the scan's grid")
        labels.values[placed] = muscle.value
    assert labels is not None
    return labels


def _from_dicom(path: Path, scan: Scan | None) -> LabelMap:
    with quiet():
        files = [each for each in read_headers(path) if each[1].get("Modality") in STRUCTURE_MODALITIES]
        if not files:
            raise InputError("it holds no label volume, RTSTRUCT or DICOM SEG")
        try:
            outlines = [(header, read_structures(member.read(pixels=True))) for member, header in files]
        except READ_ERRORS as error:
            raise InputError(f"its structures cannot be read ({type(error).__name__})") from error
        sets = [(header, found) for header, each in outlines if (found := _match((s, s.name) for s in each))]
        if len(sets) != 1:
            raise InputError(f"{len(sets)} of its files outline the muscles; name one" if sets else _NO_MUSCLE_NAMES)
        header, matched = sets[0]
        frames = frames_of_reference(header)
        if scan and scan.frame_of_reference and frames and scan.frame_of_reference not in frames:
            raise InputError("it was drawn in another frame of reference than the scan's")
    values, grid = rasterise({muscle.value: structure for muscle, structure in matched.items()}, scan)
    return LabelMap(values, grid, frame_of_reference=min(frames, default=None))
