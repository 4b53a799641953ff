"""What a file's name says: its format, and the name of its case."""

import os
import re
from pathlib import Path, PurePath

NIFTI_SUFFIXES = (".nii.gz", ".nii")
NRRD_SUFFIXES = (".seg.nrrd", ".nrrd", ".nhdr")
METAIMAGE_SUFFIXES = (".mha", ".mhd")
VOLUME_SUFFIXES = NIFTI_SUFFIXES + NRRD_SUFFIXES + METAIMAGE_SUFFIXES

_DETACHED_DATA_SUFFIXES = (".raw", ".zraw", ".raw.gz")
_UNSAFE = r"[\x00-\x1f/\\\ufffd]"
_MAX_NAME_BYTES = 200
_SYSTEM_NAMES = {"__macosx", "thumbs.db", "desktop.ini"}


def has_suffix(path: Path, suffixes: str | tuple[str, ...]) -> bool:
    return path.name.lower().endswith(suffixes)


def case_name(path: Path) -> str:
    """The name of a file, folder or zip without its extension."""
    name = path.resolve().name if path.name in ("", "..") else path.name
    suffix = next((each for each in (*VOLUME_SUFFIXES, ".zip", ".dcm") if name.lower().endswith(each)), "")
    return safe_name(name[: len(name) - len(suffix)])


def name_from(folder: Path, path: Path) -> str:
    """The name of a case that lies within a folder: its path from there, joined by underscores."""
    return safe_name("_".join([*path.relative_to(folder).parts[:-1], case_name(path)]))


def safe_name(text: str) -> str:
    """Text as a visible folder's name that is valid Unicode and leaves room for an ending."""
    whole = os.fsencode(text).decode(errors="replace")
    return re.sub(_UNSAFE, "_", whole).encode()[:_MAX_NAME_BYTES].decode(errors="ignore").strip(". ") or "scan"


def is_visible(path: PurePath) -> bool:
    """Whether no part of a relative path is a hidden or a system file."""
    return not any((part.startswith(".") and part != "..") or part.lower() in _SYSTEM_NAMES for part in path.parts)


def visible_children(folder: Path) -> list[Path]:
    """A folder's entries in order, without hidden and system files or the data halves of split formats."""
    children = (path for path in folder.iterdir() if is_visible(PurePath(path.name)))
    return sorted(path for path in children if not has_suffix(path, _DETACHED_DATA_SUFFIXES))
