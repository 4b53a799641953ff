"""Reading a manifest: a table with a row for each scan."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

from ...core.axes import as_axes
from ...core.errors import InputError, MastisegError
from ...io.read.from_csv import read_table
from ...io.read.names import case_name, name_from, safe_name
from .source import Input

PATH_COLUMNS = ("mask", "landmarks", "dose", "structures")

_COLUMNS = ("case", "patient", "visit", "group", "side", "series", "axes", *PATH_COLUMNS)
_NOTHING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "."}
"""How R, SPSS, pandas and people write that a cell is empty."""
_SIDES = {
    **dict.fromkeys(("right", "r", "rt"), "right"),
    **dict.fromkeys(("left", "l", "lt"), "left"),
    **{name: name for name in ("", "both", "bilateral", "midline")},
}


def read_manifest(path: Path) -> list[Input]:
    """An input for each row. One that cannot be used carries its fault, so that it does not stop the others."""
    table = read_table(path, "scan", _COLUMNS)
    if not table:
        raise InputError(f"{path}: it lists no scan")
    for column in ("group", "visit"):  # Typed as Surgery here and surgery there, a group would count as two.
        spellings: dict[str, str] = {}
        for row in (each for each in table.values() if column in each):
            row[column] = spellings.setdefault(normalize("NFKC", row[column]).casefold(), row[column])
    inputs = _with_distinct_names([_input(path, line, row) for line, row in table.items()])
    first: dict[object, int] = {}
    for place, each in enumerate(inputs):
        what, key = ("case", each.name.casefold()) if each.named else ("scan", (each.path, each.series))
        if not each.fault and first.setdefault(key, each.line) != each.line:
            inputs[place] = replace(each, fault=f"{path}: line {each.line} gives the same {what} as line {first[key]}")
    return inputs


def _input(manifest: Path, line: int, row: dict[str, str]) -> Input:
    known = {name: "" if row[name].lower() in _NOTHING else row[name] for name in ("scan", *_COLUMNS) if name in row}
    paths = {name: _path(manifest, known[name]) for name in ("scan", *PATH_COLUMNS) if known.get(name)}
    cells = row | known | {name: str(path) for name, path in paths.items()}
    scan, case = paths.get("scan"), cells.get("case", "")
    columns = {name: cell for name, cell in cells.items() if name not in ("scan", "case")}
    name = safe_name(case) if case else case_name(scan) if scan else f"line_{line}"
    given = Input(name=name, path=scan or manifest.resolve(), named=bool(case), line=line, columns=columns)
    try:
        if scan is None:
            raise InputError("it names no scan")
        if case and case != name:
            raise InputError(f"the case {case!r} cannot be a folder's name")
        if (side := cells.get("side", "").lower()) not in _SIDES:
            raise InputError(f"side must be right, left, both, midline or empty, not {cells['side']!r}")
        if not (series := cells.get("series", "").removesuffix(".0")).isdecimal() and series:
            raise InputError(f"series must be a DICOM Series Number, not {series!r}")
        return replace(
            given,
            columns=columns | ({"side": _SIDES[side]} if side else {}),
            mask=paths.get("mask"),
            landmarks=paths.get("landmarks"),
            structures=paths.get("structures"),
            series=int(series) if series else None,
            axes=as_axes(cells["axes"]) if cells.get("axes") else None,
        )
    except MastisegError as error:
        return replace(given, fault=f"{manifest}: line {line}: {error}")


def _path(manifest: Path, cell: str) -> Path:
    """Relative to the manifest, as typed on Windows or elsewhere."""
    return (manifest.parent / os.path.expanduser(cell.replace("\\", "/").replace("\0", ""))).resolve()  # noqa: PTH111


def _with_distinct_names(inputs: list[Input]) -> list[Input]:
    """If unnamed scans share a file name, all are named by their path from the folder that holds them all."""
    paths = {each.path for each in inputs if not (each.named or each.fault)}
    if len({case_name(path).casefold() for path in paths}) < len(paths) and len({path.anchor for path in paths}) == 1:
        root = Path(os.path.commonpath([path.parent for path in paths]))
        inputs = [e if e.named or e.fault else replace(e, name=name_from(root, e.path)) for e in inputs]
    uses = Counter(each.path for each in inputs)
    return [
        replace(e, name=f"{e.name}_series{e.series}") if e.series and not e.named and uses[e.path] > 1 else e
        for e in inputs
    ]
