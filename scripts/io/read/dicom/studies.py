"""Sorting DICOM files into studies and series, and choosing each study's best CT volume."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydicom.dataset import Dataset

from ....core.errors import InputError
from ....core.scan import MIN_SLICES
from .frames import SAME_SLICE_MM, Frame, frames_of
from .members import READ_ERRORS, Member, quiet, read_headers

_IMAGE_MODALITIES = {"CT", "CBCT", "XA", "DX", "OT", "PX", ""}
"""Some CBCT machines do not call their volumes CT."""
_ENOUGH_COVER_MM = 160.0


@dataclass(frozen=True, eq=False)
class Stack:
    """The parallel, equally sized frames of one series, in order along their normal, without doubles."""

    frames: list[Frame]

    @classmethod
    def of(cls, frames: list[Frame]) -> "Stack":
        normal = frames[0].normal

        def rank(frame: Frame) -> tuple[float, ...]:
            """At one place, the first acquisition wins, and of two copies the larger, as likelier to be whole."""
            numbers = (int(frame.header.get(name) or 0) for name in ("AcquisitionNumber", "InstanceNumber"))
            return (round(frame.origin_mm @ normal, 2), *numbers, -frame.member.size)

        ordered = sorted(frames, key=rank)
        apart = np.diff([frame.origin_mm @ normal for frame in ordered], prepend=-np.inf) > SAME_SLICE_MM
        return cls([frame for frame, kept in zip(ordered, apart, strict=True) if kept])

    @property
    def positions_mm(self) -> np.ndarray:
        return np.array([frame.origin_mm for frame in self.frames]) @ self.frames[0].normal

    @property
    def number(self) -> int:
        return int(self.frames[0].header.get("SeriesNumber") or 0)

    @property
    def description(self) -> str:
        """Its number and size, and nothing that could identify a patient."""
        plane, step_mm = self.frames[0].plane, np.median(np.diff(self.positions_mm))
        return (
            f"series {self.number} ({len(self.frames)} slices of {plane.shape[0]} x {plane.shape[1]}, "
            f"{plane.spacing_mm[0]:.3g} x {plane.spacing_mm[1]:.3g} x {step_mm:.3g} mm)"
        )

    def merit(self) -> tuple[float, ...]:
        """Prefer CT, then enough cover, then slices up to 1.5 mm, then an original, then more of them."""
        header, positions = self.frames[0].header, self.positions_mm
        cover_mm = min(np.ptp(positions), *(self.frames[0].plane.spacing_mm * self.frames[0].plane.shape)[:2])
        return (
            header.get("Modality") == "CT",
            round(min(cover_mm / _ENOUGH_COVER_MM, 1) * 4),
            -round(max(float(np.median(np.diff(positions))), 1.5), 1),
            "ORIGINAL" in (header.get("ImageType") or ()),
            len(positions),
            -self.number,
        )


@dataclass(frozen=True, eq=False)
class Study:
    stacks: list[Stack]

    def pick(self, series: int | None = None) -> Stack:
        """The best volume, or the best one with this Series Number."""
        candidates = [stack for stack in self.stacks if series in (None, stack.number)]
        if not candidates:
            raise InputError(f"it has no series {series}, but {'; '.join(s.description for s in self.stacks)}")
        return max(candidates, key=Stack.merit)


def find_studies(path: Path) -> list[Study]:
    """The studies at a path that hold a CT or CBCT volume, oldest first."""
    with quiet():
        files = read_headers(path)
        groups: dict[tuple[str, str], dict[tuple[object, ...], list[Frame]]] = defaultdict(lambda: defaultdict(list))
        dates: dict[tuple[str, str], str] = {}
        for member, header in files:
            study = (str(header.get("StudyInstanceUID")), str(header.get("PatientID")))
            for frame in _volume_frames(member, header):
                dates.setdefault(study, f"{header.get('StudyDate')}{header.get('StudyTime')}")
                _file_under(groups[study], frame)
        studies = []
        for study in sorted(groups, key=lambda key: (dates[key], key)):
            stacks = [Stack.of(frames) for frames in groups[study].values()]
            if volumes := [stack for stack in stacks if len(stack.frames) >= MIN_SLICES]:
                studies.append(Study(volumes))
        if not studies:
            raise InputError(_why_no_volume([header for _, header in files]))
    return studies


def _volume_frames(member: Member, header: Dataset) -> list[Frame]:
    try:
        grey = header.get("SamplesPerPixel", 1) == 1
        scout = "LOCALIZER" in (header.get("ImageType") or ())
        wanted = grey and not scout and (header.get("Modality") or "") in _IMAGE_MODALITIES
        return frames_of(member, header) if wanted else []
    except READ_ERRORS:
        return []


def _file_under(groups: dict[tuple[object, ...], list[Frame]], frame: Frame) -> None:
    """Add a frame to the group with its series, size and in-plane steps, which files round differently."""
    key = (frame.header.get("SeriesInstanceUID"), frame.plane.shape)
    for (*other, _), frames in groups.items():
        if tuple(other) == key and np.abs(frames[0].plane.affine - frame.plane.affine)[:3, :2].max() < 1e-3:
            frames.append(frame)
            return
    groups[(*key, len(groups))].append(frame)


def _why_no_volume(headers: list[Dataset]) -> str:
    if not headers:
        return "it is not NIfTI, NRRD or MetaImage, and holds no readable DICOM files"
    modalities = {str(header.get("Modality") or "") for header in headers}
    if "MR" in modalities and "CT" not in modalities:
        return "it holds MRI; a CT or CBCT is needed"
    if not modalities & (_IMAGE_MODALITIES - {""}):
        known = sorted(name for name in modalities if name.isalpha() and name.isupper() and len(name) <= 8)
        return f"it holds no CT or CBCT images, only {', '.join(known) or 'other DICOM files'}"
    return (
        "it holds no 3D volume, only 2D images or slices without a position and orientation; "
        "give the folder of a whole series"
    )
