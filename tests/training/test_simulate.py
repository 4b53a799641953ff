import numpy as np
import pytest
import torch

from helpers import cli, mean_dice, rows_of, save_nifti
from mastiseg.core.geometry import Grid, affine_from
from mastiseg.training.simulate.cbct import simulate_cbct
from mastiseg.training.simulate.cone_beam import ConeBeam

GRID = Grid((64, 64, 48), affine_from(np.eye(3) * 2, (-63, -63, -47)))
CONE = ConeBeam(400, 120, torch.linspace(-80, 80, 81), torch.linspace(-60, 60, 61))
CENTRE, RADIUS = np.array([20.0, -10, 14]), 22


def distances():
    return np.linalg.norm(GRID.to_patient(np.moveaxis(np.indices(GRID.shape), 0, -1)) - CENTRE, axis=-1)


@pytest.fixture(scope="module")
def projections():
    ball = np.clip((RADIUS - distances()) / 2 + 0.5, 0, 1)
    return CONE.project(torch.tensor(ball, dtype=torch.float32)[None], GRID)[0]


@pytest.mark.parametrize("view", [0, 17, 30, 75])
def test_projections_are_the_chords_of_a_ball(projections, view):
    cos, sin = np.cos(CONE.angles[view]), np.sin(CONE.angles[view])
    u, v = np.meshgrid(CONE.u_mm.numpy(), CONE.v_mm.numpy(), indexing="ij")
    source = np.array([400 * sin, -400 * cos, 0])
    rays = np.stack([u * cos, u * sin, v], axis=-1) - source
    misses = np.linalg.norm(np.cross(rays, CENTRE - source), axis=-1) / np.linalg.norm(rays, axis=-1)
    chords = 2 * np.sqrt(np.clip(RADIUS**2 - misses**2, 0, None))
    clear = np.abs(misses - RADIUS) > 4
    np.testing.assert_allclose(projections[view].numpy()[clear], chords[clear], atol=0.6)


def test_reconstruction_gives_the_ball_back(projections):
    volume = CONE.reconstruct(projections, GRID, extension_mm=20).numpy()
    assert volume[distances() < RADIUS - 4] == pytest.approx(1, abs=0.04)
    assert np.abs(volume[(distances() > RADIUS + 4) & (distances() < 35)]).mean() < 0.03


def test_a_simulated_cbct_is_segmented_like_its_ct(tmp_path, head, head_file):
    labels = save_nifti(tmp_path / "labels.nii", head[1].values, head[1].grid.affine)
    assert cli("simulate", head_file, labels, "--output", tmp_path, "--voxel-mm", 1, "--field", "170x135") == 0
    assert cli("evaluate", tmp_path, "--output", tmp_path / "scores") == 0
    assert min(float(row["dice"]) for row in rows_of(tmp_path / "scores/metrics.csv")[:2]) > 0.9


def test_a_small_field_gets_no_muscle_of_the_other_side(head, segmenter):
    cbct = simulate_cbct(*head, seed=3, field_mm=(80, 80))
    found = segmenter(cbct.scan)
    masseter = max((1, 2), key=lambda value: np.count_nonzero(cbct.labels.values == value))
    assert {muscle.value % 2 for muscle in found.labels.boxes} == {masseter % 2}
    assert mean_dice(found.mask, cbct.labels.values, [masseter]) > 0.85
