"""The shipped model on deformed copies of the average head, posed, cut and spoiled."""

from dataclasses import replace

import numpy as np
import pytest

import mastiseg
from helpers import dice, mean_dice, motion, regrid
from mastiseg import MUSCLES, InputError, NoJawsError, Scan, Segmenter
from mastiseg.core.geometry import Grid


def values(muscles):
    return {muscle.value for muscle in muscles}


def with_voxels(scan, voxels):
    return replace(scan, voxels=voxels)


def test_it_outlines_eight_whole_muscles(result, head):
    assert mean_dice(result.mask, head[1].values) > 0.88
    assert not result.checks.cut
    assert result.volumes_ml == pytest.approx({m.name: (result.mask == m.value).sum() / 1000 for m in MUSCLES})


def test_masseter_head_gives_labels_1_and_2_only(head, default_result):
    mask = default_result.mask
    assert (mastiseg.segment(head[0], muscles="masseter").mask == np.where(mask < 3, mask, 0)).all()


@pytest.mark.parametrize("augment", ["none", "full"])
def test_augmented_passes_keep_the_sides(head, augment):
    assert mean_dice(Segmenter(augment=augment)(head[0]).mask, head[1].values) > 0.88


@pytest.mark.parametrize("degrees", [(25, 0, 0), (-25, 0, 0), (0, 25, 0), (0, 0, -25), (15, 15, 15), (40, 0, 0)])
def test_oblique_scans(segmenter, head, result, degrees):
    grid = Grid(head[0].grid.shape, motion(degrees, (40, -300, 900)) @ head[0].grid.affine)
    assert mean_dice(segmenter(replace(head[0], grid=grid)).mask, result.mask) > 0.94


def test_a_head_turned_within_its_grid(segmenter, head):
    scan, turned = head[0], motion((12, -15, 16)) @ head[0].grid.affine
    voxels = regrid(scan.voxels, turned, scan.grid.shape, scan.grid.affine, fill=-1000)
    labels = regrid(head[1].values, turned, scan.grid.shape, scan.grid.affine, order=0)
    assert mean_dice(segmenter(with_voxels(scan, voxels)).mask, labels) > 0.87


def test_a_head_at_the_top_of_a_long_scan(segmenter, head):
    scan = head[0].crop(np.s_[::2, ::2, ::2])
    voxels = np.pad(scan.voxels, ((80, 80), (60, 60), (700, 0)), constant_values=-1000)
    voxels[50:210, 70:170, :650] = np.random.default_rng(0).normal(20, 40, (160, 100, 650))
    mask = segmenter(Scan(voxels, Grid(voxels.shape, scan.grid.affine))).mask
    assert mean_dice(mask[80:-80, 60:-60, 700:], head[1].values[::2, ::2, ::2]) > 0.85


@pytest.mark.parametrize(("gain", "offset"), [(1, 1000), (0.37, 212), (6, -4000), (0.001, 1)])
def test_any_gain_and_offset(segmenter, head, result, gain, offset):
    assert mean_dice(segmenter(with_voxels(head[0], head[0].intensities() * gain + offset)).mask, result.mask) > 0.99


@pytest.mark.parametrize("padding", [-3024, -2000, 0])
def test_round_field_with_padding_and_blank_end_slices(segmenter, head, result, padding):
    voxels = head[0].voxels.copy()
    x, y = np.ogrid[:193, :225]
    voxels[np.hypot(x - 96, y - 112) > 110] = voxels[:, :, :5] = voxels[:, :, -5:] = padding
    padded = segmenter(with_voxels(head[0], voxels))
    assert mean_dice(padded.mask, result.mask) > 0.97
    assert not padded.checks.cut


def test_extended_hu_metal(default_segmenter, head, default_result):
    voxels = head[0].voxels.copy()
    voxels[75:81, 165:171, 75:81] = 30000
    assert mean_dice(default_segmenter(with_voxels(head[0], voxels)).mask, default_result.mask) > 0.98


@pytest.mark.parametrize("blank", [False, True])
def test_a_field_that_cuts_the_masseters(segmenter, head, blank):
    voxels = head[0].voxels.copy()
    voxels[:, :, :82] = -1000
    start = 0 if blank else 82
    cut = segmenter(with_voxels(head[0], voxels).crop(np.s_[:, :, start:]))
    assert values(cut.checks.cut) >= {1, 2, 7, 8}
    assert not values(cut.checks.cut) & {5, 6}
    assert "masseter_left" not in cut.volumes_ml
    assert mean_dice(cut.mask[:, :, 82 - start :], head[1].values[:, :, 82:], (1, 2)) > 0.88


def test_a_round_field_that_cuts_the_masseters(segmenter, head):
    x, y = np.ogrid[:193, :225]
    outside = np.hypot(x - 96, y - 150) > 58
    cut = segmenter(with_voxels(head[0], np.where(outside[..., None], -1000, head[0].voxels)))
    assert values(cut.checks.cut) >= {1, 2}
    assert np.count_nonzero(cut.mask[outside]) < 0.01 * np.count_nonzero(cut.mask)


