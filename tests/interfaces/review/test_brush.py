import numpy as np
import pytest
from scipy.spatial import KDTree

from helpers import motion
from mastiseg import MUSCLES
from mastiseg.core.geometry import Grid
from mastiseg.core.label_map import LabelMap
from mastiseg.core.scan import Scan
from mastiseg.interfaces.review.brush import swept
from mastiseg.interfaces.review.edits import Removal, Stroke
from mastiseg.interfaces.review.working_mask import WorkingMask
from mastiseg.pipeline.step1_locate.intensity import IntensityScale


@pytest.mark.parametrize("seed", range(8))
def test_a_stroke_is_a_ball_drawn_along_its_path_on_any_grid(seed):
    random = np.random.default_rng(seed)
    affine = motion(random.uniform(-90, 90, 3)) @ np.diag([*random.uniform(0.6, 2.5, 3) * random.choice([-1, 1], 3), 1])
    affine[:3, 2] += 0.3 * affine[:3, 1]
    grid, radius_mm = Grid((20, 18, 16), affine), random.uniform(2, 6)
    points_mm = grid.to_patient(random.uniform(-0.5, 16, (1 + seed % 3, 3)))
    steps = np.linspace(0, len(points_mm) - 1, 1500)
    path_mm = np.column_stack([np.interp(steps, range(len(points_mm)), line) for line in points_mm.T])
    centres_mm = np.indices(grid.shape).reshape(3, -1).T @ affine[:3, :3].T
    distances_mm = KDTree(path_mm).query(centres_mm)[0].reshape(grid.shape)
    clear = np.abs(distances_mm - radius_mm) > 0.01
    assert (distances_mm < radius_mm).any()
    assert np.array_equal(swept(grid, points_mm, radius_mm)[clear], (distances_mm < radius_mm)[clear])


@pytest.fixture
def mask():
    """Along x, at 2 mm a voxel: right masseter, soft tissue, right temporalis, bone and soft tissue."""
    grid = Grid((10, 4, 4), np.diag([2.0, 2, 2, 1]))
    values, voxels = (np.zeros(grid.shape, kind) for kind in (np.uint8, np.int16))
    values[:2], values[4:6], voxels[6:8] = 1, 3, 900
    return WorkingMask(LabelMap(values, grid), Scan(voxels, grid), IntensityScale())


@pytest.mark.parametrize(
    ("settings", "row"),
    [
        ({}, "1111330011"),
        ({"spare_bone": False}, "1111331111"),
        ({"spare_muscles": False}, "1111110011"),
        ({"erase": True}, "0000330000"),
        ({"erase": True, "spare_muscles": False}, "0000000000"),
    ],
)
def test_what_a_stroke_keeps_off(mask, settings, row):
    before = mask.values.copy()
    mask.apply(Stroke("masseter_right", [[-5, 2, 2], [30, 2, 2]], 1, **settings))
    assert "".join(map(str, mask.values[:, 1, 1])) == row
    assert np.count_nonzero(mask.values != before) == sum(a != b for a, b in zip(row, "1100330000", strict=True))
    assert mask.volumes_ml[MUSCLES[0]] == pytest.approx((30 + row.count("1")) * 0.008)
    assert mask.labels.boxes == LabelMap(mask.values, mask.scan.grid).boxes
    mask.undo()
    assert np.array_equal(mask.values, before)
    assert not mask.edited


def test_a_removal_takes_one_muscle_and_a_stroke_beside_the_scan_nothing(mask):
    assert mask.apply(Stroke("masseter_right", [[100, 2, 2]], 5)) is None
    mask.apply(Removal("temporalis_right"))
    assert np.bincount(mask.values.ravel()).tolist() == [128, 32]
    assert list(mask.labels.boxes) == [MUSCLES[0]]


def test_muscles_that_overlap_keep_the_voxels_that_they_share(mask):
    def counts():
        return [round(mask.volumes_ml.get(muscle, 0) / 0.008) for muscle in MUSCLES[:3]]

    block = np.ones((3, 4, 4), bool)
    parts = {
        muscle: (np.s_[start : start + 3, 0:4, 0:4], block) for muscle, start in zip(MUSCLES, (0, 7, 2), strict=False)
    }
    mask = WorkingMask(LabelMap.from_parts(mask.scan.grid, parts), mask.scan, mask.scale)
    mask.apply(Removal("masseter_left"))
    assert counts() == [48, 0, 48]
    mask.apply(Stroke("masseter_right", [[0, 2, 2], [20, 2, 2]], 1, erase=True))
    assert counts() == [45, 0, 48]
    mask.apply(Removal("temporalis_right"))
    assert counts() == [45, 0, 0]
