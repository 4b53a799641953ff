from dataclasses import replace

import numpy as np
import pytest

from mastiseg import MUSCLES, InputError
from mastiseg.core import label_map, structures
from mastiseg.core.geometry import Grid
from mastiseg.core.label_map import LabelMap


@pytest.fixture
def labels():
    values = np.zeros((9, 9, 9), np.uint8)
    values[1:3, 2, 3], values[4, 4:8, 0:2], values[8, 8, 8] = 1, 9, 10
    return LabelMap(values, Grid(values.shape, np.eye(4)))


def test_a_value_that_the_table_lacks_is_an_error(labels):
    with pytest.raises(InputError, match="value 10, which is not in the table"):
        _ = labels.boxes


def test_further_rows_of_the_table_get_boxes_names_and_twins(labels, monkeypatch):
    right, left = (replace(MUSCLES[index], value=9 + index, kind="digastric") for index in (0, 1))
    for module in (structures, label_map):
        monkeypatch.setattr(module, "MUSCLES", (*MUSCLES, right, left))
    assert labels.boxes == {MUSCLES[0]: np.s_[1:3, 2:3, 3:4], right: np.s_[4:5, 4:8, 0:2], left: np.s_[8:9, 8:9, 8:9]}
    assert (right.twin, structures.muscle_named("Digastric_L")) == (left, left)
    assert structures.mirrored_classes((right, *MUSCLES[:2], left)) == [0, 4, 3, 2, 1]
