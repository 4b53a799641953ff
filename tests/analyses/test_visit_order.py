import numpy as np
import pytest

from mastiseg import InputError
from mastiseg.analyses.change.timelines import timelines_of
from mastiseg.analyses.change.visit_order import in_time_order
from mastiseg.analyses.groups.cohort_tables import Faults
from mastiseg.pipeline.cohort.given import Case


@pytest.mark.parametrize(
    "labels",
    [
        ["T0", "T2", "T10"],
        ["1", "2,5", "10"],
        ["Visit 1", "visit 2", "V11"],
        ["before", "after"],
        ["Pre-op", "post-op", "follow-up"],
        ["baseline", "2 weeks", "3m", "month 6", "1 year"],
        ["pre 6m", "pre 1w", "post 6m", "post_12m"],
        ["pre", "post1", "post2"],
        ["2019-12-31", "2020-2-1", "2020-11-01"],
        ["31.12.2019", "1.2.2020"],
    ],
)
def test_visits_are_ordered_by_their_names(labels):
    for seed in range(4):
        shuffled = np.random.default_rng(seed).permutation(labels).tolist()
        assert [shuffled[place] for place in in_time_order(shuffled)] == labels


@pytest.mark.parametrize(
    "labels", [["surgery", "debond"], ["03/04/2021", "01/02/2020"], ["", ""], ["T1", "extra", "T0"]]
)
def test_names_that_tell_no_time_keep_the_order_of_their_rows(labels):
    assert in_time_order(labels) == list(range(len(labels)))


def paired(columns):
    """The pairs of cases with their interval, and the faults."""
    faults, cases = Faults(len(columns)), [Case(None, name, each, "a record") for name, each in columns.items()]
    pairs = [pair for timeline in timelines_of(cases, faults) for pair in timeline.pairs]
    found = [(early.case.name, late.case.name, early.slot, late.slot) for early, late in pairs]
    return found, {each.case: each.status for each in faults.found}


def test_without_a_manifest_names_tell_patient_and_visit():
    names = ("a_1_T1_ct", "a_1_T0_ct", "b_post_6m", "b_pre", "b_preston", "head_001", "head_002")
    pairs, faults = paired({name: {} for name in names})
    assert [pair[:2] for pair in pairs] == [("a_1_T0_ct", "a_1_T1_ct"), ("b_pre", "b_post_6m")]
    assert faults == dict.fromkeys(names[4:], "unpaired")
    with pytest.raises(InputError, match="no patient with two visits"):
        paired({"head_001": {}, "head_002": {}})


def test_dates_are_summarised_by_number_and_blank_patients_are_not_one():
    rows = {"a": "p 2021-05-01", "b": "p 2020-01-01", "c": "q 2022-01-01", "d": "q 2023-01-01", "e": " ", "f": " "}
    rows |= {"g": "r T0", "h": "r t0"}
    pairs, faults = paired(
        {name: dict(zip(("patient", "visit"), row.split(" "), strict=True)) for name, row in rows.items()}
    )
    assert pairs == [("b", "a", "visit 1", "visit 2"), ("c", "d", "visit 1", "visit 2")]
    assert faults == {"e": "unpaired", "f": "unpaired", "g": "refused", "h": "refused"}
