"""The figures that are read from a histogram, by the names that planning systems give them."""

import re
from dataclasses import dataclass

from ...core.errors import SettingError
from .histogram import Histogram

_STANDARD = "Dmean,Dmax,D98,D95,D50,D2,V20,V40,V60,V68"
_NUMBER = r"(\d{1,3}(?:\.\d{1,3})?)"
_FORMS = "Dmin, D90 (per cent of the muscle), D0.1cc, V35 (Gy) or V95% (of the prescription)"


@dataclass(frozen=True)
class Metric:
    kind: str
    """``mean``, ``min``, ``max``, ``d`` for the least dose of the hottest part, or ``v`` for a volume."""
    level: float = 0
    level_unit: str = ""
    """``cc`` or ``%``, where the level of a D is not in per cent or that of a V is not in Gy."""
    unit: str = "gy"

    @property
    def name(self) -> str:
        return f"{self.kind.upper()}{self.level:g}{self.level_unit}" if self.kind in "dv" else self.kind.capitalize()

    @property
    def title(self) -> str:
        return f"{self.name}, " + {"gy": "Gy", "cm3": "cm³", "percent": "%"}[self.unit]

    @property
    def column(self) -> str:
        return f"{self.name.lower().replace('.', '_').replace('%', 'pct')}_{self.unit}"

    def of(self, histogram: Histogram, prescription_gy: float | None) -> float | None:
        """None for a part larger than the muscle, or a share of a prescription that is not known."""
        if self.kind == "d":
            percent = 100 * self.level / histogram.volume_cm3 if self.level_unit else self.level
            return histogram.least_of_hottest(percent) if percent <= 100 else None
        if self.kind == "v":
            if (step_gy := prescription_gy and prescription_gy / 100 if self.level_unit else 1) is None:
                return None
            percent = float(histogram.percent_at_least(self.level * step_gy))
            return percent if self.unit == "percent" else percent / 100 * histogram.volume_cm3
        return float(getattr(histogram.sorted_gy, self.kind)())


def metrics_named(text: str | None = None) -> list[Metric]:
    """The standard metrics, then those in a comma-separated list. Each V comes in cm³ and in per cent."""
    words = [word for word in re.split(r"[,;]", f"{_STANDARD},{text or ''}") if word.strip()]
    return list(dict.fromkeys(metric for word in words for metric in _parsed(word)))


def _parsed(word: str) -> list[Metric]:
    plain = "".join(word.lower().split())
    if found := re.fullmatch("d?(mean|min|max)", plain):
        return [Metric(found[1])]
    if found := re.fullmatch(rf"d{_NUMBER}(cc|cm3|cm³|ml)", plain):
        return [Metric("d", float(found[1]), "cc")]
    if (found := re.fullmatch(rf"d{_NUMBER}%?", plain)) and float(found[1]) <= 100:
        return [Metric("d", float(found[1]))]
    if found := re.fullmatch(rf"v{_NUMBER}(?:gy|(%))?", plain):
        return [Metric("v", float(found[1]), found[2] or "", unit) for unit in ("cm3", "percent")]
    raise SettingError(f"--metrics takes names such as {_FORMS}, with commas between; {word.strip()!r} is not one")
