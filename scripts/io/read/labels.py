"""Reading labels from whatever form they come in, and matching their structures to the muscles by name."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from ...core.errors import InputError, SettingError, reading
from ...core.geometry import Box, Grid, bounding_box
from ...core.label_map import LabelMap
from ...core.resample import resample, resample_labels
from ...core.scan import Scan
from ...core.structures import MUSCLES, Muscle, muscle_named
from .dicom.muscle_contours import NO_MUSCLE_NAMES, read_contours
from .dicom.quiet import quiet
from .from_nifti import label_names, noted_frame
from .from_nrrd import read_nrrd_segments
from .names import NRRD_SUFFIXES, VOLUME_SUFFIXES, case_name, has_suffix, visible_children
from .scans import read_volume, require_exists

Key = TypeVar("Key")

IGNORE_NAME = "ignore"
"""As in nnU-Net, the name of the value that marks where nobody outlined."""


def read_labels(
    path: str | Path, *, scan: Scan | None = None, names: Mapping[str, str] | None = None, drawn_by: str | None = None
) -> LabelMap:
    """Read a label volume, a Slicer segmentation, an RTSTRUCT, a DICOM SEG, or a folder with one file a muscle.

    Args:
        scan: the scan that they belong to. Contours are filled on its grid, and the labels follow its ``axes``.
        names: what a volume's values mean, if the file itself does not say and they are not mastiseg's.
        drawn_by: ``clinic`` or ``mastiseg``, to take only their structures from DICOM files. By default, a muscle
            that both outlined is mastiseg's.
    """
    if drawn_by not in (None, "clinic", "mastiseg"):
        raise SettingError(f"drawn_by must be clinic or mastiseg, not {drawn_by!r}")
    path = Path(path)
    with reading(path), quiet():
        require_exists(path)
        if path.is_file() and has_suffix(path, VOLUME_SUFFIXES):
            return _from_volume(path, scan, {int(value): name for value, name in (names or {}).items()})
        if path.is_dir() and (files := [file for file in visible_children(path) if has_suffix(file, VOLUME_SUFFIXES)]):
            return _from_muscle_files(files, scan)
        labels = read_contours(path, scan and replace(scan, grid=scan.header_grid), drawn_by)
        return labels.moved(np.linalg.inv(scan.to_header)) if scan else labels


def on_grid(labels: LabelMap, grid: Grid) -> LabelMap:
    """The same muscles on a grid."""
    if labels.grid.matches(grid):
        return replace(labels, grid=grid)
    if labels.own_masks:
        return LabelMap.from_parts(grid, {muscle: _part_on(*labels.part(muscle), grid) for muscle in labels.boxes})
    return LabelMap(resample_labels(labels.values, labels.grid, grid), grid)


def _part_on(inside: np.ndarray, source: Grid, target: Grid) -> tuple[Box, np.ndarray]:
    """A box of the target around a mask, and the mask over it."""
    own = bounding_box(inside)
    inside, source = np.pad(inside[own], 1), source.crop(own).widened(source.spacing_mm)
    box = target.box_around(source.corners_mm())
    part = target.crop(box)
    return box, resample(inside, source, part) >= 0.5 if part.size else np.zeros(part.shape, bool)


def _placed(stored: Scan, scan: Scan | None) -> Grid:
    """The grid of a label file in its scan's space. The scan's axes stand for the file's too."""
    if scan is None or not scan.axes:
        stored = stored.with_axes(None)
    if scan is None or (stored.grid.matches(scan.grid) and not scan.axes):
        return stored.grid
    return stored.header_grid.moved(np.linalg.inv(scan.to_header))


def _match(named: Iterable[tuple[Key, str]]) -> dict[Muscle, Key]:
    matched: dict[Muscle, Key] = {}
    for key, name in named:
        if muscle := muscle_named(name):
            if muscle in matched:
                raise InputError(f"two of its structures are named as the {muscle.title}; keep one")
            matched[muscle] = key
    return matched


