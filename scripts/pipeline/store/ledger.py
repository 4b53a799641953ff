"""The one rule for what may be replaced.

A file that is as mastiseg wrote it is replaced freely. One of ours that the user changed is first set aside under
another name. One that was never ours is not touched without ``overwrite``, and is then set aside too.
"""

import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Literal

from ...core.errors import OutputError
from ...core.files import sha256

logger = logging.getLogger("mastiseg")

State = Literal["missing", "current", "outdated", "edited", "foreign"]


@dataclass(frozen=True)
class Ledger:
    """Which files of a folder are ours."""

    files: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For each part, such as a format or a command's tables, its files' hashes by relative name."""
    replaced: Mapping[str, str] = field(default_factory=dict)
    """The hashes of older files that a write is replacing. If it is killed, the next one still knows them."""
    adopted: Collection[str] = ()
    """The files that the user edited, and whose content was taken in as a correction."""

    @property
    def hashes(self) -> dict[str, str]:
        return {name: digest for files in self.files.values() for name, digest in files.items() if _is_inside(name)}

    def part_of(self, name: str) -> str | None:
        return next((part for part, files in self.files.items() if name in files), None)

    def state(self, folder: Path, name: str) -> State:
        if not (folder / name).exists():
            return "missing"
        listed, older = self.hashes.get(name), self.replaced.get(name)
        if not (listed or older) or not (folder / name).is_file():
            return "foreign"
        digest = sha256(folder / name)
        return "current" if digest == listed else "outdated" if digest == older else "edited"

    def states(self, folder: Path) -> dict[str, State]:
        return {name: self.state(folder, name) for name in self.hashes}


def require_replaceable(folder: Path, names: Iterable[str], ledger: Ledger, *, overwrite: bool) -> None:
    for name in names:
        if not overwrite and name not in ledger.hashes and ledger.state(folder, name) == "foreign":
            raise OutputError(
                f"{folder / name} was not made by mastiseg; choose another output folder, "
                "or pass --overwrite to set it aside"
            )


def move_in(
    staged: Path,
    folder: Path,
    ledger: Ledger,
    save: Callable[[Ledger], None],
    *,
    keep: Collection[str],
    adopt: Collection[str] = (),
    overwrite: bool,
) -> None:
    """Move the files under ``staged/<part>/`` into a folder, and remove our files of all parts but those to ``keep``.

    Args:
        save: stores a ledger. It is called before the first of our files is replaced, and after the last.
        adopt: the user's files in the folder that are staged as they are, and so count as ours from now on.
    """
    parts = {part.name: _files_under(part) for part in staged.iterdir()}
    arriving = {name: file for files in parts.values() for name, file in files.items()}
    require_replaceable(folder, arriving.keys() - set(adopt), ledger, overwrite=overwrite)
    kept = {part: files for part, files in ledger.files.items() if part in keep}
    new = Ledger(kept | {part: {name: sha256(file) for name, file in files.items()} for part, files in parts.items()})
    listed, replaced = new.hashes, {}
    for name in filter(_is_inside, sorted({*arriving, *ledger.hashes, *ledger.replaced} - set(adopt))):
        state, touched = ledger.state(folder, name), name in arriving or name not in listed
        if state == "outdated" or (state == "current" and touched and name not in ledger.adopted):
            replaced[name] = sha256(folder / name)
        elif state != "missing" and touched:
            set_aside(folder / name)
    untouched = (name for name in ledger.adopted if name in listed and name not in arriving)
    new = replace(new, adopted=sorted({*adopt, *untouched}))
    save(replace(new, replaced={name: digest for name, digest in replaced.items() if digest != listed.get(name)}))
    for name in replaced.keys() - listed.keys():
        (folder / name).unlink()
    for name in sorted(arriving.keys() - set(adopt)):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        arriving[name].replace(folder / name)
    save(replace(new, replaced={name: replaced[name] for name in replaced.keys() & listed.keys() - arriving.keys()}))


def set_aside(path: Path) -> None:
    """Rename ``a.csv`` to ``a.kept-1.csv``."""
    ending = ".nii.gz" if path.name.endswith(".nii.gz") else path.suffix
    names = (path.with_name(f"{path.name.removesuffix(ending)}.kept-{number}{ending}") for number in count(1))
    kept = path.rename(next(name for name in names if not name.exists()))
    logger.warning("%s is kept as %s", path, kept.name)


def _files_under(folder: Path) -> dict[str, Path]:
    return {file.relative_to(folder).as_posix(): file for file in sorted(folder.rglob("*")) if file.is_file()}


def _is_inside(name: str) -> bool:
    """A ledger may come from someone else's disk, and must not reach out of its folder."""
    return not PurePosixPath(name).is_absolute() and not {"..", ""} & set(name.replace("\\", "/").split("/"))
