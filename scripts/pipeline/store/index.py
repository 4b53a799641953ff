"""A cache of what the records say, so that no run has to read thousands of them. It can be deleted."""

import json
import os
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...core.errors import OutputError
from ...version import __version__
from .identity import SHORT_FINGERPRINT
from .record import Record, Source
from .record_file import RECORD_NAME, read_record
from .rows import TABLES, overview_of, rendered_rows

_LAYOUT = zlib.crc32(repr((__version__, TABLES)).encode()) >> 1
_SCHEMA = f"""
    CREATE TABLE cases (name BLOB PRIMARY KEY, seen TEXT, fingerprint TEXT, stamp TEXT, overview TEXT);
    CREATE TABLE rows (name BLOB, file TEXT, lines BLOB, PRIMARY KEY (file, name));
    CREATE INDEX by_fingerprint ON cases (fingerprint);
    CREATE INDEX by_stamp ON cases (stamp);
    PRAGMA user_version = {_LAYOUT};
"""


@dataclass(frozen=True)
class Index:
    """Use it under the folder's lock. Names are kept as bytes, since a folder's name need not be valid text."""

    file: Path
    output: Path

    def refresh(self) -> dict[str, str]:
        """Read the records that have changed. Returns why, for each case whose record cannot be read."""
        faults = {}
        with self._open() as cache:
            known = {os.fsdecode(name): seen for name, seen in cache.execute("SELECT name, seen FROM cases")}
            for name in os.listdir(self.output):  # noqa: PTH208
                try:
                    if (seen := self._seen(name)) and seen == known.get(name):
                        del known[name]
                    elif seen and (record := read_record(self.output / name)):
                        _put(cache, name, seen, record)
                        known.pop(name, None)
                except OutputError as error:
                    faults[name] = str(error)
            for table in ("cases", "rows"):
                cache.executemany(f"DELETE FROM {table} WHERE name = ?", [(os.fsencode(name),) for name in known])
        return faults

    def announce(self, name: str, record: Record) -> None:
        """Note a record before it is written, so that others find it even if this run is killed just after."""
        with self._open() as cache:
            _put(cache, name, None, record)

    def with_fingerprint(self, fingerprint: str) -> list[str]:
        return self._names("fingerprint", fingerprint[:SHORT_FINGERPRINT])

    def with_stamp(self, source: Source) -> list[str]:
        return self._names("stamp", source.stamp)

    def overviews(self) -> Iterator[tuple[str, dict[str, Any]]]:
        with self._open() as cache:
            for name, overview in cache.execute("SELECT name, overview FROM cases ORDER BY name"):
                yield os.fsdecode(name), json.loads(overview)

    def lines(self, file: str) -> Iterator[tuple[str, bytes]]:
        """Each case's rows of a table."""
        with self._open() as cache:
            for name, lines in cache.execute("SELECT name, lines FROM rows WHERE file = ? ORDER BY name", [file]):
                yield os.fsdecode(name), lines

    def _names(self, column: str, value: str) -> list[str]:
        with self._open() as cache:
            found = cache.execute(f"SELECT name FROM cases WHERE {column} = ? ORDER BY name", [value])
            return [os.fsdecode(name) for (name,) in found]

    def _seen(self, name: str) -> str | None:
        try:
            stat = os.stat(f"{self.output}/{name}/{RECORD_NAME}")  # noqa: PTH116
        except OSError:
            return None
        return f"{stat.st_mtime_ns} {stat.st_ctime_ns} {stat.st_size} {stat.st_ino}"

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            if self._layout() != _LAYOUT:
                self.file.unlink(missing_ok=True)
                with closing(sqlite3.connect(self.file)) as cache:
                    cache.executescript(f"BEGIN; {_SCHEMA} COMMIT;")
            with closing(sqlite3.connect(self.file)) as cache, cache:
                yield cache
        except sqlite3.Error as error:
            raise OutputError(f"{self.file} cannot be used ({error}); it is a cache, and may be deleted") from error

    def _layout(self) -> int | None:
        try:
            with closing(sqlite3.connect(self.file)) as cache:
                return int(cache.execute("PRAGMA user_version").fetchone()[0])
        except sqlite3.DatabaseError:
            return None


def _put(cache: sqlite3.Connection, name: str, seen: str | None, record: Record) -> None:
    key, source = os.fsencode(name), record.scan.source
    facts = (record.scan.fingerprint[:SHORT_FINGERPRINT], source and source.stamp, json.dumps(overview_of(record)))
    cache.execute("INSERT OR REPLACE INTO cases VALUES (?, ?, ?, ?, ?)", (key, seen, *facts))
    rows = [(key, file, lines) for file, lines in rendered_rows(name, record).items()]
    cache.executemany("INSERT OR REPLACE INTO rows VALUES (?, ?, ?)", rows)
