"""Reading a clinic's own names and colours for the muscles."""

import re
from pathlib import Path

from PIL import ImageColor

from ...core.errors import InputError, naming
from ...core.structures import Muscle, Style, muscle_named
from .from_csv import read_table

_NAME = re.compile(r"[ -\[\]-~]{1,64}")
"""Printable ASCII but the backslash, which is the same in every character set that a scan may have."""


def read_styles(path: str | Path) -> dict[Muscle, Style]:
    """From a table with the columns ``muscle``, and ``name`` or ``colour`` or both. An empty cell keeps ours."""
    styles: dict[Muscle, Style] = {}
    for line, row in read_table(Path(path), "muscle", ("name", "colour", "color")).items():
        with naming(f"{path}, line {line}"):
            if not row.keys() & {"name", "colour", "color"}:
                raise InputError("it needs a column named 'name' or 'colour'")
            if (muscle := muscle_named(row["muscle"])) is None:
                raise InputError(f"{row['muscle']!r} is not a muscle with its side, such as masseter_left")
            if muscle in styles:
                raise InputError(f"the {muscle.title} is listed twice")
            if name := row.get("name"):
                _require_fit(name, muscle, {(style.name or "").casefold() for style in styles.values()})
            colour = row.get("colour") or row.get("color")
            styles[muscle] = Style(name or None, _colour(colour) if colour else None)
    return styles


def _require_fit(name: str, muscle: Muscle, taken: set[str]) -> None:
    if not _NAME.fullmatch(name):
        raise InputError(f"{name!r} must be up to 64 characters, without accents or a backslash")
    if name.casefold() in taken:
        raise InputError(f"{name!r} is given to two muscles")
    if (meant := muscle_named(name)) not in (None, muscle):
        raise InputError(f"{name!r} is a name for the {meant and meant.title}, not the {muscle.title}")


def _colour(text: str) -> tuple[int, int, int]:
    levels = re.fullmatch(r"\(?(\d+)\D+(\d+)\D+(\d+)\)?", text) if not re.search(r"[A-Za-z#]", text) else None
    try:
        red, green, blue = map(int, levels.groups()) if levels else ImageColor.getrgb(text)[:3]
    except ValueError:
        red = green = blue = 256
    if max(red, green, blue) > 255:
        raise InputError(f"{text!r} is not a colour such as #FF8000, 255 128 0 or orange")
    return red, green, blue
