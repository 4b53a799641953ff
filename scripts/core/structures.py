"""The table of structures: label values, names, codes, colours and typical anatomy.

Nothing else knows how many there are, or which value is whose twin.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from .errors import SettingError

Side = Literal["right", "left"]
SIDE_SNOMED: dict[Side, str] = {"right": "24028007", "left": "7771000"}


@dataclass(frozen=True)
class Muscle:
    value: int
    kind: str
    side: Side
    tg263: str
    snomed: str
    colour: tuple[int, int, int]
    centre_mm: tuple[float, float, float]
    """The centroid in the head's own frame: its mean over the training heads, made symmetric."""
    plausible_ml: tuple[float, float]
    """For a skull of average size: from about 0.4 times the training heads' smallest to twice their largest."""

    @property
    def ends_mm(self) -> list[tuple[float, float, float]]:
        """Places in the head's own frame, at or near its attachments, that it reaches in nearly every training head."""
        return [(x if self.side == "right" else -x, y, z) for x, y, z in _RIGHT_ENDS_MM.get(self.kind, ())]

    @property
    def name(self) -> str:
        return f"{self.kind}_{self.side}"

    @property
    def title(self) -> str:
        return f"{self.side} {self.kind}".replace("_", " ")

    @property
    def short_name(self) -> str:
        """A name that leaves room for a qualifier within TG-263's 16 characters."""
        return f"{_SHORT_KINDS.get(self.kind, self.kind.title())}_{self.side[0].upper()}"

    @property
    def meaning(self) -> str:
        """The meaning of its SNOMED code."""
        return f"{self.kind.replace('_', ' ').capitalize()} muscle"

    @property
    def twin(self) -> "Muscle":
        """The same muscle on the other side; itself if the table has none."""
        return next((other for other in MUSCLES if other.kind == self.kind and other.side != self.side), self)


@dataclass(frozen=True)
class Style:
    """What a clinic calls a muscle, and its colour there."""

    name: str | None = None
    colour: tuple[int, int, int] | None = None


MUSCLES = (
    Muscle(1, "masseter", "right", "Musc_Masseter_R", "79368004", (213, 94, 0), (52, 8, -17), (4, 70)),
    Muscle(2, "masseter", "left", "Musc_Masseter_L", "79368004", (235, 125, 20), (-52, 8, -17), (4, 70)),
    Muscle(3, "temporalis", "right", "Musc_Temporal_R", "52927003", (30, 120, 225), (54, 1, 35), (6, 100)),
    Muscle(4, "temporalis", "left", "Musc_Temporal_L", "52927003", (60, 135, 245), (-54, 1, 35), (6, 100)),
    Muscle(5, "lateral_pterygoid", "right", "Pterygoid_Lat_R", "88938001", (240, 228, 66), (36, -6, 3), (2.5, 18)),
    Muscle(6, "lateral_pterygoid", "left", "Pterygoid_Lat_L", "88938001", (255, 245, 130), (-36, -6, 3), (2.5, 18)),
    Muscle(7, "medial_pterygoid", "right", "Pterygoid_Med_R", "85002005", (0, 185, 165), (32, -3, -21), (1.7, 26)),
    Muscle(8, "medial_pterygoid", "left", "Pterygoid_Med_L", "85002005", (100, 220, 200), (-32, -3, -21), (1.7, 26)),
)  # fmt: skip

KINDS = tuple(dict.fromkeys(muscle.kind for muscle in MUSCLES))
MUSCLE_SETS = {"all": MUSCLES, "masseter": tuple(muscle for muscle in MUSCLES if muscle.kind == "masseter")}

# The lateral pterygoid ends at the jaw joint, so its first two places are the condyle's outer pole and its back.
_RIGHT_ENDS_MM = {
    "masseter": ((55, 5, 8), (46, 6, -39), (44, 24, -8), (51, -7, -22)),
    "temporalis": ((56, -10, 62), (38, 9, -8), (46, 23, 42), (62, -28, 45)),
    "lateral_pterygoid": ((57, -21, 9), (50, -26, 8), (27, 4, 2), (33, 3, 12), (33, 1, -8)),
    "medial_pterygoid": ((24, 0, -2), (38, -2, -38), (39, -12, -24), (29, 4, -17)),
}
_SHORT_KINDS = {"lateral_pterygoid": "Pteryg_Lat", "medial_pterygoid": "Pteryg_Med"}
_KIND_PATTERNS = {
    "masseter": r"masset\w*",
    "temporalis": r"temporal(is)?",
    "lateral_pterygoid": r"(lat|lateral|lateralis) pteryg\w*|pteryg\w* (lat|lateral|lateralis)",
    "medial_pterygoid": r"(med|medial|medialis) pteryg\w*|pteryg\w* (med|medial|medialis)",
}
_SIDE_WORDS = {"right": {"r", "rt", "right", "dexter"}, "left": {"l", "lt", "left", "sinister"}}
_FILLER_WORDS = {"m", "musc", "muscle", "musculus"}
_COPY_MARK = re.compile(r"(\^.*|[ _:]*(\(\d\d?\)|(?<![\d.+-])[1-9]|copy)|[ _-]+(ai|auto))\s*$", re.IGNORECASE)


def mirrored_classes(muscles: Sequence[Muscle]) -> list[int]:
    """For the background and then each of these muscles, its place in that order once an image is mirrored."""
    return [0, *(muscles.index(muscle.twin) + 1 for muscle in muscles)]


def muscle_set(name: str) -> tuple[Muscle, ...]:
    """The muscles of a network head: ``all`` or ``masseter``."""
    if not isinstance(name, str) or name not in MUSCLE_SETS:
        raise SettingError(f"muscles must be one of {', '.join(MUSCLE_SETS)}, not {name!r}")
    return MUSCLE_SETS[name]


def muscle_named(text: str) -> Muscle | None:
    """The muscle that a name such as ``lt masseter`` or ``Musc_Masseter_L`` means.

    Any further word, as in ``Lobe_Temporal_L`` or ``Masseter_L+3mm``, makes it another structure.
    """
    words = set(parts := re.findall(r"[a-z]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()))
    sides = [side for side, spellings in _SIDE_WORDS.items() if words & spellings]
    if len(sides) != 1:
        return None
    rest = " ".join(word for word in parts if word not in _FILLER_WORDS | _SIDE_WORDS[sides[0]])
    if rest == "temporal" and not words & _FILLER_WORDS:  # In radiotherapy, that alone is the temporal lobe.
        return None
    return next((m for m in MUSCLES if m.side == sides[0] and re.fullmatch(_pattern(m.kind), rest)), None)


def muscle_copied(text: str) -> Muscle | None:
    """The muscle whose name a planning system has made unique, as in ``Masseter_L1`` or ``Masseter_L (2)``."""
    return muscle_named(_COPY_MARK.sub("", text))


def muscle_mentioned(text: str) -> Muscle | None:
    """The muscle whose name begins or ends a longer one, as in ``Masseter_L_opt``."""
    words = re.findall(r"[A-Za-z]+", text)[:8]
    parts = (part for count in range(2, len(words) + 1) for part in (words[:count], words[-count:]))
    return next(filter(None, (muscle_named(" ".join(part)) for part in parts)), None)


def _pattern(kind: str) -> str:
    return _KIND_PATTERNS.get(kind, kind.replace("_", " "))
