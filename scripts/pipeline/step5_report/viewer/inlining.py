"""Joining browser modules into one script, so that a page is a single file and nobody needs a bundler."""

import base64
import hashlib
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

BROWSER = Path(__file__).with_name("browser")

_IMPORT = re.compile(r'^import \{[^}]*\} from "([^"]+)";\n', re.MULTILINE)


@dataclass(frozen=True)
class Script:
    source: str

    @property
    def permit(self) -> str:
        """What a Content-Security-Policy says to let this script run, and no other."""
        return f"'sha256-{base64.b64encode(hashlib.sha256(self.source.encode()).digest()).decode()}'"


@cache
def inlined(entry: str | Path) -> Script:
    """A module of ``BROWSER``, or any by its full path, after all that it imports.

    The modules then share one scope, so no two of them may declare the same name.
    """
    sources: dict[Path, str] = {}

    def add(path: Path) -> None:
        text = path.read_text("utf-8")
        for name in _IMPORT.findall(text):
            if (imported := (path.parent / name).resolve()) not in sources:
                add(imported)
        sources[path] = _IMPORT.sub("", text)

    add(BROWSER / entry)
    return Script("\n".join(sources.values()))
