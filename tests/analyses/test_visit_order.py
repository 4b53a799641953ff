import numpy as np
import pytest

from mastiseg.analyses.change.visit_order import in_time_order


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
