import shutil

import numpy as np
import pytest
import torch

from helpers import cli
from mastiseg import InputError
from mastiseg.core.geometry import Grid, affine_from
from mastiseg.core.landmark_table import LANDMARKS
from mastiseg.io.write.to_markups import write_markups
from mastiseg.networks.checkpoint import load_model
from mastiseg.training.data.dataset import PreparedCase
from mastiseg.training.data.prepare import Volume
from mastiseg.training.landmark_recipe import RandEndNearLandmarkd, RandLandmarkPatchd, with_landmarks
from mastiseg.training.simulate.copies import deformed_landmarks


def patch_of(name, seed):
    """A bright spot at a landmark, and a dark one 8 mm further from the midline."""
    grid = Grid((80, 80, 80), affine_from(np.diag([-1.0, 1, 1]), [40, -40, -40]))
    places = grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1))
    outwards = [8 if name.endswith("right") else -8, 0, 0]
    bright, dark = (1000 * np.exp(-((places - at) ** 2).sum(-1) / 8) for at in (0, outwards))
    points_mm = np.where(np.equal(LANDMARKS, name)[:, None], np.zeros(3), np.nan)
    volume = Volume((bright - dark).astype(np.int16), np.zeros(0), grid, points_mm, np.eye(4))
    draw = RandLandmarkPatchd(size=[24] * 3, spacing_mm=1.5, shift_mm=3, degrees=8, stretch=0.1, bend_mm=2, decoy=0)
    return draw.set_random_state(seed)(PreparedCase(lambda: volume))


@pytest.mark.parametrize(("name", "seed"), [("arch_right", 0), ("arch_left", 1), ("arch_left", 2)])
def test_the_target_follows_its_voxel_and_the_left_is_mirrored_onto_the_right(name, seed):
    patch = patch_of(name, seed)
    image = patch["image"][0].numpy()
    bright, dark = (
        np.array([np.average(axis, weights=weights.clip(0) ** 2) for axis in np.indices(image.shape)]) - 11.5
        for weights in (image, -image)
    )
    np.testing.assert_allclose(patch["target"], [*bright, 1, 2], atol=0.2)
    assert dark[0] - bright[0] > 3


def test_a_landmark_beyond_the_scans_end_counts_as_not_shown():
    patch, end = patch_of("arch_right", 0), RandEndNearLandmarkd(prob=1, reach_mm=40).set_random_state(0)
    ended = [end(patch) for _ in range(12)]
    brightest = torch.tensor([each["image"].max() for each in ended])
    clear = (brightest < 100) | (brightest == patch["image"].max())
    shown = torch.tensor([bool(each["target"][3]) for each in ended])
    assert torch.equal(shown[clear], brightest[clear] > 100)
    assert 0 < shown[clear].sum() < clear.sum()


def test_a_dataset_without_landmarks_is_told_where_they_go():
    with pytest.raises(InputError, match="dataset's folder landmarks"):
        with_landmarks([{"image": "a.nii", "label": "b.nii"}])


def test_fine_tuning_on_a_users_landmarks_changes_only_the_landmarker(dataset, tmp_path):
    folder = shutil.copytree(dataset, tmp_path / "dataset")
    write_markups(folder / "landmarks/p2.mrk.json", deformed_landmarks(seed=2))
    words = ("--recipe", "landmarks", "--finetune", "--epochs", 1, "--epoch-length", 2)
    assert cli("train", folder, "--output", tmp_path / "run", *words) == 0
    ours, shipped = load_model(tmp_path / "run").state_dict(), load_model().state_dict()
    assert {key.partition(".")[0] for key in ours if not torch.equal(ours[key], shipped[key])} == {"landmarker"}
