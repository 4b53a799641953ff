"""Prepared volumes on disk. They are mapped and not read, so all processes share the system's one copy."""

import hashlib
from pathlib import Path

import numpy as np

from ...core.files import atomic
from ...core.geometry import Grid
from .prepare import Volume

_FACTS_NAME = "facts.npz"


def is_stored(folder: Path) -> bool:
    return (folder / _FACTS_NAME).is_file()


def store_volume(folder: Path, volume: Volume) -> None:
    """The facts go last, and so mark the entry as complete."""
    for name, array in (("image", volume.image), ("label", volume.label)):
        with atomic(folder / f"{name}.npy") as partial, partial.open("wb") as stream:
            np.save(stream, array)
    small = {"points_mm": volume.points_mm, "to_head": volume.to_head}
    facts = {name: array for name, array in small.items() if array is not None}
    content = digest(volume.image, volume.label, *facts.values())
    with atomic(folder / _FACTS_NAME) as partial, partial.open("wb") as stream:
        np.savez(stream, affine=volume.grid.affine, digest=content, **facts)  # type: ignore[arg-type]


def load_volume(folder: Path) -> Volume:
    image, label = (np.load(folder / f"{name}.npy", mmap_mode="c") for name in ("image", "label"))
    with np.load(folder / _FACTS_NAME) as stored:
        facts = {name: stored[name] for name in stored.files if name != "digest"}
    return Volume(image, label, Grid(image.shape, facts.pop("affine")), **facts)


def stored_digest(folder: Path) -> str:
    """Changes with a volume's content, but not with where its files were kept."""
    with np.load(folder / _FACTS_NAME) as stored:
        return str(stored["digest"])


def digest(*parts: np.ndarray | str) -> str:
    running = hashlib.sha256()
    for part in parts:
        running.update(part.encode() if isinstance(part, str) else np.ascontiguousarray(part).data)
    return running.hexdigest()[:24]
