"""A folder that commands write to: its lock, its staging folders, and the files at its top."""

import json
import shutil
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path

from filelock import FileLock, Timeout

from ...core.errors import OutputError
from ...core.files import PARTIAL_PREFIX, writing
from ...io.write.to_text import write_json
from .ledger import Ledger, move_in, require_replaceable

PRIVATE_NAME = ".mastiseg"
_IN_USE_NAME = "in-use"
_UNKNOWN = "unknown"


class OutputFolder:
    """Any number of threads and processes may write to one folder.

    Files are made in a staging folder of the writer's own, and moved into place under ``lock``.
    """

    def __init__(self, path: str | Path, *, overwrite: bool = False) -> None:
        self.path, self.overwrite = Path(path).expanduser(), overwrite
        self.private = self.path / PRIVATE_NAME
        self.lock = FileLock(self.private / "lock")
        self._ledger_file = self.private / "written.json"

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """An empty folder on the same disk. Those that killed runs left behind are removed."""
        own = self.private / f"{PARTIAL_PREFIX}{uuid.uuid4().hex[:8]}"
        in_use = FileLock(own / _IN_USE_NAME)
        with writing(self.path), self.lock:
            for left in self.private.glob(f"{PARTIAL_PREFIX}*"):
                _remove_if_abandoned(left)
            (own / "files").mkdir(parents=True)
            in_use.acquire()
        try:
            with writing(self.path):
                yield own / "files"
        finally:
            with self.lock:
                in_use.release()
                shutil.rmtree(own, ignore_errors=True)

    @contextmanager
    def writing(
        self, part: str, *, expected: Collection[str] = (), subject: str | None = None, inherited: bool = False
    ) -> Iterator[Path]:
        """A staging folder whose files, if the block ends well, take the place of the same part's earlier ones.

        Args:
            part: whose files they are, such as ``dose``.
            expected: names among them, so that a clash is refused before the work and not after it.
            subject: a digest of what they are about. Files about another are replaced only with ``overwrite``.
            inherited: whether files of these names may be from a release that kept no ledger. They are set aside.
        """
        self.require_writable(part, expected, subject=subject, inherited=inherited)
        with self.staging() as staging:
            (staging / part).mkdir()
            yield staging / part
            names = [file.relative_to(staging / part).as_posix() for file in (staging / part).rglob("*.*")]
            with self.lock:
                self.require_writable(part, (), subject=subject)
                ledger, subjects = self._ledger(part, names if inherited else ())

                def save(new: Ledger) -> None:
                    write_json(self._ledger_file, {**asdict(new), "subjects": subjects | {part: subject}})

                move_in(staging, self.path, ledger, save, keep=ledger.files.keys() - {part}, overwrite=self.overwrite)

    def require_writable(
        self, part: str, names: Collection[str], *, subject: str | None = None, inherited: bool = False
    ) -> None:
        ledger, subjects = self._ledger(part, names if inherited else ())
        require_replaceable(self.path, names, ledger, overwrite=self.overwrite)
        present = any((self.path / name).exists() for name in self.written(part))
        if present and subjects.get(part) != subject and not self.overwrite:
            raise OutputError(
                f"{self.path} holds the {part} of other inputs; choose another folder, or pass --overwrite"
            )

    def written(self, part: str) -> set[str]:
        """The names of a part's files."""
        return set(self._ledger(part)[0].files.get(part, ()))

    def subfolders(self) -> set[str]:
        """The folders that commands other than ``segment`` have put their files in."""
        return {name.partition("/")[0] for name in self._ledger("")[0].hashes if "/" in name}

    def _ledger(self, part: str, inherited: Collection[str] = ()) -> tuple[Ledger, dict[str, str | None]]:
        facts = json.loads(self._ledger_file.read_bytes()) if self._ledger_file.exists() else {}
        subjects, ledger = facts.pop("subjects", {}), Ledger(**facts)
        if inherited and part not in ledger.files:
            ledger = replace(ledger, files={**ledger.files, part: dict.fromkeys(inherited, _UNKNOWN)})
        return ledger, subjects


def _remove_if_abandoned(staging: Path) -> None:
    if staging.is_file():
        staging.unlink()
        return
    with suppress(Timeout):
        with FileLock(staging / _IN_USE_NAME, blocking=False):
            pass
        shutil.rmtree(staging, ignore_errors=True)
