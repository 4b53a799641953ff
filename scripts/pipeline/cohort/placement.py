"""Which case a scan is, or becomes."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from ...core.errors import OutputError
from ..store.cases import Store
from ..store.identity import same_scan, stamp_of
from ..store.record import Record, Source
from ..store.record_file import RECORD_NAME, read_record
from ..store.tables import TOP_NAMES
from .source import Input


class NameTakenError(OutputError):
    """A new scan's name is that of another scan's case."""


@dataclass(frozen=True)
class Arrival:
    """One scan of an input."""

    name: str
    given: Input
    source: Source
    siblings: frozenset[str | None]
    """The keys of all scans in the input."""


@dataclass(frozen=True)
class Place:
    name: str
    record: Record | None = None
    """What is stored under that name now."""
    displaces: bool = False
    """Whether that is another scan's."""
    copy: bool = False
    """Whether the scan is a mere copy of that case's, which is still where it was."""


@dataclass
class Placer:
    """Places the scans of one run. Call it under the store's lock."""

    store: Store
    inputs: list[Input]
    may_displace: bool
    used: set[str] = field(default_factory=set)
    """The cases that scans of this run have been given."""
    made: set[str] = field(default_factory=set)
    """Those of them that are new."""

    def __post_init__(self) -> None:
        self._chosen = {each.name.casefold() for each in self.inputs if each.named}
        self._wished = {each.name.casefold() for each in self.inputs}
        self._paths = {each.path.resolve() for each in self.inputs}
        self._above = {parent for path in self._paths for parent in path.parents}

    def unread(self, arrival: Arrival) -> Place | None:
        """The case of a scan whose files have not been touched since it was last seen."""
        records = self._records(self.store.index.with_stamp(arrival.source))
        return self._among(arrival, {name: each for name, each in records if each.scan.source == arrival.source})

    def place(self, arrival: Arrival, fingerprint: str, *, final: bool) -> Place:
        """Until ``final``, a clash of names is left open, since the scan that has the name may turn up elsewhere."""
        records = self._records(self.store.index.with_fingerprint(fingerprint))
        twins = {name: record for name, record in records if same_scan(fingerprint, record.scan.fingerprint)}
        if known := self._among(arrival, twins):
            return known
        earlier = [name for name in twins if name not in self.made]
        if earlier and not (arrival.given.named or arrival.given.line):
            return Place(earlier[0], twins[earlier[0]], copy=True)
        present = {child.name.casefold(): child.name for child in self.store.path.iterdir()}
        if self._is_free(arrival.name, present):
            return Place(arrival.name)
        name = present.get(arrival.name.casefold(), arrival.name)
        holder = read_record(self.store.path / name)
        changed = holder is not None and self._replaces(arrival, holder)
        if holder and not final and (changed or self.may_displace):
            raise NameTakenError(f"{self.store.path / name} holds the result of another scan")
        if holder and self.may_displace and name not in self.used and (changed or not self.is_input(holder)):
            return Place(name, holder, displaces=True)
        if changed:
            raise NameTakenError(
                f"it is not the scan that was there when {self.store.path / name} was made, so that holds the "
                "result of another scan; choose another output folder, or segment with --overwrite to replace it"
            )
        if arrival.given.named:
            raise NameTakenError(f"{self.store.path / name} is taken by another scan or file; choose another case name")
        return Place(self._suffixed(arrival.name, present))

    def name_for_refusal(self, name: str, path: Path, taken: set[str]) -> str:
        """The name of the case that was made from this path or, if there is none, one that no case has."""
        places = []
        with suppress(OutputError):
            places = self._places(record) if (record := read_record(self.store.path / name)) else []
        if name not in taken and (not places or path.resolve() in places):
            return name
        present = {each.casefold(): each for each in self.store.names()}
        return self._suffixed(name, present, taken)

    def _suffixed(self, name: str, present: dict[str, str], taken: Collection[str] = ()) -> str:
        names = (each for number in count(2) if (each := f"{name}_{number}") not in taken)
        return next(each for each in names if each.casefold() not in self._wished and self._is_free(each, present))

    def _records(self, names: list[str]) -> Iterator[tuple[str, Record]]:
        return ((name, record) for name in names if (record := read_record(self.store.path / name)))

    def _among(self, arrival: Arrival, twins: dict[str, Record]) -> Place | None:
        """The case, of those with the same voxels, that is this very input's."""
        if arrival.given.named and arrival.name in twins:
            return Place(arrival.name, twins[arrival.name])
        free = {name: twins[name] for name in twins if name not in self.used and name.casefold() not in self._chosen}
        ranks = {
            name: (self._is_at(each, arrival.source), name == arrival.name, not self._is_where_it_was(each))
            for name, each in free.items()
        }
        best = max(ranks, key=ranks.__getitem__, default=None)
        return Place(best, twins[best]) if best and any(ranks[best]) else None

    def _places(self, record: Record) -> list[Path]:
        return record.scan.source.places(self.store.path) if record.scan.source else []

    def _is_at(self, record: Record, source: Source) -> bool:
        return Path(source.path) in self._places(record)

    def is_input(self, record: Record) -> bool:
        return bool(self._paths & set(self._places(record)))

    def _is_where_it_was(self, record: Record) -> bool:
        source = record.scan.source
        return source is not None and stamp_of(Path(source.path)) == source.stamp

    def _replaces(self, arrival: Arrival, holder: Record) -> bool:
        """Whether a scan lies where the one of that name lay. A further scan in the same folder does not."""
        source = holder.scan.source
        if source is None:
            return False
        return self._is_at(holder, arrival.source) and source.key not in arrival.siblings - {arrival.source.key}

    def _is_free(self, name: str, present: dict[str, str]) -> bool:
        """A folder of the user's may be written into, unless it holds other scans of this run."""
        if name.casefold() in TOP_NAMES:
            return False
        if name.casefold() not in present:
            return True
        folder = self.store.path / present[name.casefold()]
        spare = folder.name == name and folder.is_dir() and not (folder / RECORD_NAME).exists()
        return spare and folder.resolve() not in self._above
