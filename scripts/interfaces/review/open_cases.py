"""The cases of a folder under review, of which the last few stay in memory."""

import logging
import os
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ...core.errors import InputError, MastisegError, OutputError
from ...core.options import Options
from ...pipeline.cohort.source import Input
from ...pipeline.cohort.updater import Updater
from ...pipeline.step5_report.cohort_index import IndexEntry, most_doubtful_first
from ...pipeline.store.cases import Store
from ...pipeline.store.identity import same_scan
from ...pipeline.store.ledger import set_aside
from ...pipeline.store.record import Record
from ...pipeline.store.tables import write_tables
from .sitting import Sitting
from .unsaved import DRAFT_NAME, Unsaved, outcome_digest, read_unsaved, stamp_for

logger = logging.getLogger("mastiseg")

_IN_MEMORY = 3
"""The case on the screen, the next one, and the last one while it is being saved."""


class OpenCases:
    """The disk is the truth. What is in memory is used only while it agrees with the record and the draft."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._sittings: dict[str, Sitting] = {}
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._guard = threading.Lock()

    def entries(self) -> list[IndexEntry]:
        with self.store.lock:
            for fault in self.store.index.refresh().values():
                logger.warning("%s", fault)
            return most_doubtful_first(IndexEntry.of(*each) for each in self.store.index.overviews())

    def drafts(self) -> dict[str, Unsaved]:
        """A damaged one is left out, and is reported when its case is opened."""
        found = {}
        for path in self.store.path.glob(f"*/{DRAFT_NAME}"):
            with suppress(OutputError):
                found[path.parent.name] = read_unsaved(path.parent)
        return {name: unsaved for name, unsaved in found.items() if unsaved}

    def stamp(self, shown: str) -> str:
        name = self._name_of(shown)
        with self._lock_of(name):
            record = self._up_to_date(name)
            return stamp_for(record, self._unsaved(name, record))

    @contextmanager
    def sitting(self, shown: str, *, look_at_files: bool = False) -> Iterator[Sitting]:
        """A case, for one thread at a time.

        Args:
            look_at_files: whether to take in first what was done to its files by other programs.
        """
        name = self._name_of(shown)
        with self._lock_of(name):
            record = self._up_to_date(name) if look_at_files else self.store.record(name)
            unsaved, sitting = self._unsaved(name, record), self._sittings.get(name)
            if not sitting or (sitting.record, sitting.unsaved.mark) != (record, unsaved.mark):
                sitting = Sitting(self.store, name, record, self.store.read_scan(name, record), unsaved)
            with self._guard:
                self._sittings.pop(name, None)
                self._sittings = dict([*self._sittings.items(), (name, sitting)][-_IN_MEMORY:])
            yield sitting

    def prepare(self) -> None:
        """Finish the saves that were cut short, and read the first case while the browser starts."""
        cut_short = [name for name, unsaved in self.drafts().items() if unsaved.saving]
        for name in (*cut_short, *(entry.name for entry in self.entries()[:1])):
            # The page asks again, and shows the cause of a failure.
            with suppress(MastisegError, OSError), self.sitting(shown_name(name), look_at_files=True):
                pass

    def _name_of(self, shown: str) -> str:
        for name in (path.name for path in self.store.path.iterdir()):
            if shown_name(name) == shown:
                return name
        raise InputError(f"{self.store.path} has no case {shown!r}")

    def _lock_of(self, name: str) -> threading.Lock:
        with self._guard:
            return self._locks[name]

    def _up_to_date(self, name: str) -> Record:
        """The record, once a mask that was edited elsewhere is a revision, and a killed save is finished."""
        folder = self.store.path / name
        unsaved = read_unsaved(folder)
        was_saved = unsaved is not None and unsaved.saving == outcome_digest(self.store.record(name))
        given = Input(name=name, path=folder, stored=True)
        update = Updater(Options(formats=(), measure=False)).stored(self.store, given)
        if update.changed or was_saved:
            write_tables(self.store)
        if was_saved:
            (folder / DRAFT_NAME).unlink()
        return update.record

    def _unsaved(self, name: str, record: Record) -> Unsaved:
        unsaved = read_unsaved(self.store.path / name)
        if unsaved and not same_scan(record.scan.fingerprint, unsaved.scan):
            set_aside(self.store.path / name / DRAFT_NAME)
            unsaved = None
        return unsaved or Unsaved.none(record)


def shown_name(name: str) -> str:
    """A folder's name as the browser knows it. On Linux it need not be valid text."""
    return os.fsencode(name).decode(errors="backslashreplace")
