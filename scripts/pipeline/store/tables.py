"""The files that sum up an output folder, whichever runs made its cases."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...io.write.to_text import csv_cells, renew_csv, write_csv
from ..step5_report.cohort_index import IndexEntry, write_index
from .case_columns import LEADING, RESULTS, Column
from .cases import Store
from .omissions import Omission, read_omissions
from .rows import CASES, ROW_END, SARCOPENIA, TABLES

INDEX_NAME = "index.html"
INPUT_COLUMNS = ("mask", "landmarks", "dose", "structures", "series", "axes")
"""The columns of a manifest that say what to read. Only cases.csv repeats them."""

_PART = "tables"
_ALWAYS = (CASES, "cases_dictionary.csv", "failures.csv", "left_out.csv")
TOP_NAMES = frozenset({*_ALWAYS, *TABLES, INDEX_NAME})
_NEWLINE = b"\r\n"


@dataclass(frozen=True)
class _Case:
    """What stays in memory of each case while the tables are written."""

    status: str
    cause: str
    source: str
    columns: Mapping[str, str]
    fingerprint: str | None = None


def carried(columns: Iterable[str], own: Collection[str], *, inputs: bool = False) -> dict[str, str]:
    """The heading under which each column of a manifest goes into a table that has some columns of its own."""
    wanted = (name for name in columns if inputs or name not in INPUT_COLUMNS)
    return {name: f"manifest_{name}" if name.lower() in own else name for name in wanted}


def require_room_for_tables(store: Store, *, measure: bool, report: bool) -> None:
    """Refuse at once a folder in which someone else's files have the tables' names."""
    names = {*_ALWAYS, *(TABLES if measure else ()), *([INDEX_NAME] if report else ())}
    store.require_writable(_PART, names, inherited=bool(store.names()))


def write_tables(store: Store, *, report: bool = False) -> None:
    """``report`` asks for index.html even if no case has a report."""
    with store.lock, store.writing(_PART, inherited=bool(store.names())) as staging:
        damaged = store.index.refresh()
        omissions = [*read_omissions(store), *(Omission(case=k, source="", cause=v) for k, v in damaged.items())]
        cases, measure = {}, False
        for name, facts in store.index.overviews():
            status, cause = ("doubtful", doubt_message(facts["doubts"])) if facts["doubts"] else ("done", "")
            cases[name] = _Case(status, cause, facts["source"], facts["columns"], facts["fingerprint"])
            measure, report = measure or facts["measured"], report or facts["report"]
        refused = [each for each in omissions if each.case]
        lost = list({each.case: each for each in refused if each.case not in cases}.values())
        failures: list[dict[str, Any]] = [
            *({"case": each.case, "status": "refused", "cause": each.cause} for each in refused),
            *({"case": name, "status": case.status, "cause": case.cause} for name, case in cases.items() if case.cause),
        ]
        renew_csv(staging / "failures.csv", failures)
        renew_csv(staging / "left_out.csv", [{"source": e.source, "reason": e.cause} for e in omissions if not e.case])
        for file in TABLES.keys() - {CASES} if measure else ():
            _write_long(store, staging / file, cases, lost if file == SARCOPENIA else [])
        _write_cases(store, staging, cases, refused, lost)
        if report:
            entries = (IndexEntry.of(name, facts) for name, facts in store.index.overviews())
            write_index(staging / INDEX_NAME, entries, refused)


def doubt_message(doubts: Iterable[str]) -> str:
    return f"it has doubtful muscles: {'; '.join(doubts)}"


def _manifest_columns(cases: Iterable[_Case | Omission]) -> list[str]:
    return list(dict.fromkeys(name for case in cases for name in case.columns))


def _write_long(store: Store, path: Path, cases: dict[str, _Case], lost: list[Omission]) -> None:
    own = TABLES[path.name]
    headings = carried(_manifest_columns([*cases.values(), *lost]), own)
    with path.open("wb") as stream:
        stream.write(csv_cells([*own, *headings.values()]) + _NEWLINE)
        for name, lines in store.index.lines(path.name):
            further = csv_cells([None, *map(cases[name].columns.get, headings)]) if headings else b""
            stream.write(lines.replace(ROW_END, further + _NEWLINE))
        for each in lost:
            cells = map({"case": each.case, "reason": each.cause}.get, own)
            stream.write(csv_cells([*cells, *map(each.columns.get, headings)]) + _NEWLINE)


def _write_cases(
    store: Store, folder: Path, cases: dict[str, _Case], refused: list[Omission], lost: list[Omission]
) -> None:
    own = [column.name for column in (*LEADING, *RESULTS)]
    headings = carried(_manifest_columns([*cases.values(), *refused]), own, inputs=True)
    causes, twins = {each.case: each.cause for each in refused}, defaultdict(list)
    for name, case in cases.items():
        twins[case.fingerprint].append(name)

    def line(name: str, case: _Case, results: bytes) -> bytes:
        same = [other for other in twins.get(case.fingerprint, [])[:4] if other != name]
        leading = (case.status, causes.get(name, case.cause), case.source, "; ".join(same))
        return csv_cells([name, *map(case.columns.get, headings), *leading, None]) + results + _NEWLINE

    with (folder / CASES).open("wb") as stream:
        stream.write(csv_cells(["case", *headings.values(), *own]) + _NEWLINE)
        stream.writelines(line(name, cases[name], lines[:-1]) for name, lines in store.index.lines(CASES))
        for each in lost:
            case = _Case("refused", each.cause, each.source, each.columns)
            stream.write(line(str(each.case), case, csv_cells([None] * len(RESULTS))))
    given = (Column(heading, "From the manifest") for heading in headings.values())
    write_csv(folder / "cases_dictionary.csv", _dictionary([Column("case", "The case's name"), *given]))


def _dictionary(first: list[Column]) -> Iterator[dict[str, Any]]:
    for column in (*first, *LEADING, *RESULTS):
        kind, unit = "number" if column.unit else "text", column.unit.removeprefix("number")
        yield {"column": column.name, "type": kind, "unit": unit, "meaning": column.meaning}
