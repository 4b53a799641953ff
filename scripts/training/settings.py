"""A recipe's settings: which values can be used, and which of them a resumed run must keep."""

from collections.abc import Iterator
from typing import Any

from ..core.errors import SettingError

MIN_PATCH_VOXELS = 16

_NOT_BINDING = {
    *("bundle_root", "dataset_dir", "output_dir", "cache_dir", "finetune", "hold_out", "device", "num_workers"),
    *("tensorboard", "val_interval", "train#dataset#data", "validate#dataset#data", "train#trainer#network"),
    *("_meta_", "run", "training"),
}
"""Where a run's files and work are. What the paths hold is bound by other means."""


def require_whole(*, least: int, **settings: Any) -> None:
    for name, value in settings.items():
        if type(value) is not int or value < least:
            raise SettingError(f"{name} must be a whole number from {least}, not {value!r}")


def require_usable_steps(*, learning_rate: Any, patch_size: Any) -> None:
    if type(learning_rate) not in (int, float) or not learning_rate > 0:
        raise SettingError(f"learning_rate must be a number above 0, not {learning_rate!r}")
    sides = patch_size if isinstance(patch_size, list | tuple) else []
    if len(sides) != 3 or not all(type(side) is int and side >= MIN_PATCH_VOXELS and side % 2 == 0 for side in sides):
        raise SettingError(
            f"patch_size must be three even numbers from {MIN_PATCH_VOXELS}, such as 48,64,64, not {patch_size!r}"
        )


def binding_settings(config: dict[str, Any]) -> dict[str, str]:
    """Every value of a resolved config that decides the weights, by its id."""

    def leaves(node: Any, place: str) -> Iterator[tuple[str, str]]:
        if place in _NOT_BINDING or place.endswith("#_disabled_"):
            return
        children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else None
        if children is None:
            yield place, repr(node)
        for key, child in children or ():
            yield from leaves(child, f"{place}#{key}".lstrip("#"))

    return dict(leaves(config, ""))
