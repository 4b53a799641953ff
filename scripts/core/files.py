"""Where the bundle's own files are, and how any file is written and fingerprinted."""

import errno
import hashlib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import OutputError

BUNDLE_NAME = "masticatory_muscle_segmentation"

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel keeps configs and models inside the package; a clone keeps them beside it.
BUNDLE_ROOT = _PACKAGE if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent
CONFIGS = BUNDLE_ROOT / "configs"
MODELS = BUNDLE_ROOT / "models"
SHIPPED_WEIGHTS = MODELS / "model.pt"
AVERAGE_HEAD = MODELS / "average_head.nii.gz"
AVERAGE_LABELS = MODELS / "average_head_labels.nii.gz"

PARTIAL_PREFIX = ".partial-"


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Blame the disk, and not the scan, for what the system refuses while something is written to a path."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise OutputError(f"{path} cannot be written, because the disk is full; free some space") from error
        raise OutputError(f"{path} cannot be written ({error.strerror or error})") from error


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden path, which becomes ``path`` if the block ends well."""
    partial = path.with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex[:8]}.tmp")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def sha256(path: Path) -> str:
    """The hexadecimal SHA-256 of a file's bytes."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
