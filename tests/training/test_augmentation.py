"""What the random changes do to values, on a block of muscle that lies in fat between bone and air."""

import numpy as np
import torch

from mastiseg.training.transforms import anatomy, appearance
from mastiseg.training.transforms.scan_edges import RandFieldOfViewd

AIR, FAT, MUSCLE, BONE = np.s_[:4], np.s_[12:16], np.s_[25:35, 22:42, 22:42], np.s_[56:60]
IMAGE = torch.full((64, 64, 64), -100.0)
LABEL = torch.zeros(64, 64, 64, dtype=torch.uint8)
IMAGE[:8], IMAGE[20:40, 16:48, 16:48], IMAGE[52:], LABEL[20:40, 16:48, 16:48] = -1000, 50, 1000, 1


def draws(kind, count=24, **data):
    """Changed images and labels. The patch that went in is as it was."""
    change, image, label = kind(prob=1).set_random_state(0), IMAGE.clone(), LABEL.clone()
    changed = [change({"image": image[None], "label": label[None], "spacing_mm": 1.0, **data}) for _ in range(count)]
    assert torch.equal(image, IMAGE)
    assert torch.equal(label, LABEL)
    return [(each["image"][0], each["label"][0]) for each in changed]


def means(images, part):
    return np.array([float(image[part].mean()) for image in images])


def looks(kind):
    pairs = draws(kind)
    assert all(torch.equal(label, LABEL) for _, label in pairs)
    return [image for image, _ in pairs]


def test_resolution_moves_edges_and_keeps_the_level_of_each_tissue():
    images = looks(appearance.RandResolutiond)
    np.testing.assert_allclose(means(images, MUSCLE), 50, atol=3)
    steps = np.array([float(image[52, 32, 32] - image[51, 32, 32]) for image in images])
    assert steps.min() < 600 < 1100 < steps.max()  # The step from fat to bone was 1100: some blur, and some sharpen.


def test_scanners_differ_a_little_in_soft_tissue_and_more_in_bone():
    images = looks(appearance.RandScannerIntensityd)
    muscle, fat, bone = (means(images, part) for part in (MUSCLE, FAT, BONE))
    assert abs(muscle.mean() - 50) < 10 < 5 + muscle.std() < 30
    assert (muscle - fat).min() > 90
    assert bone.std() > 100


def test_streaks_go_both_ways_and_stay_in_a_slab():
    changes = [image - IMAGE for image in looks(appearance.RandStreaksd)]
    assert min(change.min() for change in changes) < -400 < 400 < max(change.max() for change in changes)
    assert all((change.abs().mean((0, 1)) < 1).any() for change in changes)


def test_the_cone_beam_look_weakens_fat_against_muscle_and_adds_noise():
    images = looks(appearance.RandConeBeamLookd)
    contrast = means(images, np.s_[36:39, 22:42, 22:42]) - means(images, np.s_[41:44, 22:42, 22:42])
    assert 20 < np.median(contrast) < 120  # It was 150.
    assert min(float(image[MUSCLE].diff().std()) for image in images) > 2
    assert (means(images, BONE) - means(images, AIR)).min() > 1000


def test_a_window_lifts_air_and_flattens_bone():
    images = looks(appearance.RandWindowd)
    assert -600 < means(images, AIR).min() < means(images, AIR).max() < -40
    assert np.median(means(images, BONE)) < 600
    np.testing.assert_allclose(means(images, MUSCLE), 50, atol=40)


def test_beyond_the_field_is_one_value_and_no_label():
    shares = []
    for image, label in draws(RandFieldOfViewd):
        beyond = image != IMAGE
        assert len(image[beyond].unique()) <= 1
        assert torch.equal(label, LABEL.masked_fill(beyond, 0))
        shares.append(float(beyond.float().mean()))
    assert 0.1 < np.mean(shares) < 0.6


def test_bulk_moves_image_and_label_together_and_leaves_the_bone():
    pairs = draws(anatomy.RandBulkd)
    volumes = [float(label.sum() / LABEL.sum()) for _, label in pairs]
    assert min(volumes) < 0.9 < 1.2 < max(volumes)
    for image, label in pairs:
        assert ((image[:48] > -25) != (label[:48] == 1)).sum() < 0.06 * label.sum()
        assert torch.equal(image[52:].round(), IMAGE[52:])


def test_dense_fat_stays_under_muscle():
    images = looks(anatomy.RandDenseFatd)
    assert -100 <= means(images, FAT).min() < -40 < means(images, FAT).max() < 30
    assert all(torch.equal(image[part], IMAGE[part]) for image in images for part in (AIR, MUSCLE, BONE))


def test_wasted_muscle_loses_its_label_where_it_reads_as_fat():
    pairs = draws(anatomy.RandWastingd)
    left = [float(label.sum() / LABEL.sum()) for _, label in pairs]
    assert {0, 1} < set(left)
    for image, label in pairs:
        lost = (LABEL == 1) & (label == 0)
        assert not lost.any() or image[lost].mean() < -25  # Halfway from muscle to fat.
        assert not label.any() or image[label == 1].mean() > -35


def test_a_mass_is_soft_tissue_and_only_sometimes_takes_the_label():
    pairs = draws(anatomy.RandMassd)
    assert 4 < sum(torch.equal(label, LABEL) for _, label in pairs) < len(pairs) - 3
    grown = [image[(IMAGE == -100) & (image > 0)] for image, _ in pairs]
    assert np.median([len(each) for each in grown]) > 2000
    assert all(each.median() < 130 for each in grown if len(each) > 2000)


def test_a_flap_is_fat_without_a_label():
    flaps = [(image, label) for image, label in draws(anatomy.RandSurgeryd) if not torch.equal(label, LABEL)]
    assert len(flaps) > 5
    assert all(image[label != LABEL].mean() < -45 for image, label in flaps)


def test_a_simulated_cbct_keeps_its_anatomy():
    assert all(torch.equal(image, IMAGE) for image, _ in draws(anatomy.RandWastingd, 3, simulated=True))
