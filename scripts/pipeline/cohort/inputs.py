"""Turning the paths that a user gives into named inputs."""

import hashlib
import logging
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, islice
from pathlib import Path

from ...core.errors import InputError, naming
from ...core.scan import Scan
from ...io.read.dicom.members import file_member, members_of, quiet
from ...io.read.dicom.studies import Study, find_studies
from ...io.read.dicom.volume import read_stack
from ...io.read.names import VOLUME_SUFFIXES, case_name, has_suffix, visible_children
from ...io.read.scans import read_scan, require_exists
from .case_folder import RECORD_NAME

logger = logging.getLogger("mastiseg")

_FILES_TO_PEEK = 200


@dataclass(frozen=True)
class Input:
    """A volume file, or a DICOM file, folder or zip."""

    name: str
    path: Path

    @property
    def is_dicom(self) -> bool:
        return self.path.is_dir() or not has_suffix(self.path, VOLUME_SUFFIXES)

    def scans(self, series: int | None) -> dict[str, Callable[[], Scan]]:
        """A reader for each of its cases, by name. Only DICOM can hold more than one."""
        with naming(self.path):
            require_exists(self.path)
            if not self.is_dicom:
                return {self.name: partial(read_scan, self.path)}
            studies = find_studies(self.path)
        names = [self.name] if len(studies) == 1 else [f"{self.name}_study{n + 1}" for n in range(len(studies))]
        return {
            name: partial(_read_study, study, series, self.path) for name, study in zip(names, studies, strict=True)
        }


def find_inputs(paths: Iterable[str | Path], *, output: Path | None = None) -> list[Input]:
    """One input for each path or, for a folder of scans, for each scan in it. No two get the same name."""
    found = {each.resolve(): each for path in paths for each in _expand(Path(path).expanduser(), output)}
    uses = Counter(case_name(path).casefold() for path in found.values())
    taken = {name for name, times in uses.items() if times == 1}
    names = {}
    for place in sorted(found):  # Sorted, so that the order on the command line does not change any name.
        name = case_name(found[place])
        if uses[name.casefold()] > 1:
            candidates = (name if number == 1 else f"{name}_{number}" for number in count(1))
            name = next(each for each in candidates if each.casefold() not in taken)
            taken.add(name.casefold())
        names[place] = name
    return [Input(names[place], path) for place, path in found.items()]


def stamp_of(path: Path) -> str:
    """Changes when any file at a path does, and costs no reading."""
    walked = (Path(root, name) for root, _, names in os.walk(path) for name in names)
    files = sorted(walked) if path.is_dir() else [path]
    if has_suffix(path, (".mhd", ".nhdr")):
        files = sorted(file for file in path.parent.iterdir() if file.name.startswith(path.stem))
    facts = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.exists()]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def _read_study(study: Study, series: int | None, source: Path) -> Scan:
    return replace(read_stack(study.pick(series)), source=source)


def _expand(path: Path, output: Path | None) -> Iterator[Path]:
    """A folder is one input if it is a DICOM export, and a cohort if it holds volumes, zips or several studies."""
    if not path.is_dir():
        yield path
        return
    children = [child for child in visible_children(path) if not (_is_result(child, output) or _is_labels(child))]
    files = [child for child in children if child.is_file()]
    volumes = [file for file in files if has_suffix(file, VOLUME_SUFFIXES)]
    zips = [file for file in files if has_suffix(file, ".zip")]
    with quiet():
        others = islice((file for file in files if file not in volumes and file not in zips), _FILES_TO_PEEK)
        if any(file.name.upper() == "DICOMDIR" or file_member(file, file.name).header() for file in others):
            yield from [path, *volumes]
            return
        folders = {child: _first_study(child) for child in children if child.is_dir()}
    with_volumes = [folder for folder, study in folders.items() if not study and _holds_scan_files(folder)]
    studies = set(folders.values()) - {None}
    if not (volumes or with_volumes or len(studies) > 1 or any(map(_first_study, zips)) or (zips and not studies)):
        yield path
        return
    for child in children:
        if child in volumes or child in zips or child in with_volumes or folders.get(child):
            yield from _expand(child, output)
        elif child.is_dir():
            logger.warning("%s holds no scan, and is left out", child)


def _is_result(path: Path, output: Path | None) -> bool:
    return (path / RECORD_NAME).is_file() or (output is not None and path.resolve() == output.resolve())


def _is_labels(path: Path) -> bool:
    """Whether it is a folder of labels in a Decathlon or nnU-Net dataset."""
    return path.name.startswith(("labelsTr", "labelsTs")) and path.with_name("images" + path.name[6:8]).is_dir()


def _holds_scan_files(folder: Path) -> bool:
    if any(_is_result(child, None) for child in folder.iterdir()):
        return False
    return any(has_suffix(path, (*VOLUME_SUFFIXES, ".zip")) for path in folder.rglob("*"))


def _first_study(path: Path) -> str | None:
    """The study of the first DICOM file in a folder or zip."""
    with quiet(), suppress(InputError):
        for member in islice(members_of(path), _FILES_TO_PEEK):
            if (header := member.header()) and header.get("StudyInstanceUID"):
                return f"{header.StudyInstanceUID} {header.get('PatientID')}"
    return None
