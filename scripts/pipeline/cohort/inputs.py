"""Turning the paths that a user gives into named inputs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from ...core.errors import InputError, MastisegError
from ...io.read.dicom.studies import first_study
from ...io.read.from_csv import TABLE_SUFFIXES
from ...io.read.names import VOLUME_SUFFIXES, case_name, has_suffix, name_from, visible_children
from ..store.cases import Store, is_results_folder
from ..store.omissions import Omission
from ..store.output_folder import OutputFolder
from ..store.record_file import RECORD_NAME
from .manifest import read_manifest
from .source import Input

_FILES_TO_PEEK = 200
_SPREADSHEET_SUFFIXES = (".xlsx", ".xls", ".ods", ".numbers")


@dataclass
class Found:
    inputs: list[Input] = field(default_factory=list)
    left_out: list[Omission] = field(default_factory=list)

    def share(self, worker: int, workers: int) -> list[Input]:
        """One worker's inputs. Namesakes go to the same one, so that their order decides their cases' names."""
        turns = {name: turn for turn, name in enumerate(dict.fromkeys(each.name.casefold() for each in self.inputs))}
        return [each for each in self.inputs if turns[each.name.casefold()] % workers == worker]


def find_inputs(paths: Iterable[str | Path], output: Path) -> Found:
    """The inputs in scans, folders of scans, manifests and results folders, each once."""
    found = Found()
    for path in (Path(each).expanduser() for each in paths):
        if has_suffix(path, _SPREADSHEET_SUFFIXES):
            raise InputError(f"{path}: save this spreadsheet as CSV to use it as a manifest")
        if has_suffix(path, TABLE_SUFFIXES) and not path.is_dir():
            found.inputs += read_manifest(path)
            continue
        walk = _Walk(output.resolve(), found.left_out)
        scans = [Input(name=_name(path, scan), path=scan) for scan in walk.scans(path, top=True)]
        found.inputs += scans or _cases_in(path, output)
    listed = {each.path.resolve() for each in found.inputs if each.line or each.named}
    chosen = [each for each in found.inputs if each.line or each.named]
    others = {each.path.resolve(): each for each in found.inputs if not (each.line or each.named)}
    # Sorted, so that the order on the command line does not decide who gets a name.
    found.inputs = [*chosen, *(others[path] for path in sorted(others.keys() - listed))]
    return found


def _name(given: Path, scan: Path) -> str:
    return case_name(scan) if scan == given else name_from(given, scan)


def _cases_in(results: Path, output: Path) -> Iterator[Input]:
    """The cases of a results folder: as they are stored or, for another output folder, their scans."""
    store = Store(results)
    for name in store.names():
        given = Input(name=name, path=results / name, named=True, stored=results.resolve() == output.resolve())
        try:
            record = store.record(name)
            if record.scan.source:
                places = record.scan.source.places(results)
                given = replace(given, path=next((place for place in places if place.exists()), places[0]))
            elif not given.stored:
                store.read_scan(name, record)
            if not given.stored:
                facts = record.scan
                given = replace(given, columns=record.columns, series=facts.series_number, axes=facts.axes)
            yield given
        except MastisegError as error:
            yield replace(given, fault=str(error))


@dataclass(frozen=True)
class _Walk:
    output: Path
    left_out: list[Omission]

    def scans(self, path: Path, *, top: bool = False) -> Iterator[Path]:
        """A folder is one input if it is a DICOM export, and a cohort if it holds volumes, zips or several studies."""
        if not path.is_dir():
            yield path
            return
        children = [child for child in visible_children(path) if not self._is_ours(child) and not _is_labels(child)]
        files = [child for child in children if child.is_file()]
        volumes = [file for file in files if has_suffix(file, VOLUME_SUFFIXES)]
        zips = [file for file in files if has_suffix(file, ".zip")]
        others = islice((file for file in files if file not in volumes and file not in zips), _FILES_TO_PEEK)
        if any(file.name.upper() == "DICOMDIR" or first_study(file) for file in others):
            yield from [path, *([] if (path / RECORD_NAME).exists() else volumes)]
            return
        folders = {child: first_study(child) for child in children if child.is_dir()}
        with_volumes = [folder for folder, study in folders.items() if not study and self._holds_scan_files(folder)]
        studies = set(folders.values()) - {None}
        cohort = volumes or with_volumes or len(studies) > 1 or any(map(first_study, zips)) or (zips and not studies)
        if not cohort and not (top and is_results_folder(path)):
            yield path
            return
        for child in children:
            if child in volumes or child in zips or child in with_volumes or folders.get(child):
                yield from self.scans(child)
            elif child.is_dir():
                self.left_out.append(Omission(source=str(child.resolve()), cause="it holds no scan"))

    def _is_ours(self, path: Path) -> bool:
        """Whether it is a folder of results, or a case's folder other than a DICOM scan's own."""
        if (path / RECORD_NAME).is_file():
            return not _holds_own_scan(path)
        return path.resolve() == self.output or (path.is_dir() and _is_commands_own(path))

    def _holds_scan_files(self, folder: Path) -> bool:
        if is_results_folder(folder):
            return False
        return any(has_suffix(path, (*VOLUME_SUFFIXES, ".zip")) for path in folder.rglob("*"))


def _is_commands_own(folder: Path) -> bool:
    """Whether a command wrote it within a results folder, as its output folder or a part of that."""
    parent = OutputFolder(folder.parent)
    return parent.private.is_dir() and (OutputFolder(folder).private.is_dir() or folder.name in parent.subfolders())


def _holds_own_scan(folder: Path) -> bool:
    """As when DICOM folders were segmented with their parent as the output folder."""
    try:
        facts = Store(folder.parent).record(folder.name).scan
    except MastisegError:
        return False
    if facts.source:
        return folder.resolve() in facts.source.places(folder.parent)
    return facts.file == folder.name and any(first_study(file) for file in folder.iterdir() if "_" not in file.name)


def _is_labels(path: Path) -> bool:
    """Whether it is a folder of labels in a Decathlon or nnU-Net dataset."""
    return path.name.startswith(("labelsTr", "labelsTs")) and path.with_name("images" + path.name[6:8]).is_dir()
