"""Writing CSV, JSON and plain text."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ...core.files import atomic

_FORMULA = re.compile(r" *(?![+-]\d+\.?\d*\Z)[=+\-@\t\r]")
"""Text that a spreadsheet would run. A signed number is none."""


def write_csv(path: Path, rows: Iterable[Mapping[str, Any]], columns: Sequence[str] | None = None) -> None:
    """A table in UTF-8. None is an empty cell, and text that a spreadsheet would run gets a leading apostrophe."""
    rows = list(rows)
    with atomic(path) as partial, partial.open("w", newline="", encoding="utf-8", errors="replace") as stream:
        writer = csv.DictWriter(stream, columns or list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows({key: _cell(value) for key, value in row.items()} for row in rows)


def csv_cells(values: Iterable[Any]) -> bytes:
    """Cells as ``write_csv`` writes them, without the line's end."""
    line = io.StringIO()
    csv.writer(line).writerow(map(_cell, values))
    return line.getvalue().removesuffix("\r\n").encode(errors="replace")


def renew_csv(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """Write a table or, if it has no rows, remove the one that an earlier run left."""
    if rows:
        write_csv(path, rows)
    else:
        path.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2) + "\n")


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="replace")


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.6g}"
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
