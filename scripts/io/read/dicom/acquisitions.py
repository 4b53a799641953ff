"""Telling a study's separate acquisitions from further reconstructions of one."""

from dataclasses import dataclass

import numpy as np

from .elements import acquisition_seconds, code, whole
from .stacks import Stack

_SAME_ACQUISITION_S = 10.0


@dataclass(frozen=True)
class Occasion:
    """What a stack's headers say of when and how it was acquired. Whatever they do not say is empty."""

    series: str
    frame_of_reference: str
    date: str
    span_s: tuple[float, ...]
    machine: str
    numbers: frozenset[int]
    derived: bool

    @classmethod
    def of(cls, stack: Stack) -> "Occasion":
        first, ends = stack.header, (stack.header, stack.frames[-1].header)
        dates = [
            code(first, name)[:8] for name in ("AcquisitionDateTime", "AcquisitionDate", "SeriesDate", "ContentDate")
        ]
        times = np.array([acquisition_seconds(each) for each in ends])
        return cls(
            code(first, "SeriesInstanceUID"),
            code(first, "FrameOfReferenceUID"),
            next(filter(None, dates), ""),
            () if np.isnan(times).any() else (times.min(), times.max()),
            code(first, "Manufacturer") + code(first, "ManufacturerModelName"),
            frozenset(whole(frame.header, "AcquisitionNumber") for frame in stack.frames) - {0},
            code(first, "ImageType").startswith("DERIVED"),
        )

    def is_shared_with(self, other: "Occasion") -> bool:
        """Whether nothing says that the two were acquired apart."""
        if self.series and self.series == other.series:
            return True
        if _differ(self.frame_of_reference, other.frame_of_reference) or _differ(self.date, other.date):
            return False
        if self.derived != other.derived:  # A workstation stamps a reformat with its own name, time and numbers.
            return True
        if _differ(self.machine, other.machine):
            return False
        if self.span_s and other.span_s:
            starts, ends = zip(self.span_s, other.span_s, strict=True)
            return max(starts) - min(ends) <= _SAME_ACQUISITION_S
        return not (self.numbers and other.numbers and self.numbers.isdisjoint(other.numbers))


def acquisitions_of(stacks: list[Stack]) -> list[list[Stack]]:
    """A study's stacks by acquisition, oldest first. The best stack of each leads it."""
    groups: list[tuple[Occasion, list[Stack]]] = []
    for stack in sorted(stacks, key=lambda each: (each.merit(), each.key or ""), reverse=True):
        occasion = Occasion.of(stack)
        if group := next((members for known, members in groups if known.is_shared_with(occasion)), None):
            group.append(stack)
        else:
            groups.append((occasion, [stack]))
    groups.sort(key=lambda group: (group[0].date, group[0].span_s, group[1][0].number, group[0].series))
    return [members for _, members in groups]


def _differ(one: str, other: str) -> bool:
    return bool(one and other and one != other)
