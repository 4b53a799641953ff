"""Keeping one patient's change or dose tables from being replaced by another's."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...core.errors import OutputError
from ...io.read.from_json import read_json
from ...io.write.to_text import write_json
from ...version import __version__


@contextmanager
def claimed(output: Path, kind: str, inputs: list[str], *, overwrite: bool) -> Iterator[None]:
    """Refuse a folder that holds this kind of result for other inputs, and record these if the block ends well."""
    paths = [Path(each).resolve() for each in inputs]
    digest, record = hashlib.sha256(repr(paths).encode()).hexdigest()[:16], output / f"{kind}.json"
    ours = record.exists() and read_json(record).get("inputs_digest") == digest
    if (output / f"{kind}.csv").exists() and not (ours or overwrite):
        raise OutputError(f"{output} holds a {kind}.csv of other inputs; choose another folder, or pass --overwrite")
    yield
    write_json(record, {"version": __version__, "inputs": [path.name for path in paths], "inputs_digest": digest})
