"""Deciding what to do for a case. Nothing here reads or writes a file."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ...core.errors import InputError, OutputError
from ...core.options import FORMATS
from ..store.derived import LANDMARKS_ENDING
from ..store.ledger import State
from ..store.record import Record, Wanted
from ..store.releases import satisfies
from ..store.revisions import mask_files


@dataclass(frozen=True, kw_only=True)
class Request:
    """What a run asks of one case."""

    wanted: Wanted
    method: Mapping[str, Any] | None
    """The settings of the method that may outline it; None if only given and stored masks are to be used."""
    any_method: bool = False
    """Whether a result of another method will do."""
    overwrite: bool = False
    axes: str | None = None
    given: Mapping[str, Path] = field(default_factory=dict)
    """The user's ``mask`` and ``landmarks``."""
    insist: bool = False
    """Whether to take those again though they are unchanged, which undoes the revisions since."""
    accept_doubtful: bool = False


@dataclass(frozen=True, kw_only=True)
class Plan:
    wanted: Wanted
    anew: bool = False
    """Whether to leave behind all that is stored."""
    masks: tuple[Path, ...] = ()
    """Files that hold a correction, and must agree."""
    landmarks: Path | None = None
    parts: frozenset[str] = frozenset()
    """What to write even if the outlines stay as they are."""
    accept_doubtful: bool = False

    @property
    def idle(self) -> bool:
        return not (self.anew or self.masks or self.landmarks or self.parts or self.accept_doubtful)


def plan_case(folder: Path, record: Record | None, states: Mapping[str, State], request: Request) -> Plan:
    """``states`` are those of the files in the record's ledger."""
    mask, landmarks = request.given.get("mask"), request.given.get("landmarks")
    if record is None or (request.overwrite and request.method is not None):
        if mask is None and request.method is None:
            raise InputError("it has no mask, and no case in this folder; give its mask, or run mastiseg segment")
        masks = (mask,) if mask else ()
        accept = request.accept_doubtful
        return Plan(wanted=request.wanted, anew=True, masks=masks, landmarks=landmarks, accept_doubtful=accept)
    _require_same_settings(folder, record, request)

    def is_news(kind: str) -> bool:
        """Our own untouched export is no news, however it is given."""
        path = request.given.get(kind)
        if path is None:
            return False
        if path.parent == folder and states.get(path.name) == "current" and record.ledger.part_of(path.name) != "model":
            return False
        return request.insist or record.wanted.stamps.get(kind) != request.wanted.stamps[kind]

    edited = [name for name, state in states.items() if state == "edited"]
    edited_masks = tuple(folder / name for name in mask_files(record.ledger) if name in edited)
    edited_landmarks = next((folder / name for name in edited if name.endswith(LANDMARKS_ENDING)), None)
    wanted = _merged(record.wanted, request.wanted)
    return Plan(
        wanted=wanted,
        masks=(mask,) if mask and is_news("mask") else edited_masks,
        landmarks=landmarks if is_news("landmarks") else edited_landmarks,
        parts=frozenset(_due(record, states, request, wanted)),
        accept_doubtful=request.accept_doubtful and (request.insist or not record.outlines.checks.passed or bool(mask)),
    )


def _require_same_settings(folder: Path, record: Record, request: Request) -> None:
    outlines = request.method is not None and not request.any_method and "mask" not in request.given
    other_method = outlines and record.method and request.method and not satisfies(record.method, request.method)
    if other_method or request.axes not in (None, record.scan.axes):
        raise OutputError(
            f"{folder} holds a result made with other weights or settings; "
            "choose another output folder, or segment with --overwrite to replace it"
        )


def _merged(old: Wanted, new: Wanted) -> Wanted:
    levels = {text.partition("=")[0]: text for text in (*old.levels, *new.levels)}
    return Wanted(
        formats=[name for name in FORMATS if name in (*old.formats, *new.formats)],
        measure=old.measure or new.measure,
        report=old.report or new.report,
        conventional_ct=old.conventional_ct or new.conventional_ct,
        levels=list(levels.values()),
        add_to=new.add_to or old.add_to,
        names=new.names or old.names,
        stamps={**old.stamps, **new.stamps},
    )


def _due(record: Record, states: Mapping[str, State], request: Request, wanted: Wanted) -> set[str]:
    """The parts that are asked for and not there, that a killed run left behind, or that were made otherwise."""
    files, old, asked = record.ledger.files, record.wanted, request.wanted.parts(record.checks)
    due = {part for part in asked if part not in files or any(states.get(name) == "missing" for name in files[part])}
    due |= {part for part in files if any(states.get(name) == "outdated" for name in files[part])}
    # A release without levels made its figures; they are renewed when measuring is all that is asked for.
    lacking = not record.measures.levels and request.method is None and request.wanted.measure
    if lacking or (wanted.conventional_ct, list(wanted.levels)) != (old.conventional_ct, list(old.levels)):
        due |= {"measures", "report"}
    for option, parts in (("add_to", {"rtstruct"}), ("names", {"rtstruct", "seg"})):
        due |= parts if wanted.stamps.get(option) != old.stamps.get(option) else set()
    return due & replace(record, wanted=wanted).parts