def _from_volume(path: Path, scan: Scan | None, names: dict[int, str]) -> LabelMap:
    frame = None
    if has_suffix(path, NRRD_SUFFIXES):
        layers, stored, layer_names = read_nrrd_segments(path)
    else:
        stored = read_volume(path)
        layers = (stored.voxels if (stored.slope, stored.intercept) == (1, 0) else stored.intensities())[None]
        layer_names = [{}]
        if stored.nifti_header is not None:
            layer_names, frame = [label_names(stored.nifti_header)], noted_frame(stored.nifti_header)
    layer_names = layer_names if any(layer_names) else [names]
    layer_names[0] = layer_names[0] | {value: name for value, name in names.items() if name == IGNORE_NAME}
    others = (name for each in layer_names for value, name in each.items() if value and not muscle_named(name))
    labels = _muscles(layers, layer_names, _placed(stored, scan))
    return replace(labels, frame_of_reference=frame, other_names=tuple(others))


def _muscles(layers: np.ndarray, layer_names: list[dict[int, str]], grid: Grid) -> LabelMap:
    """The muscles in layers whose own values have these names, or none."""
    if layers.dtype.kind == "f" and not (np.abs(layers - layers.round()) < 1e-3).all():
        raise InputError("its values are not whole numbers, so it is not a label map")
    layers = layers.round() if layers.dtype.kind == "f" else layers
    matched = _match(((layer, v), name) for layer, each in enumerate(layer_names) for v, name in each.items())
    if not matched and (len(layers) > 1 or any(name for value, name in layer_names[0].items() if value)):
        raise InputError(NO_MUSCLE_NAMES)
    highest = layers.max()
    last = MUSCLES[-1].value
    standard = len(layers) == 1 and highest <= last and layers.min() >= 0
    if not matched and not standard:
        raise InputError(
            f"it holds the value {highest if highest > last else layers.min():g}, but the muscles are 1 to {last}; "
            "name other values under 'labels' in dataset.json, or give one file a muscle"
        )
    if standard and all(_means(layer_names[0], muscle, bool(matched)) for muscle in MUSCLES if muscle.value <= highest):
        return LabelMap(layers[0].astype(np.uint8, copy=False), grid)
    if len(layers) == 1 and (unnamed := set(np.unique(layers[layers != 0]).tolist()) - set(layer_names[0])):
        raise InputError(f"it holds the value {min(unnamed):g}, which has no name")
    return LabelMap.from_parts(grid, {m: _boxed(layers[layer] == value) for m, (layer, value) in matched.items()})


def _boxed(inside: np.ndarray) -> tuple[Box, np.ndarray]:
    box = bounding_box(inside)
    return box, inside[box].copy()


def _means(names: dict[int, str], muscle: Muscle, named: bool) -> bool:
    """Whether a muscle's own value stands for it in a file with these names."""
    return not named or muscle_named(names.get(muscle.value, "")) == muscle


def _from_muscle_files(files: list[Path], scan: Scan | None) -> LabelMap:
    matched = _match((file, case_name(file)) for file in files)
    if not matched:
        raise InputError(
            "none of its files is named as a muscle with its side, as in Masseter_L; name the mask's own file"
        )
    grid, parts = scan.grid if scan else None, {}
    for muscle, file in matched.items():
        with reading(file):
            stored = read_volume(file)
            own = _placed(stored, scan)
        grid = grid or own
        inside = stored.voxels > (float(stored.voxels.max()) + min(float(stored.voxels.min()), 0)) / 2
        if not inside.any():
            continue
        parts[muscle] = _boxed(inside) if own.matches(grid) else _part_on(inside, own, grid)
        if scan is None and parts[muscle][1].sum() * grid.voxel_ml < 0.9 * inside.sum() * own.voxel_ml:
            raise InputError("its files cover different regions; save them all on the scan's grid")
    assert grid is not None
    return LabelMap.from_parts(grid, parts)
