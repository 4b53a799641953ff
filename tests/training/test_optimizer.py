import pytest
import torch

from mastiseg.training.engine.optimizer import Muon, whitening


def test_muon_steps_along_the_orthogonal_factor():
    torch.manual_seed(0)
    kernel = torch.randn(8, 4, 3, 3, 3) * torch.linspace(0.2, 3, 8).view(-1, 1, 1, 1, 1)
    left, _, right = torch.linalg.svd(kernel.flatten(1), full_matrices=False)
    weights = torch.zeros_like(kernel, memory_format=torch.channels_last_3d)
    weights.grad = kernel
    Muon([weights], lr=1).step()
    assert torch.cosine_similarity(-weights.flatten(), (left @ right).flatten(), dim=0) > 0.97


@pytest.mark.parametrize("smallest", [1, 1e-2, 1e-6, 0])
def test_whitening_is_newton_schulz_on_the_singular_values(smallest):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(32, 400), full_matrices=False)
    values = torch.linspace(1, 0, 32) ** 4 + smallest
    matrix = 1e-5 * left * values @ right
    values /= values.norm()
    for _ in range(5):
        values = 3.4445 * values - 4.7750 * values**3 + 2.0315 * values**5
    found = whitening((matrix @ matrix.T)[None])[0] @ matrix
    torch.testing.assert_close(found, left * values @ right, atol=3e-3, rtol=0)


def test_muon_is_adam_for_what_is_not_a_kernel():
    ours, theirs = torch.ones(2, 5)
    optimizers = Muon([ours], lr=0.1), torch.optim.Adam([theirs], lr=0.1, betas=(0.9, 0.99))
    for gradient in torch.randn(4, 5):
        ours.grad = theirs.grad = gradient
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(ours, theirs)
