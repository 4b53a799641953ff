"""Checking a recipe's numbers, which would otherwise fail deep inside MONAI."""

from typing import Any

from ..core.errors import SettingError

MIN_PATCH_VOXELS = 16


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
