"""Reading the structures of an RTSTRUCT or a DICOM SEG. Both become polygons, which are then filled."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import chain

import numpy as np
from pydicom.dataset import Dataset

from ....core.contours import fill, trace
from ....core.errors import InputError
from ....core.geometry import LPS_TO_RAS, Grid, affine_from, transform
from ....core.scan import Scan, frame_digest, require_usable_grid
from ....core.structures import MUSCLES, SIDE_SNOMED
from .frames import frame_count, frame_item, plane_of, usual_steps

STRUCTURE_MODALITIES = ("RTSTRUCT", "SEG")

_PIXEL_MM = 0.5
"""The pixel size for filling polygons when there is no scan whose slices they lie in."""
_SAME_PLANE_MM = 0.1


@dataclass(frozen=True, eq=False)
class Structure:
    name: str
    polygons_mm: list[np.ndarray]


def read_structures(dataset: Dataset) -> list[Structure]:
    """Every structure that has an outline."""
    structures = _from_rtstruct(dataset) if dataset.Modality == "RTSTRUCT" else _from_seg(dataset)
    return [structure for structure in structures if structure.polygons_mm]


def frames_of_reference(dataset: Dataset) -> set[str]:
    """The digests of the frames of reference that a dataset's coordinates may be in."""
    items = [dataset, *dataset.get("ReferencedFrameOfReferenceSequence", ())]
    return {frame_digest(item.FrameOfReferenceUID) for item in items if item.get("FrameOfReferenceUID")}


def rasterise(structures: dict[int, Structure], scan: Scan | None) -> tuple[np.ndarray, Grid]:
    """A uint8 array with each structure's value: on the scan's grid, if they lie in its slices."""
    polygons = list(chain.from_iterable(structure.polygons_mm for structure in structures.values()))
    normal = _normal(polygons)
    planes_mm = np.sort([polygon[0] @ normal for polygon in polygons])
    planes_mm = planes_mm[np.diff(planes_mm, prepend=-np.inf) > _SAME_PLANE_MM]
    steps = usual_steps(planes_mm)
    grid, axis = _grid_for(polygons, normal, steps, scan)
    # Each plane stands for the slab halfway to its neighbours, but never spans a gap.
    reach = np.concatenate([steps[:1], steps, steps[-1:]]) / 2 if steps.size else grid.spacing_mm[[axis] * 2] / 2
    heights_mm = grid.to_patient(np.outer(np.arange(grid.shape[axis]), np.eye(3)[axis])) @ normal
    values = np.zeros(grid.shape, np.uint8, order="F")
    slices, to_index = np.moveaxis(values, axis, 0), np.linalg.inv(grid.affine)
    for value, structure in structures.items():
        by_plane = defaultdict(list)
        for polygon in structure.polygons_mm:
            plane = int(np.abs(planes_mm - polygon[0] @ normal).argmin())
            by_plane[plane].append(np.delete(transform(to_index, polygon), axis, axis=1))
        for plane, rings in by_plane.items():
            offsets = heights_mm - planes_mm[plane] + 1e-4
            for level in np.flatnonzero((offsets >= -reach[plane]) & (offsets < reach[plane + 1])):
                slices[level][fill(rings, slices.shape[1:])] = value
    return values, grid


def _normal(polygons: list[np.ndarray]) -> np.ndarray:
    spans = np.vstack([polygon - polygon.mean(axis=0) for polygon in polygons])
    normal = np.linalg.eigh(spans.T @ spans)[1][:, 0]
    if np.abs(spans @ normal).max() > 5 * _SAME_PLANE_MM:
        raise InputError("its contours do not lie in parallel planes")
    return normal * np.sign(normal[np.abs(normal).argmax()])


def _grid_for(polygons: list[np.ndarray], normal: np.ndarray, steps: np.ndarray, scan: Scan | None) -> tuple[Grid, int]:
    """The grid to fill, and its axis that crosses the planes."""
    if scan is not None:
        across = np.abs(normal @ scan.grid.axes)
        if np.sort(across)[1] < 2e-3 and across.max() > 0.9999:
            return scan.grid, int(across.argmax())
    first = np.cross(np.roll(np.eye(3)[np.abs(normal).argmax()], -1), normal)
    first /= np.linalg.norm(first)
    axes = np.column_stack([first, np.cross(normal, first), normal])
    spacing_mm = [_PIXEL_MM, _PIXEL_MM, float(np.percentile(steps, 25)) if steps.size else 1.0]
    points = np.vstack(polygons)
    lattice = affine_from(axes * spacing_mm, points[0] + axes @ [0.123, 0.123, 0])  # Keeps centres off the edges.
    grid = Grid.around(points, lattice).widened(np.multiply(spacing_mm, 2))
    require_usable_grid(grid)
    return grid, 2


def _from_rtstruct(dataset: Dataset) -> list[Structure]:
    names = {int(roi.ROINumber): str(roi.get("ROIName") or "") for roi in dataset.get("StructureSetROISequence", ())}
    return [
        Structure(
            names.get(int(roi.ReferencedROINumber), ""),
            [
                transform(LPS_TO_RAS, points)
                for contour in roi.get("ContourSequence", ())
                if contour.ContourGeometricType.startswith("CLOSED") and len(points := _points(contour)) > 2
            ],
        )
        for roi in dataset.get("ROIContourSequence", ())
    ]


def _points(contour: Dataset) -> np.ndarray:
    # pydicom makes an object of each number, which takes seconds for a structure set.
    stored = contour.get_item("ContourData").value
    numbers = stored.strip(b"\0 ").split(b"\\") if isinstance(stored, bytes) else stored or []
    return np.array(numbers, float).reshape(-1, 3)


def _from_seg(dataset: Dataset) -> list[Structure]:
    structures = {int(item.SegmentNumber): Structure(_segment_name(item), []) for item in dataset.SegmentSequence}
    count = frame_count(dataset)
    for number, pixels in enumerate(dataset.pixel_array.reshape(count, dataset.Rows, dataset.Columns)):
        rows, columns = np.flatnonzero(pixels.any(axis=1)), np.flatnonzero(pixels.any(axis=0))
        if not rows.size:
            continue
        box = (slice(columns[0], columns[-1] + 1), slice(rows[0], rows[-1] + 1))
        plane, pixels = plane_of(dataset, number).crop((*box, slice(None))), pixels.T[box]
        if dataset.SegmentationType == "LABELMAP":
            masks = {int(value): pixels == value for value in np.unique(pixels) if value}
        else:
            segment = frame_item(dataset, number, "SegmentIdentificationSequence").ReferencedSegmentNumber
            masks = {int(segment): pixels > (dataset.get("MaximumFractionalValue") or 1) / 2}
        for segment, mask in masks.items():
            structures[segment].polygons_mm.extend(plane.to_patient(np.pad(p, ((0, 0), (0, 1)))) for p in trace(mask))
    return list(structures.values())


def _segment_name(segment: Dataset) -> str:
    """The muscle that a segment's codes name or, failing that, its label."""
    codes = {str(element.value) for element in segment.iterall() if element.keyword == "CodeValue"}
    coded = [muscle for muscle in MUSCLES if {muscle.snomed, SIDE_SNOMED[muscle.side]} <= codes]
    return coded[0].name if len(coded) == 1 else str(segment.get("SegmentLabel") or "")
