"""The planes that landmarks give, and how levels are spelled."""

import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from mastiseg import InputError, SettingError
from mastiseg.core.geometry import affine_from, transform
from mastiseg.core.landmark_table import TYPICAL_MM
from mastiseg.core.landmarks import Landmarks
from mastiseg.core.levels import LEVELS, Level, parse_levels

LEVEL_HEAD = {
    "porion_right": (60, -30, 10),
    "porion_left": (-60, -30, 10),
    "orbitale_right": (35, 45, 10),
    "orbitale_left": (-35, 45, 10),
    "nasion": (2, 60, 40),
    "basion": (2, -30, -12),
}


def pose(seed):
    return affine_from(Rotation.random(random_state=seed).as_matrix(), np.random.default_rng(seed).normal(0, 200, 3))


def posed(points, matrix, without=()):
    return {name: transform(matrix, point) for name, point in points.items() if not name.startswith(without)}


@pytest.mark.parametrize("seed", range(8))
def test_the_planes_follow_the_head_into_any_pose(seed):
    matrix = pose(seed)
    landmarks = Landmarks.of(posed(LEVEL_HEAD, matrix, without=("orbitale_right",) * (seed % 2)))
    np.testing.assert_allclose(landmarks.from_frame, matrix @ affine_from(np.eye(3), (2, -30, 10)), atol=1e-9)
    assert landmarks.frankfort.distance_mm(transform(matrix, (5, 6, 17))) == pytest.approx(7)
    assert landmarks.midsagittal.distance_mm(transform(matrix, (5, 6, 17))) == pytest.approx(3)
    assert not landmarks.frankfort.estimated
    assert not landmarks.midsagittal.estimated


@pytest.mark.parametrize(("without", "frankfort"), [(("porion",), True), (("nasion",), False), (("",), True)])
def test_a_plane_that_lacks_its_points_is_estimated_and_says_so(without, frankfort):
    matrix = pose(3)
    whole, part = (
        Landmarks.of(posed(TYPICAL_MM, matrix)),
        Landmarks.of(posed(TYPICAL_MM, matrix, without), np.linalg.inv(matrix)),
    )
    np.testing.assert_allclose(part.from_frame, whole.from_frame, atol=1e-6)
    assert (part.frankfort.estimated, part.midsagittal.estimated) == (frankfort, True)
    assert not any(name.startswith(without) for name in part.points_mm)


def test_points_on_a_line_give_no_plane():
    with pytest.raises(InputError, match="too few, or too close together"):
        Landmarks.of({"porion_right": (60, 0, 0), "porion_left": (-60, 0, 0), "basion": (0, 0, 1)})


def test_landmarks_survive_json():
    one = Landmarks.of(posed(LEVEL_HEAD, pose(1), ("nasion",)), automatic=False)
    other = Landmarks.from_json(json.loads(json.dumps(one.as_json())))
    np.testing.assert_array_equal(other.from_frame, one.from_frame)
    np.testing.assert_array_equal(other.points_mm["basion"], one.points_mm["basion"])
    assert (other.automatic, other.frankfort.estimated, other.midsagittal.estimated) == (False, False, True)


def test_levels_as_people_type_them():
    levels = parse_levels("low=arch-25, Top = roof + 7.5 mm,chin=menton,")
    assert levels == (*LEVELS, Level("low", "arch", -25), Level("top", "roof", 7.5), Level("chin", "menton", 0))
    assert parse_levels([str(level) for level in levels]) == levels
    assert parse_levels(None) == LEVELS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("arch-25", "as in low=arch-25"),
        ("../a=arch", "as in low=arch-25"),
        ("a=arch-2,5", "not '5'"),
        ("a=zygoma-5", "must be one of porion"),
        ("below_arch=arch-25", "already 20 mm below the arch"),
        ("a=arch-900", "the limit is 150"),
        (",".join(f"a{n}=arch" for n in range(30)), "the limit is 20"),
    ],
)
def test_a_bad_level_is_refused(text, message):
    with pytest.raises(SettingError, match=message):
        parse_levels(text)
