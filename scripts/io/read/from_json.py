"""Reading a JSON file that a user wrote."""

import json
from pathlib import Path
from typing import Any

from ...core.errors import InputError, naming


def read_json(path: Path) -> Any:
    with naming(path):
        try:
            return json.loads(path.read_bytes(), object_pairs_hook=_without_doubles)
        except OSError as error:
            raise InputError(f"it cannot be read ({error.strerror})") from error
        except ValueError as error:
            raise InputError(f"it is not valid JSON ({error})") from error


def _without_doubles(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content: dict[str, Any] = {}
    for key, value in pairs:
        if key in content and content[key] != value:
            raise InputError(f"it gives two values for {key!r}")
        content[key] = value
    return content
