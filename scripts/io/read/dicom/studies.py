"""Sorting DICOM files into studies and their volumes, and saying why a series is none."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from pydicom.dataset import Dataset

from ....core.errors import InputError
from ....core.scan import MIN_SLICES, frame_digest
from .elements import code, whole
from .frames import Frame, frame_count, frames_of
from .headers import DicomFile, listed, read_header
from .members import members_of
from .passes import stacks_of
from .quiet import quiet
from .refusals import OTHER_OBJECTS, OTHER_SCANS, NoVolume, counted, why_no_dicom, why_no_volume
from .stacks import Stack, series_number

_FILES_TO_PEEK = 200
_WHOLE = "give the folder of the whole series"
_EXPORT_AGAIN = "export the scan again as a series of axial DICOM slices"


@dataclass(frozen=True, eq=False)
class Studies:
    volumes: list[list[Stack]]
    """The volumes of each study that has any, oldest study first."""
    others: list[NoVolume]


def find_studies(path: Path) -> Studies:
    """The CT and CBCT volumes at a path. Raises InputError, with the cause, if there is none."""
    members = listed(path)
    files = [file for member in members if (file := read_header(member))]
    series: dict[tuple[str, str], list[DicomFile]] = defaultdict(list)
    for file in files:
        # Any other modality may be a volume: CBCT machines call theirs CT, CR, DX, IO, OT, PX, XA and more.
        if code(file.header, "Modality") not in OTHER_OBJECTS and "DirectoryRecordSequence" not in file.header:
            series[_study(file.header), code(file.header, "SeriesInstanceUID")].append(file)
    studies: dict[str, list[Stack]] = defaultdict(list)
    others = []
    for (study, _), own in series.items():
        try:
            volumes = _volumes(own)
        except InputError as error:
            slices = sum(frame_count(file.header) for file in own if "Rows" in file.header)
            others.append(NoVolume(series_number(own[0].header), code(own[0].header, "Modality"), slices, str(error)))
        else:
            studies[study] += volumes
    if not studies:
        raise InputError(why_no_volume(files, others) if files else why_no_dicom(path, members))

    def age(study: str) -> tuple[str, str]:
        header = studies[study][0].header
        return code(header, "StudyDate") + code(header, "StudyTime"), study

    return Studies([studies[study] for study in sorted(studies, key=age)], sorted(others, key=str))


def first_study(path: Path) -> str | None:
    """A digest of the study of the first DICOM file at a path, if it has one."""
    with quiet(), suppress(InputError):
        for member in islice(members_of(path), _FILES_TO_PEEK):
            if (file := read_header(member)) and code(file.header, "StudyInstanceUID"):
                return frame_digest(_study(file.header))
    return None


def _study(header: Dataset) -> str:
    return f"{code(header, 'StudyInstanceUID')} {code(header, 'PatientID')}"


def _volumes(files: list[DicomFile]) -> list[Stack]:
    """The volumes of one series. The message of its InputError has no subject."""
    frames: list[Frame] = []
    causes = []
    for file in files:
        try:
            frames += _image_frames(file)
        except InputError as error:
            causes.append(str(error))
    stacks = stacks_of(frames)
    if volumes := [stack for stack in stacks if len(stack.frames) >= MIN_SLICES]:
        return volumes
    if len(causes) > len(frames):
        raise InputError(max(dict.fromkeys(causes), key=causes.count))
    if len(frames) < MIN_SLICES:
        raise InputError(f"has only {counted(len(frames), 'slice')}, so it is no volume but only 2D images; {_WHOLE}")
    if len(stacks) > MIN_SLICES:
        raise InputError(f"has slices that are not parallel, as projections or cross-sections are; {_EXPORT_AGAIN}")
    if (places := max(len(stack.frames) for stack in stacks)) == 1:
        raise InputError(f"gives the same position for all {len(frames)} slices; {_EXPORT_AGAIN}")
    raise InputError(f"has parallel slices of one size at only {places} positions; {_EXPORT_AGAIN}")


def _image_frames(file: DicomFile) -> list[Frame]:
    header = file.header
    if (modality := code(header, "Modality")) in OTHER_SCANS:
        raise InputError(f"is {OTHER_SCANS[modality]}")
    if "Rows" not in header:
        raise InputError(f"holds no images, only a program's own data or damaged files; {_EXPORT_AGAIN}")
    if "LOCALIZER" in code(header, "ImageType"):
        raise InputError("is a scout view")
    if whole(header, "SamplesPerPixel") > 1:
        raise InputError(f"is in colour, as screenshots and renderings are; {_EXPORT_AGAIN}")
    try:
        return frames_of(file)
    except InputError as error:
        raise InputError(f"{error}; {_EXPORT_AGAIN}") from None
