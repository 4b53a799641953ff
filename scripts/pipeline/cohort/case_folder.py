"""One case's folder of results, and the record that says which files in it are ours and what made them."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from isal import isal_zlib

from ...core.errors import OutputError
from ...core.files import PARTIAL_PREFIX, sha256
from ...core.scan import Scan
from ...io.write.to_text import write_json
from .records import same_method

RECORD_NAME = "record.json"
RECORD_FORMAT = 1
_STAGING_NAME = f"{PARTIAL_PREFIX}files"
_ASK = "choose another output folder, or pass --overwrite to replace it"


def scan_fingerprint(scan: Scan) -> str:
    """A checksum of a scan's voxels and geometry."""
    facts = [*scan.grid.shape, *scan.grid.affine.ravel(), scan.slope, scan.intercept]
    parts = (np.asfortranarray(scan.voxels).T.view(np.uint8), np.array(facts))
    return "".join(f"{isal_zlib.crc32(part.data):08x}" for part in parts)


class CaseFolder:
    """
    The record maps each part (a format, or ``report``) to its files' hashes. A file with another hash was
    edited, and one that is not listed is someone else's; neither is replaced unless the user asks.
    """

    def __init__(self, output: Path, name: str) -> None:
        self.name, self.path = name, output / name
        self.record = read_record(self.path)

    def require_same(self, *, scan: str, method: dict[str, object] | None = None) -> None:
        """Refuse to go on if the folder holds the result of another scan or, where it matters, another model."""
        if self.record and self.record["scan"]["fingerprint"] != scan:
            raise OutputError(f"{self.path} holds the result of another scan; {_ASK}")
        if self.record and method is not None and not same_method(self.record["method"], method):
            raise OutputError(f"{self.path} holds a result made with other weights or settings; {_ASK}")

    def has(self, part: str) -> bool:
        """Whether all files of a part are there, edited or not, and none is left over from an older result."""
        files = self.record.get("files", {}).get(part)
        stale = self.record.get("replaced", {})
        return files is not None and all(
            (self.path / name).is_file() and (name not in stale or sha256(self.path / name) != stale[name])
            for name in files
        )

    def edited(self) -> list[str]:
        """The names of our files that have since been changed."""
        return [name for name in self._listed() if (self.path / name).is_file() and not self._is_ours(name)]

    def holds_models_mask(self, mask: Path) -> bool:
        """Whether a file is the model's trusted mask as it left it here, in a case that nobody has corrected."""
        sound = mask.name not in self.record["files"].get("doubtful", ()) and not self.record.get("given_masks")
        return sound and mask.resolve().parent == self.path.resolve() and self._is_ours(mask.name)

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """An empty hidden folder, in which each part's files are written to a subfolder of its name."""
        staging = self.path / _STAGING_NAME
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir(parents=True)
        try:
            yield staging
        finally:
            shutil.rmtree(staging, ignore_errors=True)
            if not any(self.path.iterdir()):
                self.path.rmdir()

    def commit(self, staging: Path, record: dict[str, Any], *, keep_others: bool, overwrite: bool) -> None:
        """Move staged files into place. Our files of other parts are removed, unless ``keep_others``."""
        staged = sorted(staging.glob("*/*"))
        for file in staged:
            if not overwrite and (self.path / file.name).exists() and not self._is_ours(file.name):
                raise OutputError(f"{self.path / file.name} was edited, or was not made by mastiseg; {_ASK}")
        parts = {part.name: {file.name: sha256(file) for file in part.iterdir()} for part in staging.iterdir()}
        kept = {part: files for part, files in self.record.get("files", {}).items() if keep_others}
        listed = {name: digest for files in (kept | parts).values() for name, digest in files.items()}
        for name in self._listed().keys() - listed.keys():
            if self._is_ours(name):
                (self.path / name).unlink()
        # The record goes first and names what is being replaced, so a run killed below is simply finished later.
        present = {file.name: sha256(self.path / file.name) for file in staged if (self.path / file.name).is_file()}
        replaced = {name: digest for name, digest in present.items() if digest != listed[name]}
        self.record = {"format": RECORD_FORMAT, **record, "files": kept | parts}
        write_json(self.path / RECORD_NAME, {**self.record, "replaced": replaced})
        for file in staged:
            file.replace(self.path / file.name)
        write_json(self.path / RECORD_NAME, self.record)

    def _listed(self) -> dict[str, str]:
        files = (each for part in self.record.get("files", {}).values() for each in part.items())
        return {name: digest for name, digest in files if Path(name).name == name}

    def _is_ours(self, name: str) -> bool:
        known = (self._listed().get(name), self.record.get("replaced", {}).get(name))
        return (self.path / name).is_file() and sha256(self.path / name) in known


def read_record(folder: Path) -> dict[str, Any]:
    """A case's record; empty if there is none that can be read, which leaves every file someone else's."""
    try:
        record = json.loads((folder / RECORD_NAME).read_bytes())
    except (OSError, ValueError):
        return {}
    return record if isinstance(record, dict) and record.get("format") == RECORD_FORMAT else {}
