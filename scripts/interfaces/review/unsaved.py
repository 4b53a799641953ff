"""A reviewer's unsaved work on one case. It is on the disk before the browser is told that it is done."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ...core.errors import OutputError, SettingError
from ...core.files import atomic
from ...pipeline.store.record import Record
from .edits import Edit, edit_as_json, edit_from_json

DRAFT_NAME = "review_draft.json"
DRAFT_FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Unsaved:
    scan: str
    """The fingerprint of the scan that it was drawn on."""
    base: str
    """What ``base_of`` gave for the revision that it was begun on."""
    edits: tuple[Edit, ...] = ()
    undone: tuple[Edit, ...] = ()
    """The edits that can be redone, the next one last."""
    notes: Mapping[str, str] = field(default_factory=dict)
    """The notes that were changed, by muscle, and under no name that of the case."""
    seconds: float = 0.0
    saving: str | None = None
    """Once a save has begun, what ``outcome_digest`` will give if it gets as far as the record."""
    mark: str = ""
    """Another after every change, so that a tab which has missed one is noticed."""

    @classmethod
    def none(cls, record: Record) -> "Unsaved":
        return cls(scan=record.scan.fingerprint, base=base_of(record))

    @property
    def holds_work(self) -> bool:
        return bool(self.edits or self.notes)


def base_of(record: Record) -> str:
    return f"{record.revision}-{record.outlines.sha256}"


def stamp_for(record: Record, unsaved: Unsaved) -> str:
    """Stands for all that a tab shows of a case."""
    return f"{base_of(record)}-{unsaved.mark}"


def outcome_digest(record: Record) -> str:
    """Stands for what a save makes of a case, and can be told before the save."""
    facts = (record.revision, asdict(record.review), record.outlines.revised_percent, record.outlines.landmarks)
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def read_unsaved(folder: Path) -> Unsaved | None:
    path = folder / DRAFT_NAME
    try:
        facts = json.loads(path.read_bytes())
        if facts.pop("format") != DRAFT_FORMAT:
            raise OutputError(f"{path} was written by a later release of mastiseg; upgrade to open it")
        return Unsaved(**facts | {key: tuple(map(edit_from_json, facts[key])) for key in ("edits", "undone")})
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError, AttributeError, SettingError) as error:
        raise OutputError(f"{path} is damaged; move it away to review the case without its unsaved edits") from error


def write_unsaved(folder: Path, unsaved: Unsaved) -> None:
    edits = {key: list(map(edit_as_json, getattr(unsaved, key))) for key in ("edits", "undone")}
    with atomic(folder / DRAFT_NAME) as partial, partial.open("w", encoding="utf-8") as stream:
        stream.write(json.dumps({"format": DRAFT_FORMAT, **vars(unsaved), **edits}))
        stream.flush()
        os.fsync(stream.fileno())
