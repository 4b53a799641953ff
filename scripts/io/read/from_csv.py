"""Reading a table as spreadsheets save it."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from charset_normalizer import from_bytes

from ...core.errors import InputError, naming

TABLE_SUFFIXES = (".csv", ".tsv")
MAX_TABLE_BYTES = 64 << 20

_DELIMITERS = ",;\t|"
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+")


def read_table(path: Path, key: str, known: Collection[str] = ()) -> dict[int, dict[str, str]]:
    """The rows under the first heading that has the column ``key``, by their line in the file.

    ``key`` and the ``known`` columns are matched whatever their case. Cells are stripped, and empty rows left out.
    """
    with naming(path):
        if not path.is_file():
            raise InputError("there is no such file")
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise InputError(f"it is larger than the limit of {MAX_TABLE_BYTES >> 20} MiB for a table")
        text = str(from_bytes(path.read_bytes(), threshold=1, cp_isolation=["utf_8", "utf_16", "cp1252"]).best() or "")
        for delimiter in _DELIMITERS:
            lines = _lines(text, delimiter)
            if heading := next((cells for _, cells in lines if key in map(str.lower, cells)), None):
                return _rows(heading, lines, {key, *known}, delimiter)
        raise InputError(f"it has no column named {key!r}")


def _lines(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if any(stripped := [cell.strip() for cell in cells]):
                yield reader.line_num, stripped
    except csv.Error as error:
        raise InputError(f"line {reader.line_num} cannot be read as CSV; is a quotation mark left open?") from error


def _rows(
    heading: list[str], lines: Iterator[tuple[int, list[str]]], known: set[str], delimiter: str
) -> dict[int, dict[str, str]]:
    names = [name.lower() if name.lower() in known else name for name in heading]
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"it has two columns named {twice[0]!r}")
    rows = {}
    for line, cells in ((line, cells) for line, cells in lines if cells != heading):
        if any(cells[len(names) :]):
            raise InputError(
                f"line {line} has more cells than the heading; put quotes around a cell with {delimiter!r}"
            )
        padded = zip(names, [*cells, *[""] * len(names)], strict=False)
        row = {name or f"column_{place}": cell for place, (name, cell) in enumerate(padded, 1) if name or cell}
        # Where semicolons divide the cells, the comma is the decimal mark.
        numbers = [name for name, cell in row.items() if delimiter == ";" and _DECIMAL_COMMA.fullmatch(cell)]
        rows[line] = row | {name: row[name].replace(",", ".") for name in numbers}
    return rows
