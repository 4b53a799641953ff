"""Putting a patient's visits in order by what they are called."""

import re
from collections.abc import Sequence

_DAYS = {"d": 1, "w": 7, "m": 30.4, "y": 365.25}
_UNIT = r"d(?:ays?)?|w(?:ks?|eeks?)?|m(?:os?|onths?)?|y(?:rs?|ears?)?"
_NUMBER = r"\d+(?:[.,]\d+)?"
_OF = r"(op\w*|treat\w*|surg\w*|tx|rt)?"
_STAGES = (
    f"pre{_OF}|before|baseline|initial",
    f"mid{_OF}|during",
    f"post{_OF}|after",
    "follow(up)?|fu|final|retention",
)


def in_time_order(labels: Sequence[str]) -> list[int]:
    """The places of the visits from first to last: by their names if all tell when they were, else as they came."""
    places = list(range(len(labels)))
    for reading in _READINGS:
        keys = [key for label in labels if (key := reading(label.strip().casefold()))]
        if len(set(keys)) == len(labels):
            return sorted(places, key=keys.__getitem__)
    return places


def tells_time(label: str) -> bool:
    return any(reading(label.strip().casefold()) for reading in _READINGS)


def _date(label: str) -> tuple[float, ...] | None:
    """With the year first, or with dots. With slashes, nothing says whether the day or the month comes first."""
    if found := re.fullmatch(r"(\d{4})[-/.](\d\d?)(?:[-/.](\d\d?))?", label):
        return tuple(int(part) for part in found.groups("0"))
    found = re.fullmatch(r"(\d\d?)\.(\d\d?)\.(\d{4})", label)
    return found and tuple(int(part) for part in reversed(found.groups()))


def _stage_and_days(label: str) -> tuple[float, ...] | None:
    """Such as ``pre-op``, ``6 months``, ``week 2`` and ``post 1y``. A span of time alone counts as one after."""
    words = " ".join(re.findall(rf"[^\W\d_]+|{_NUMBER}", label))
    stage = next((number for number, names in enumerate(_STAGES) if re.search(rf"\b({names})\b", words)), None)
    span = re.search(rf"(?P<count>{_NUMBER}) (?P<unit>{_UNIT})\b", words) or re.search(
        rf"\b(?P<unit>{_UNIT}) (?P<count>{_NUMBER})", words
    )
    if span is None:
        return None if stage is None else (stage, *(_serial(re.sub(r"\D", "", words)) or (0,)))
    days = float(span["count"].replace(",", ".")) * _DAYS[span["unit"][0]]
    return (0, -days) if stage == 0 or label.startswith("-") else (1 if stage == 1 else 2, days)


def _serial(label: str) -> tuple[float, ...] | None:
    """Such as ``2``, ``T1`` and ``visit 10``."""
    found = re.fullmatch(rf"(?:t|v|tp|visit|time|scan|ses|session|study)?[ _]?({_NUMBER})", label)
    return found and (float(found[1].replace(",", ".")),)


_READINGS = (_date, _stage_and_days, _serial)
