"""Sorting DICOM files into studies and series, and choosing each study's best CT volume."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from pydicom.dataset import Dataset

from ....core.errors import InputError
from ....core.scan import MIN_SLICES, frame_digest
from .elements import code
from .frames import Frame, frames_of
from .members import READ_ERRORS, Member, members_of, read_headers
from .quiet import quiet
from .stacks import Stack

_IMAGE_MODALITIES = {"CT", "CBCT", "XA", "DX", "OT", "PX", ""}
"""Some CBCT machines do not call their volumes CT."""
_FILES_TO_PEEK = 200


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


def first_study(path: Path) -> str | None:
    """A digest of the study of the first DICOM file at a path, if it has one."""
    with quiet(), suppress(InputError):
        for member in islice(members_of(path), _FILES_TO_PEEK):
            if (header := member.header()) and (study := code(header, "StudyInstanceUID")):
                return frame_digest(f"{study} {code(header, 'PatientID')}")
    return None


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
