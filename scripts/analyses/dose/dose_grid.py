"""Reading a plan's whole dose in Gy, and refusing anything that is not that."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydicom.dataset import Dataset
from scipy.ndimage import map_coordinates

from ...core.errors import InputError, naming
from ...core.geometry import Grid
from ...core.scan import frame_digest
from ...io.read.dicom.frames import frame_count, plane_of
from ...io.read.dicom.members import READ_ERRORS, Member, quiet, read_headers
from ...io.read.names import VOLUME_SUFFIXES, has_suffix
from ...io.read.scans import read_scan, require_exists

MAX_PLAUSIBLE_GY = 200.0
_SUMMATIONS = ("MULTI_PLAN", "PLAN", "FRACTION", "BEAM")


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

    def at(self, points_mm: np.ndarray) -> np.ndarray:
        return np.sum([part.at(points_mm) for part in self.parts], axis=0)


def read_dose(path: str | Path) -> Dose:
    """Read an RTDOSE file, a folder or zip that holds a plan's doses, or a volume in Gy."""
    path = Path(path)
    with naming(path):
        require_exists(path)
        if has_suffix(path, VOLUME_SUFFIXES):
            volume = read_scan(path)
            dose = Dose([DoseGrid(volume.intensities(), volume.grid, np.arange(volume.grid.shape[2]))], None)
        else:
            dose = _read_dicom(path)
        lowest, highest = (sum(float(f(part.dose_gy)) for part in dose.parts) for f in (np.min, np.max))
        if not (lowest > -0.5 and 0 < highest <= MAX_PLAUSIBLE_GY * len(dose.parts)):
            raise InputError(f"its values run from {lowest:.4g} to {highest:.4g}, which is not a dose in Gy")
    return dose


def _read_dicom(path: Path) -> Dose:
    with quiet():
        files = read_headers(path)
        doses = {
            header.get("SOPInstanceUID"): (member, header)
            for member, header in files
            if header.get("Modality") == "RTDOSE" and "Rows" in header
        }
        try:
            chosen = _plan_total(list(doses.values()), [h for _, h in files if h.get("Modality") == "RTPLAN"])
            frames = {header.FrameOfReferenceUID for _, header in chosen}
            if len(frames) > 1:
                raise InputError("its beam doses are in different frames of reference")
            return Dose([_grid_of(member.read(pixels=True)) for member, _ in chosen], frame_digest(frames.pop()))
        except READ_ERRORS as error:
            raise InputError(f"its dose cannot be read ({str(error).splitlines()[0]})") from error


def _plan_total(doses: list[tuple[Member, Dataset]], plans: list[Dataset]) -> list[tuple[Member, Dataset]]:
    """The files whose sum is the dose of one whole plan."""
    if not doses:
        raise InputError("it holds no RTDOSE grid")
    doses = [each for each in doses if each[1].get("DoseUnits") == "GY" and each[1].get("DoseType") != "ERROR"]
    if not doses:
        raise InputError("its dose is in relative units or is a difference, not a dose in Gy")
    kinds = {kind: [each for each in doses if each[1].get("DoseSummationType") == kind] for kind in _SUMMATIONS}
    if totals := kinds["MULTI_PLAN"] or kinds["PLAN"]:
        if len(totals) > 1:
            raise InputError(f"it holds {len(totals)} plan doses; give the file of one")
        return totals
    parts = kinds["FRACTION"] or kinds["BEAM"]
    if not parts:
        raise InputError("its dose is that of one session or control point, not of the whole plan")
    references = [header.ReferencedRTPlanSequence[0] for _, header in parts]
    uids = {reference.ReferencedSOPInstanceUID for reference in references}
    plan = next((each for each in plans if {each.SOPInstanceUID} == uids), None)
    if plan is None:
        raise InputError(
            "it holds the dose of single beams or fraction groups; give a folder with all of one plan's and its RTPLAN"
        )
    planned = _planned_beams(plan)
    given = [beam for reference in references for beam in _dosed_beams(reference, planned)]
    if sorted(given) != sorted(planned):
        raise InputError(
            f"its doses cover {len(set(given))} of the plan's {len(planned)} beams, and each is needed once"
        )
    return parts


def _planned_beams(plan: Dataset) -> list[tuple[int, int]]:
    """The fraction group and number of each beam that delivers dose."""
    beams = [*plan.get("BeamSequence", ()), *plan.get("IonBeamSequence", ())]
    idle = {int(b.BeamNumber) for b in beams if (b.get("TreatmentDeliveryType") or "TREATMENT") != "TREATMENT"}
    return [
        (int(group.FractionGroupNumber), int(beam.ReferencedBeamNumber))
        for group in plan.FractionGroupSequence
        for beam in group.ReferencedBeamSequence
        if int(beam.ReferencedBeamNumber) not in idle and beam.get("BeamMeterset") != 0
    ]


def _dosed_beams(reference: Dataset, planned: list[tuple[int, int]]) -> list[tuple[int, int]]:
    beams = []
    for group in reference.ReferencedFractionGroupSequence:
        numbers = {int(beam.ReferencedBeamNumber) for beam in group.get("ReferencedBeamSequence", ())}
        own = [beam for beam in planned if beam[0] == int(group.ReferencedFractionGroupNumber)]
        beams += [beam for beam in own if not numbers or beam[1] in numbers]
    return beams


def _grid_of(dataset: Dataset) -> DoseGrid:
    count = frame_count(dataset)
    offsets_mm = np.atleast_1d(np.array(dataset.get("GridFrameOffsetVector") or 0, float))
    if (
        count < 2
        or len(offsets_mm) != count
        or not ((np.diff(offsets_mm) > 0).all() or (np.diff(offsets_mm) < 0).all())
    ):
        raise InputError("its dose is not a 3D grid with an ordered offset for each plane")
    plane = plane_of(dataset)
    if offsets_mm[0] != 0:  # The other form: z in the patient's coordinates, which needs axial planes.
        if abs(offsets_mm[0] - plane.affine[2, 3]) > 0.01 or abs(plane.affine[2, 2]) < 0.9999:
            raise InputError("its frame offsets start neither at 0 nor at the position of its first plane")
        offsets_mm = (offsets_mm - offsets_mm[0]) * plane.affine[2, 2]
    order = np.argsort(offsets_mm)
    dose_gy = dataset.pixel_array[order].T.astype(np.float32) * np.float32(dataset.DoseGridScaling)
    return DoseGrid(dose_gy, plane, offsets_mm[order])
