import numpy as np
import pytest
import torch
from scipy.ndimage import map_coordinates

from mastiseg.core.sample import Sampler


@pytest.mark.parametrize("seed", range(20))
def test_values_are_scipys_in_any_memory_order(seed):
    rng = np.random.default_rng(seed)
    volume = rng.integers(-100, 100, rng.choice([1, 2, 7, 30], 3)).astype(np.int16).transpose(rng.permutation(3))
    sizes = np.reshape(volume.shape, (3, 1, 1, 1))
    indices = (rng.random((3, 5, 9, 3 + seed % 2)) * (sizes + 0.6) - 0.8).astype(np.float32)
    inside = (np.abs(indices - (sizes - 1) / 2) <= sizes / 2).all(axis=0)
    sampler = Sampler(torch.from_numpy(indices), volume.shape)
    for order, read in enumerate((sampler.nearest, sampler.linear)):
        expected = map_coordinates(volume.astype(float), indices, order=order, mode="nearest")
        np.testing.assert_allclose(read(torch.from_numpy(volume), fill=500), np.where(inside, expected, 500), atol=0.02)


def test_positions_hold_in_a_large_volume():
    ramp = torch.arange(400.0)[:, None].expand(400, 400, 4).contiguous()
    indices = torch.rand(3, 20, 20, 20, generator=torch.Generator().manual_seed(0))
    indices[:2] = indices[:2] * 397 + 1
    assert (Sampler(indices, ramp.shape).linear(ramp) - indices[1]).abs().max() < 0.03
