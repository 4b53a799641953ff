"""The table of landmarks on the skull. It imports nothing heavy, so a bad option is refused at once."""

from .structures import Side

_RIGHT_MM = {
    "porion": (60.2, -33.3, 16.1),
    "orbitale": (35.3, 45.0, 18.1),
    "arch": (60.7, 11.2, 8.7),
    "roof": (30.6, 39.9, 55.5),
    "condyle": (51.2, -20.4, 14.6),
    "foramen": (43.0, -3.2, -24.3),
    "gonion": (46.8, -9.8, -45.7),
}
_MIDLINE_MM = {"nasion": (0.0, 59.3, 44.9), "basion": (0.0, -32.8, -4.3), "menton": (0.0, 53.9, -71.8)}

TYPICAL_MM = {
    **{
        f"{kind}_{side}": (sign * x, y, z)
        for kind, (x, y, z) in _RIGHT_MM.items()
        for side, sign in (("right", 1), ("left", -1))
    },
    **_MIDLINE_MM,
}
"""Each landmark in the head's own frame: its mean over the training heads, made symmetric."""

LANDMARKS = tuple(TYPICAL_MM)
LANDMARK_KINDS = (*_RIGHT_MM, *_MIDLINE_MM)
FRANKFORT = ("porion_right", "porion_left", "orbitale_right", "orbitale_left")


def kind_of(name: str) -> str:
    return name.partition("_")[0]


def on_side(kind: str, side: Side) -> str:
    """The name of a side's landmark of some kind. One in the midline serves both sides."""
    return kind if kind in _MIDLINE_MM else f"{kind}_{side}"


def on_the_mandible(name: str) -> bool:
    """Whether a landmark moves as the mouth opens. The condyle hardly does."""
    return kind_of(name) in ("foramen", "gonion", "menton")


def landmark_title(name: str) -> str:
    return " ".join(reversed(name.split("_")))
