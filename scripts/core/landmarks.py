"""The table of landmarks on the skull."""

_PAIRED = ("porion", "orbitale", "arch", "roof", "condyle", "foramen", "gonion")
LANDMARKS = (*(f"{kind}_{side}" for kind in _PAIRED for side in ("right", "left")), "nasion", "basion", "menton")

MIRRORED_LANDMARKS = tuple(index ^ 1 if index < 2 * len(_PAIRED) else index for index in range(len(LANDMARKS)))
"""The index that each landmark has in a mirror image."""
