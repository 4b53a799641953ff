"""The inputs that are not cases of an output folder, and why. Each is remembered until it is given again."""

import json
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ...io.write.to_text import write_json
from .output_folder import OutputFolder


@dataclass(frozen=True, kw_only=True)
class Omission:
    source: str
    cause: str
    case: str | None = None
    """The case that was refused; None for something that was passed over and is no failure."""
    columns: Mapping[str, str] = field(default_factory=dict)


def read_omissions(folder: OutputFolder) -> list[Omission]:
    file = _file(folder)
    return [Omission(**facts) for facts in json.loads(file.read_bytes())] if file.exists() else []


def renew_omissions(folder: OutputFolder, new: list[Omission], *, settled: Collection[str], forget_gone: bool) -> None:
    """Put a run's omissions in place of the earlier ones.

    Args:
        settled: the sources that the run has looked at, and the cases that it has brought up to date.
        forget_gone: whether to drop those whose files do not exist, unless a manifest named them.
    """
    with folder.lock:
        earlier = (each for each in read_omissions(folder) if each.source not in settled and each.case not in settled)
        kept = [each for each in earlier if each.columns or not forget_gone or Path(each.source).exists()]
        write_json(_file(folder), [asdict(each) for each in (*kept, *new)])


def _file(folder: OutputFolder) -> Path:
    return folder.private / "omissions.json"