@pytest.mark.parametrize(("side", "expected"), [(slice(96, None), {1, 3, 5, 7}), (slice(96), {2, 4, 6, 8})])
def test_a_field_with_one_side(segmenter, head, side, expected):
    half = segmenter(head[0].crop((side, slice(None), slice(None))))
    assert set(np.unique(half.mask)) == {0, *expected}
    assert values(half.checks.outside) == set(range(1, 9)) - expected
    assert dice(half.mask == min(expected), head[1].values[side] == min(expected)) > 0.9


@pytest.mark.parametrize(
    ("signs", "message"),
    [((1, 1, -1), "upside down"), ((-1, 1, -1), "upside down"), ((1, -1, -1), "and back to front")],
)
def test_a_header_that_turns_the_head_over_is_refused(segmenter, head, signs, message):
    grid = Grid(head[0].grid.shape, np.diag([*signs, 1]) @ head[0].grid.affine)
    with pytest.raises(NoJawsError, match=f"header puts the head.*{message}"):
        segmenter(replace(head[0], grid=grid))


def like_mri(scan, fat, brain):
    knots = [-1000, -300, -90, 30, 70, 200, 1500]
    values = np.interp(scan.voxels, knots, [5, 150, fat, brain, 300, 120, 30])
    return np.abs(values + np.random.default_rng(0).normal(0, 8, values.shape))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda scan, labels: np.zeros_like(scan.voxels), "blank"),
        (lambda scan, labels: labels.values, "label map"),
        (lambda scan, labels: np.where(labels.values == 1, np.nan, scan.intensities()), "NaN"),
        (lambda scan, labels: np.random.default_rng(0).normal(0, 300, scan.grid.shape), "no jaws"),
        (lambda scan, labels: like_mri(scan, 900, 450), "no jaws"),
        (lambda scan, labels: like_mri(scan, 500, 800), "no jaws"),
    ],
)
def test_what_is_not_a_head_ct_is_refused(segmenter, head, spoil, message):
    with pytest.raises(InputError, match=message):
        segmenter(with_voxels(head[0], spoil(*head)))


def test_one_nan_in_a_muscle_is_refused(segmenter, head):
    voxels = head[0].intensities()
    voxels[147, 131, 83] = np.nan
    with pytest.raises(InputError, match="NaN"):
        segmenter(with_voxels(head[0], voxels))


def test_the_top_of_a_skull_is_refused(segmenter, head):
    with pytest.raises(NoJawsError):
        segmenter(head[0].crop(np.s_[:, :, 195:]))


@pytest.mark.parametrize("degrees", [90, 180, -110])
def test_a_head_on_its_side_or_prone(segmenter, head, result, degrees):
    grid = Grid(head[0].grid.shape, motion((0, 0, degrees)) @ head[0].grid.affine)
    lying = segmenter(replace(head[0], grid=grid))
    assert mean_dice(lying.mask, result.mask) > 0.95
    assert ["prone or on its side" in note for note in (*lying.checks.notes, *result.checks.notes)] == [True]


def test_a_childs_head_is_measured(segmenter, head, result):
    small = segmenter(replace(head[0], grid=Grid(head[0].grid.shape, np.diag([0.62] * 3 + [1]) @ head[0].grid.affine)))
    assert small.volumes_ml == pytest.approx({name: ml * 0.62**3 for name, ml in result.volumes_ml.items()}, rel=0.08)


@pytest.mark.parametrize("degrees", [(0, 0, 0), (25, 10, 0)])
def test_the_headers_origin_changes_nothing(segmenter, head, degrees):
    scan = head[0].crop(np.s_[:, :, ::2])
    grids = (scan.grid.moved(motion(degrees, shift)) for shift in ((0, 0, 0), (3.3, -104.5, 1001.7)))
    one, other = (segmenter(replace(scan, grid=grid)).mask for grid in grids)
    assert mean_dice(one, other) > 0.9999


@pytest.mark.parametrize(("low", "high", "levels"), [(-160, 240, None), (-160, 240, 255), (-300, 400, 255)])
def test_a_windowed_scan_gives_the_same_volumes(segmenter, head, result, low, high, levels):
    clipped = head[0].voxels.clip(low, high)
    voxels = ((clipped - low) * (levels / (high - low))).astype(np.uint8) if levels else clipped
    assert segmenter(with_voxels(head[0], voxels)).volumes_ml == pytest.approx(result.volumes_ml, rel=0.15)


def test_a_field_on_the_front_teeth_is_called_too_small(segmenter, head):
    with pytest.raises(NoJawsError, match="too small"):
        segmenter(head[0].crop(np.s_[72:122, 165:215, 45:95]))
