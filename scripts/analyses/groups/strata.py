"""Sorting the rows of a cohort by group and side, so that each patient counts once in each stratum."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any

from ...core.structures import KINDS, MUSCLES
from .statistics import agreement, describe

Row = dict[str, Any]
ByPatient = dict[str, float]
EVERYONE, BOTH = "(all)", "both"

_KIND_OF = {muscle.name: muscle.kind for muscle in MUSCLES}


@dataclass(frozen=True)
class Stratum:
    group: str
    muscle: str
    """A kind of muscle."""
    sides: str
    """``both``, or the side's relation to the tumour or the deviation."""
    rest: tuple[str, ...] = ()


def patient_means(
    rows: Iterable[Row], value: str, relations: Sequence[str], rest: Sequence[str] = ()
) -> dict[Stratum, ByPatient]:
    """Each patient's mean of a column in each stratum. A row counts for its own group and side, and for all.

    ``relations`` are the values that a row's ``laterality`` may have, and ``rest`` are further columns to sort by.
    """
    values: dict[Stratum, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in (each for each in rows if each[value] is not None):
        for group in {EVERYONE, row.get("group") or EVERYONE}:
            for sides in (BOTH, *filter(None, [row["laterality"]])):
                stratum = Stratum(group, _KIND_OF[row["muscle"]], sides, tuple(row[column] for column in rest))
                values[stratum][row.get("patient") or row["case"]].append(row[value])
    places = {each: place for place, each in enumerate(dict.fromkeys(stratum.rest for stratum in values))}

    def rank(each: Stratum) -> tuple[Any, ...]:
        within = (KINDS.index(each.muscle), places[each.rest], (BOTH, *relations).index(each.sides))
        return (each.group != EVERYONE, each.group, *within)

    ordered = sorted(values, key=rank)
    return {stratum: {patient: fmean(each) for patient, each in values[stratum].items()} for stratum in ordered}


def paired(first: ByPatient, second: ByPatient) -> tuple[list[float], list[float]]:
    shared = [patient for patient in first if patient in second]
    return [first[patient] for patient in shared], [second[patient] for patient in shared]


def paired_statistics(first: ByPatient, second: ByPatient, names: tuple[str, str]) -> Row:
    """The mean and SD of each, then the first less the second with its interval, limits and t-test."""
    pairs = paired(first, second)
    test, interval = asdict(agreement(*pairs)), describe([a - b for a, b in zip(*pairs, strict=True)])
    row = {"patients": test["patients"]}
    for name, found in zip(names, map(describe, pairs), strict=True):
        row |= {f"mean_{name}": found.mean, f"sd_{name}": found.sd}
    row |= {"mean_difference": interval.mean, "ci95_low": interval.ci95_low, "ci95_high": interval.ci95_high}
    return row | test


def side_against_side(means: dict[Stratum, ByPatient], sides: tuple[str, str]) -> Iterator[tuple[Stratum, Row]]:
    """The paired statistics of one side less the other, in each stratum that has both."""
    for stratum, first in means.items():
        second = means.get(Stratum(stratum.group, stratum.muscle, sides[1], stratum.rest))
        if stratum.sides == sides[0] and second:
            yield stratum, paired_statistics(first, second, sides)
