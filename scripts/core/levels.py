"""The levels at which muscles are measured. It imports nothing heavy, so a bad option is refused at once."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from .errors import SettingError
from .landmark_table import LANDMARK_KINDS

MAX_LEVELS = 20
MAX_OFFSET_MM = 150.0

_SPELLING = re.compile(r"([a-z][a-z0-9_]{0,39})=([a-z_]+)(?:([+-](?:\d+\.?\d*|\.\d+))(?:mm)?)?")


@dataclass(frozen=True)
class Level:
    """A plane parallel to the Frankfort plane, at a height above a landmark of the muscle's own side."""

    name: str
    landmark: str
    """A kind of landmark, such as ``arch``."""
    offset_mm: float = 0.0

    def __str__(self) -> str:
        """As ``parse_levels`` reads it."""
        return f"{self.name}={self.landmark}{self.offset_mm:+g}"

    @property
    def title(self) -> str:
        if not self.offset_mm:
            return f"through the {self.landmark}"
        return f"{abs(self.offset_mm):g} mm {'above' if self.offset_mm > 0 else 'below'} the {self.landmark}"


BELOW_ARCH = Level("below_arch", "arch", -20.0)
ORBITAL_ROOF = Level("orbital_roof", "roof")
ABOVE_FORAMEN = Level("above_foramen", "foramen", 5.0)
LEVELS = (BELOW_ARCH, ORBITAL_ROOF, ABOVE_FORAMEN)


def parse_levels(given: str | Iterable[str | Level] | None) -> tuple[Level, ...]:
    """The published levels, then further ones such as ``low=arch-25``, in a list or separated by commas."""
    texts = given if isinstance(given, list | tuple) else [] if given is None else [given]
    levels = {level.name: level for level in LEVELS}
    for text in (part for each in texts for part in str(each).split(",") if part.strip()):
        level = _level(text.strip())
        if levels.setdefault(level.name, level) != level:
            raise SettingError(f"the level {level.name} is already {levels[level.name].title}; choose another name")
    if len(levels) > MAX_LEVELS:
        raise SettingError(f"there are {len(levels)} levels, and the limit is {MAX_LEVELS}")
    return tuple(levels.values())


def _level(text: str) -> Level:
    spelled = _SPELLING.fullmatch(re.sub(r"\s*([=+-]|mm$)\s*", r"\1", text.lower().replace("\N{MINUS SIGN}", "-")))
    if not spelled:
        raise SettingError(f"a level is a name, a landmark and millimetres up or down, as in low=arch-25, not {text!r}")
    name, landmark, offset = spelled.groups("0")
    if landmark not in LANDMARK_KINDS:
        raise SettingError(f"the landmark of a level must be one of {', '.join(LANDMARK_KINDS)}, not {landmark!r}")
    if abs(float(offset)) > MAX_OFFSET_MM:
        raise SettingError(f"the level {name} lies {offset} mm from its landmark, and the limit is {MAX_OFFSET_MM:g}")
    return Level(name, landmark, float(offset))
