"""The cases of a folder under review, of which the last few stay in memory."""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ...core.errors import MastisegError, OutputError
from ...pipeline.step5_report.cohort_index import IndexEntry, most_doubtful_first
from ...pipeline.store.cases import Store
from ...pipeline.store.identity import same_scan
from ...pipeline.store.ledger import set_aside
from ...pipeline.store.record import Record
from .signing import finish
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

    def stamp(self, name: str) -> str:
        with self._lock_of(name):
            record = self.store.record(name)
            return stamp_for(record, self._unsaved(name, record))

    @contextmanager
    def sitting(self, name: str) -> Iterator[Sitting]:
        """A case, for one thread at a time."""
        with self._lock_of(name):
            sitting = self._current(name, self.store.record(name))
            with self._guard:
                self._sittings.pop(name, None)
                self._sittings = dict([*self._sittings.items(), (name, sitting)][-_IN_MEMORY:])
            yield sitting

    def prepare(self) -> None:
        """Finish the saves that were cut short, and read the first case while the browser starts."""
        cut_short = [name for name, unsaved in self.drafts().items() if unsaved.saving]
        for name in (*cut_short, *(entry.name for entry in self.entries()[:1])):
            with suppress(MastisegError, OSError), self.sitting(name):  # The page asks again, and shows the cause.
                pass

    def _lock_of(self, name: str) -> threading.Lock:
        with self._guard:
            return self._locks[name]

    def _unsaved(self, name: str, record: Record) -> Unsaved:
        unsaved = read_unsaved(self.store.path / name)
        if unsaved and not same_scan(record.scan.fingerprint, unsaved.scan):
            set_aside(self.store.path / name / DRAFT_NAME)
            unsaved = None
        return unsaved or Unsaved.none(record)

    def _current(self, name: str, record: Record) -> Sitting:
        unsaved, kept = self._unsaved(name, record), self._sittings.get(name)
        if kept and kept.stamp == stamp_for(record, unsaved):
            kept.record = record
            return kept
        sitting = Sitting(self.store, name, record, self.store.read_scan(name, record), unsaved)
        if unsaved.saving == outcome_digest(record):
            finish(sitting)
        return sitting
