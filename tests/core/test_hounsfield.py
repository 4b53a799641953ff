"""A header's claim to true HU counts only if the images bear it out."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from mastiseg import Scan
from mastiseg.core.geometry import Grid
from mastiseg.core.hounsfield import is_true_hu
from mastiseg.core.label_map import LabelMap

GRID = Grid((110, 30, 30), np.eye(4))
VALUES = np.zeros(GRID.shape, np.uint8)
for value in range(1, 9):
    VALUES[10 * value + 5 : 10 * value + 13, 16:26, 5:25] = value
NOISE = np.random.default_rng(0).normal(0, 10, GRID.shape)


def phantom(air=-1000, fat=-100, muscles=(50,) * 8):
    hu = np.take([fat, *muscles], VALUES) + NOISE
    hu[:, :6] += air - fat
    return hu.round()


@pytest.mark.parametrize(
    ("hu", "true"),
    [
        (phantom(), True),
        (phantom(muscles=(50, -20, 45, 0, 55, -10, 50, -30)), True),  # One side is denervated.
        (phantom(air=-850), False),
        (phantom(fat=-165, muscles=(75,) * 8), False),  # 40 keV.
        (phantom(muscles=(130,) * 8), False),
        (phantom(muscles=(80, 80, 70, 70, 20, 20, 15, 15)), False),  # A cone beam's cupping.
        (maximum_filter1d(phantom(), 3, axis=2), False),
        (minimum_filter1d(phantom(), 3, axis=2), False),
    ],
)
def test_images(hu, true):
    scan, labels = Scan(hu, GRID), LabelMap(VALUES, GRID)
    assert is_true_hu(replace(scan, conventional_ct=True), labels) is true
    assert is_true_hu(scan.marked_conventional(True), labels)
    assert not is_true_hu(scan, labels)
