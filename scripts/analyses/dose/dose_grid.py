"""Reading a plan's whole dose in Gy, and refusing anything that is not that."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from pydicom.dataset import Dataset
from scipy.ndimage import map_coordinates

from ...core.errors import InputError, reading
from ...core.geometry import Grid
from ...io.read.dicom.elements import code, number, numbers
from ...io.read.dicom.frames import frame_count, plane_of
from ...io.read.dicom.grey_values import as_declared
from ...io.read.dicom.headers import DicomFile, read_files
from ...io.read.dicom.machine import frame_of_reference
from ...io.read.dicom.pixels import decoded_frames
from ...io.read.dicom.quiet import quiet
from ...io.read.names import VOLUME_SUFFIXES, has_suffix
from ...io.read.scans import read_scan, require_exists
from .plan_total import GY_PER_UNIT, plan_total

MAX_PLAUSIBLE_GY = 200.0
_SAME_OFFSET_MM = 0.01
_MAX_FILES_BESIDE = 5000


@dataclass(frozen=True, eq=False)
class DoseGrid:
    dose_gy: np.ndarray
    grid: Grid
    levels: np.ndarray
    """The third index, in ``grid``, of each slice of the array, rising. Dose planes may be uneven."""

    def at(self, points_mm: np.ndarray) -> np.ndarray:
        """The dose at points by linear interpolation; NaN more than half a voxel outside the grid."""
        indices = self.grid.to_index(points_mm)
        ends = 1.5 * self.levels[[0, -1]] - 0.5 * self.levels[[1, -2]]
        count = len(self.levels)
        indices[:, 2] = np.interp(
            indices[:, 2], [ends[0], *self.levels, ends[1]], [-0.5, *range(count), count - 0.5], -1, count
        )
        inside = ((indices >= -0.5) & (indices <= np.array(self.dose_gy.shape) - 0.5)).all(axis=1)
        return np.where(inside, map_coordinates(self.dose_gy, indices.T, order=1, mode="nearest"), np.nan)


@dataclass(frozen=True, eq=False)
class Dose:
    parts: list[DoseGrid]
    """One grid, or one for each beam."""
    frame_of_reference: str | None
    headers: tuple[Dataset, ...] = ()
    """Those of the RTDOSE files that are summed."""
    plans: tuple[Dataset, ...] = ()
    """The RTPLAN files that lie with them."""

    def at(self, points_mm: np.ndarray) -> np.ndarray:
        return np.sum([part.at(points_mm) for part in self.parts], axis=0)


def read_dose(path: str | Path, *, sum_plans: bool = False) -> Dose:
    """Read an RTDOSE file, a folder or zip that holds a plan's doses, or a volume in Gy.

    ``sum_plans`` is the user's word that the doses of several plans were all given, as a first course and its boost.
    """
    path = Path(path)
    with reading(path), quiet():
        require_exists(path)
        if has_suffix(path, VOLUME_SUFFIXES):
            volume = read_scan(path)
            if not volume.grid.matches(volume.header_grid):
                raise InputError("the qform and sform in its header put it in different places; save it with one")
            dose = Dose([DoseGrid(volume.intensities(), volume.grid, np.arange(volume.grid.shape[2]))], None)
        else:
            dose = _read_dicom(path, sum_plans)
        lowest, highest = (sum(float(f(part.dose_gy)) for part in dose.parts) for f in (np.min, np.max))
        if not (lowest > -0.5 and 0 < highest <= MAX_PLAUSIBLE_GY * len(dose.parts)):
            raise InputError(f"its values run from {lowest:.4g} to {highest:.4g}, which is not a dose in Gy")
    return dose


def _read_dicom(path: Path, sum_plans: bool) -> Dose:
    files = read_files(path)
    plans = _plans(files)
    chosen = plan_total(files, plans, sum_plans=sum_plans)
    frames = {frame_of_reference(file.header) for file in chosen}
    if len(frames) > 1:
        raise InputError("its doses are in different frames of reference, so they cannot be summed")
    if path.is_file() and not has_suffix(path, ".zip"):
        beside = (each for each in islice(path.parent.iterdir(), _MAX_FILES_BESIDE) if _may_be_one_file(each))
        plans = _plans([file for each in beside for file in read_files(each)])
    return Dose([_grid_of(file) for file in chosen], frames.pop(), tuple(file.header for file in chosen), plans)


def _may_be_one_file(path: Path) -> bool:
    return path.is_file() and not has_suffix(path, (".zip", "dicomdir"))


def _plans(files: list[DicomFile]) -> tuple[Dataset, ...]:
    return tuple(file.header for file in files if code(file.header, "Modality") == "RTPLAN")


def _grid_of(file: DicomFile) -> DoseGrid:
    header = file.header
    offsets_mm, scaling = numbers(header, "GridFrameOffsetVector"), number(header, "DoseGridScaling")
    steps_mm = np.diff(offsets_mm)
    if len(offsets_mm) != frame_count(header) or np.abs(np.sign(steps_mm).sum()) < max(steps_mm.size, 1):
        raise InputError("its dose is not a 3D grid with an ordered offset for each plane (GridFrameOffsetVector)")
    if not scaling:
        raise InputError("its dose does not say how its values turn into Gy (DoseGridScaling)")
    try:
        plane = plane_of(header)
    except InputError as error:
        raise InputError(f"its dose {error}") from None
    if (
        abs(offsets_mm[0]) > _SAME_OFFSET_MM
    ):  # The other form: z in the patient's coordinates, which needs axial planes.
        if abs(offsets_mm[0] - plane.affine[2, 3]) > _SAME_OFFSET_MM or abs(plane.affine[2, 2]) < 0.9999:
            raise InputError("its frame offsets start neither at 0 nor at the position of its first plane")
        offsets_mm = (offsets_mm - offsets_mm[0]) * plane.affine[2, 2]
    try:
        stored = np.array([as_declared(frame, header) for frame in decoded_frames(file)], np.float32)
    except InputError as error:
        raise InputError(f"its dose cannot be read: {error}") from None
    order = np.argsort(offsets_mm)
    return DoseGrid(
        stored[order].T * np.float32(scaling * GY_PER_UNIT[code(header, "DoseUnits")]), plane, offsets_mm[order]
    )
