"""The papers' statistics. Each takes one value a patient, and gives blanks with a ``note`` if it cannot be had."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

MIN_PATIENTS = 3
MIN_EXPECTED_COUNT = 5


@dataclass(frozen=True)
class Description:
    patients: int
    mean: float | None = None
    sd: float | None = None
    ci95_low: float | None = None
    ci95_high: float | None = None
    note: str = ""


@dataclass(frozen=True)
class Agreement:
    """A paired t-test and Bland-Altman limits, for the first values less the second."""

    patients: int
    mean_difference: float | None = None
    sd_of_differences: float | None = None
    lower_limit: float | None = None
    upper_limit: float | None = None
    t: float | None = None
    p: float | None = None
    note: str = ""


@dataclass(frozen=True)
class ChiSquare:
    chi_square: float | None = None
    p: float | None = None
    note: str = ""


def describe(values: Sequence[float]) -> Description:
    """Mean, sample SD, and the mean's 95% interval by Student's t."""
    count = len(values)
    if not count:
        return Description(0, note="no patients")
    if misses := int(np.sum(~np.isfinite(values))):
        return Description(count, note=f"a missed muscle has no distance, in {misses} of {count} patients")
    mean = float(np.mean(values))
    if count < MIN_PATIENTS:
        return Description(count, mean, note=f"too few patients; {MIN_PATIENTS} are needed")
    sd = float(np.std(values, ddof=1))
    half = float(stats.t.ppf(0.975, count - 1)) * sd / count**0.5
    return Description(count, mean, sd, mean - half, mean + half)


def agreement(first: Sequence[float], second: Sequence[float]) -> Agreement:
    differences = describe([a - b for a, b in zip(first, second, strict=True)])
    count, mean, sd = differences.patients, differences.mean, differences.sd
    if mean is None or sd is None:
        return Agreement(count, mean, note=differences.note)
    limits = (mean - 1.96 * sd, mean + 1.96 * sd)
    if sd < 1e-12:
        return Agreement(count, mean, sd, *limits, note="the differences do not vary")
    t = mean / sd * count**0.5
    return Agreement(count, mean, sd, *limits, t, float(2 * stats.t.sf(abs(t), count - 1)))


def normalised_score(measured: float, reference: float, perfect: float) -> float | None:
    """100 for a perfect value, 50 for the observers' own, and never under 0. None if the observers are perfect."""
    return None if reference == perfect else max(50 + 50 * (measured - reference) / (perfect - reference), 0.0)


def chi_square(worse: Sequence[int], totals: Sequence[int]) -> ChiSquare:
    """Pearson's test, without Yates's correction, of whether methods fall short equally often."""
    table = np.array([worse, np.subtract(totals, worse)])
    if not table.sum() or stats.contingency.expected_freq(table).min() < MIN_EXPECTED_COUNT:
        return ChiSquare(note=f"too few patients; every expected count must be {MIN_EXPECTED_COUNT} or more")
    result = stats.chi2_contingency(table, correction=False)
    return ChiSquare(float(result.statistic), float(result.pvalue))
