"""What an input holds in place of a volume. Only counts and our own words are shown: a header may say anything."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from ....core.scan import MIN_SLICES
from .elements import code
from .headers import DicomFile, dicom_start
from .members import STREAM_ERRORS, Member

OTHER_SCANS = {
    "MR": "MRI",
    "PT": "PET",
    "NM": "nuclear medicine",
    "US": "ultrasound",
    "MG": "mammography",
    "OPT": "OCT",
}
OTHER_OBJECTS = {
    "RTDOSE",
    "RTSTRUCT",
    "RTPLAN",
    "RTIMAGE",
    "RTRECORD",
    "SEG",
    "SR",
    "REG",
    "PR",
    "KO",
    "DOC",
    "FID",
    "RWV",
    "M3D",
}

_FILES_TO_PEEK = 200
_SIGNATURES = {
    (b"PK\3\4",): "zip",
    (b"\x1f\x8b", b"BZh", b"\xfd7zXZ"): "compressed",
    (b"7z\xbc\xaf",): "7z",
    (b"Rar!",): "RAR",
}
_PICTURES = "pictures, which do not give their size or place in the patient; export the scan as DICOM"
_VOLUMES = "NIfTI, NRRD or MetaImage files"
_BY_SUFFIX = {
    **dict.fromkeys((".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp"), _PICTURES),
    **dict.fromkeys((".stl", ".obj", ".ply"), "surface meshes; a CT or CBCT volume is needed"),
    **dict.fromkeys((".hdr", ".img"), "Analyze or two-file NIfTI data; convert it to one .nii file"),
    ".iso": "a disc image; open it, and give its folder",
}


@dataclass(frozen=True)
class NoVolume:
    """A series that is not a CT or CBCT volume."""

    number: int
    modality: str
    slices: int
    cause: str

    def __str__(self) -> str:
        size = f" ({self.slices:,} slices)" if self.slices >= MIN_SLICES else ""
        return f"series {self.number}{size} {self.cause}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def why_no_volume(files: list[DicomFile], series: list[NoVolume]) -> str:
    """The cause for DICOM files without a volume: that of the series that comes nearest to one."""
    modalities = {code(file.header, "Modality") for file in files}
    if not (candidates := [each for each in series if each.modality not in OTHER_SCANS]) or (
        "MR" in modalities and "CT" not in modalities
    ):
        if "MR" in modalities:
            return "it holds MRI; a CT or CBCT is needed"
        known = ", ".join(sorted(modalities & {*OTHER_SCANS, *OTHER_OBJECTS})) or "an index of other files"
        return f"it holds no CT or CBCT images, only {known}; give the folder of the scan itself"
    largest = max(candidates, key=lambda each: each.slices)
    alike = sum((each.slices, each.cause) == (largest.slices, largest.cause) for each in candidates)
    if largest.slices == 1 and alike >= MIN_SLICES and "only 1 slice" in largest.cause:
        return (
            f"its {alike:,} slices are in {alike:,} series, one in each, as after some anonymisers; "
            "export the scan again as one series"
        )
    return str(largest)


def why_no_dicom(path: Path, members: list[Member]) -> str:
    """What a file, folder or zip without any readable DICOM file holds."""
    if not any(member.size for member in members):
        return (
            "it is empty"
            if path.is_file() or members
            else f"it holds no DICOM files; give any {_VOLUMES} in it one by one"
        )
    found = Counter(cause for member in members[:_FILES_TO_PEEK] if (cause := _kind_of(member)))
    if not found:
        return "it is not NIfTI, NRRD or MetaImage, and holds no readable DICOM files; export the scan as DICOM"
    return f"it holds {found.most_common(1)[0][0]}"


def _kind_of(member: Member) -> str | None:
    try:
        with member.open() as stream:
            opening = stream.read(512)
    except PermissionError:
        return "files that you have no permission to read"
    except STREAM_ERRORS:
        return "files that cannot be read, because it or its disk is damaged; copy it again"
    if dicom_start(opening) is not None:
        return "DICOM files that are damaged, cut short or filled with zeros; copy or export the scan again"
    if opening[344:347] == b"n+1" or opening.startswith((b"NRRD", b"ObjectType")):
        return f"{_VOLUMES}, which must be unpacked and have their usual extension"
    if opening[257:262] == b"ustar":
        return "a tar archive; unpack it, and give the folder"
    if kind := next((kind for starts, kind in _SIGNATURES.items() if opening.startswith(starts)), None):
        return f"a {kind} archive; unpack it, and give what is inside"
    if opening and not any(opening):
        return "files that are filled with zeros; copy or export the scan again"
    return _BY_SUFFIX.get(member.suffix)
