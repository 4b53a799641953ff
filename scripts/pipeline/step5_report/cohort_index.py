"""The page that lists a cohort, and the order in which its cases want looking at."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from .pages import write_page


@dataclass(frozen=True, kw_only=True)
class IndexEntry:
    name: str
    doubts: Sequence[str]
    """A sentence for each doubt that no review has decided on."""
    notes: Sequence[str]
    verdicts: Mapping[str, str]
    volumes_ml: Mapping[str, float | None]
    certainty: float | None
    """The lowest of its muscles'."""
    corrected: bool
    review: str | None
    report: bool
    columns: Mapping[str, str]
    """Its row of a manifest."""

    @classmethod
    def of(cls, name: str, overview: Mapping[str, Any]) -> "IndexEntry":
        """From the store's overview of a case."""
        return cls(name=name, **{each.name: overview[each.name] for each in fields(cls) if each.name != "name"})

    @property
    def doubtful_muscles(self) -> int:
        return list(self.verdicts.values()).count("doubtful") if self.doubts else 0


def most_doubtful_first(entries: Iterable[IndexEntry]) -> list[IndexEntry]:
    """By doubtful muscles, then those with a note, then by certainty. Cases that are signed off come last."""
    return sorted(entries, key=lambda e: (bool(e.review), -e.doubtful_muscles, not e.notes, e.certainty or 1, e.name))


def write_index(path: Path, entries: Iterable[IndexEntry], refused: Sequence[Any]) -> None:
    """Each of ``refused`` has a ``case`` and a ``cause``."""
    cases = most_doubtful_first(entries)
    columns = [name for name in ("patient", "visit", "group") if any(name in case.columns for case in cases)]
    write_page(path, "index.html", cases=cases, refused=refused, columns=columns)
