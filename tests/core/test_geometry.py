import itertools

import numpy as np
import pytest
from scipy.ndimage import find_objects
from skimage.measure import points_in_poly

from helpers import ellipsoid, motion, regrid
from mastiseg.core.contours import fill, trace
from mastiseg.core.geometry import Grid, canonical, fit_pose, transform
from mastiseg.core.label_map import LabelMap
from mastiseg.core.resample import resample, resample_labels
from mastiseg.core.structures import MUSCLES, mirrored_classes, muscle_named

SEEDS = range(12)


def random_grid(rng, shape, spacing, turn):
    """A grid centred on the origin, with its axes in any order and direction."""
    axes = np.eye(3)[rng.permutation(3)] * rng.choice([-1, 1], 3)
    affine = motion(rng.normal(0, turn, 3))
    affine[:3, :3] = affine[:3, :3] @ axes * spacing
    affine[:3, 3] = -affine[:3, :3] @ (np.array(shape) - 1) / 2
    return Grid(shape, affine)


def points_of(grid):
    return grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1))


@pytest.mark.parametrize(("seed", "turn"), list(itertools.product(SEEDS, (0, 25))))
def test_resampling_keeps_a_linear_field(seed, turn):
    rng = np.random.default_rng(seed)
    source = random_grid(rng, (61, 58, 64), rng.uniform(0.7, 2, 3), turn)
    target = random_grid(rng, (7, 8, 9), rng.uniform(0.4, 2.2, 3), turn)
    slope = rng.normal(size=3)
    slope /= np.linalg.norm(slope)
    error_mm = resample(points_of(source) @ slope, source, target) - points_of(target) @ slope
    assert np.abs(error_mm).max() < 0.15


def test_enlarging_matches_scipy():
    array = np.random.default_rng(0).normal(size=(9, 10, 11))
    source, target = Grid(array.shape, np.diag([2.0, 2, 3, 1])), Grid((20, 20, 30), np.diag([0.7, 0.8, 0.9, 1]))
    expected = regrid(array, source.affine, target.shape, target.affine)
    np.testing.assert_allclose(resample(array, source, target), expected, atol=1e-5)


def test_shrinking_averages_noise_away():
    noise = np.random.default_rng(0).normal(size=(60, 60, 60))
    grid = Grid(noise.shape, np.diag([0.25, 0.25, 0.25, 1]))
    assert resample(noise, grid, grid.with_spacing(1.0))[1:-2, 1:-2, 1:-2].std() < 1 / 8


def test_fill_stands_beyond_the_source():
    source, target = Grid((4, 4, 4), np.eye(4)), Grid((8, 4, 4), motion(shift=(-2, 0, 0)))
    assert resample(np.ones(source.shape), source, target, fill=-9)[:, 1, 1].tolist() == [-9, -9, 1, 1, 1, 1, -9, -9]


@pytest.mark.parametrize("seed", SEEDS)
def test_canonical_view_keeps_every_voxel_in_its_place(seed):
    grid = random_grid(np.random.default_rng(seed), (3, 4, 5), (1, 2, 3), 10)
    view, turned = canonical(points_of(grid)[..., 0], grid)
    np.testing.assert_allclose(view, points_of(turned)[..., 0], atol=1e-9)
    assert (np.diag(turned.axes) > 0.7).all()


@pytest.mark.parametrize("seed", SEEDS)
def test_fit_pose_recovers_a_similarity(seed):
    rng = np.random.default_rng(seed)
    matrix = motion(rng.normal(0, 60, 3), rng.normal(0, 50, 3)) @ np.diag([*[rng.uniform(0.5, 2)] * 3, 1])
    points = rng.normal(0, 30, (6, 3))
    np.testing.assert_allclose(fit_pose(points, transform(matrix, points), scale=True), matrix, atol=1e-8)


def test_resampled_labels_keep_their_volume():
    mask, affine = ellipsoid((25, 15, 8), (1, 1, 3), (20, 30, 0))
    target = random_grid(np.random.default_rng(0), (110, 110, 110), 0.5, 20)
    moved = resample_labels(mask.astype(np.uint8) * 7, Grid(mask.shape, affine), target)
    assert (moved == 7).sum() * 0.125 == pytest.approx(4 / 3 * np.pi * 25 * 15 * 8, rel=0.03)


@pytest.mark.parametrize("seed", SEEDS)
def test_boxes_match_scipy(seed):
    rng = np.random.default_rng(seed)
    values = np.zeros((20, 21, 22), np.uint8)
    values[tuple(rng.integers(2, 19, (3, 14)))] = rng.integers(1, 9, 14)
    boxes = LabelMap(values, Grid(values.shape, np.eye(4))).boxes
    assert [boxes.get(muscle) for muscle in MUSCLES] == find_objects(values, 8)


@pytest.mark.parametrize("seed", SEEDS)
def test_traced_polygons_fill_back_to_the_mask(seed):
    mask = np.random.default_rng(seed).random((24, 19)) < 0.65
    assert (fill(trace(mask), mask.shape) == mask).all()


@pytest.mark.parametrize("seed", SEEDS)
def test_fill_matches_scikit_image(seed):
    polygon = np.random.default_rng(seed).uniform(-5, 25, (9, 2))
    expected = points_in_poly(np.argwhere(np.ones((20, 22))), polygon).reshape(20, 22)
    assert (fill([polygon], (20, 22)) == expected).all()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("Masseter_L", 2), ("lt masseter", 2), ("Musc_Masseter_L", 2), ("MasseterR", 1), ("R Masseter Muscle", 1)),
        *(("Pterygoid_Lat_R", 5), ("medial pterygoid (left)", 8), ("temporalis_right", 3), ("Musc_Temporal_L", 4)),
        *(("Lobe_Temporal_L", 0), ("Temporal_L", 0), ("Masseter_L+3mm", 0), ("Masseter", 0), ("Pterygoid_L", 0)),
    ],
)
def test_names(name, value):
    assert getattr(muscle_named(name), "value", 0) == value


def test_mirror_swaps_sides():
    assert mirrored_classes(MUSCLES) == [0, 2, 1, 4, 3, 6, 5, 8, 7]
