import numpy as np
import pytest
import torch

from dogma_trainer.optimizer import level_roughly, level_singular_values

NARROW, WIDE = [(16, 48), (48, 16), (160, 160)], [(200, 300), (300, 200)]


def with_singular_values(shape, smallest):
    left, _, right = np.linalg.svd(np.random.default_rng(0).normal(size=shape), full_matrices=False)
    return left, left * np.geomspace(1, smallest, min(shape)) @ right, right


@pytest.mark.parametrize("scale", [1e-5, 1])
@pytest.mark.parametrize("shape", WIDE)
def test_muon_keeps_a_wide_matrixs_directions_and_levels_their_sizes(shape, scale):
    left, matrix, right = with_singular_values(shape, 0.01)
    levelled = left.T @ level_singular_values(scale * matrix) @ right.T
    assert np.allclose(levelled, np.diag(levelled.diagonal()))
    assert 0.68 < levelled.diagonal().min() <= levelled.diagonal().max() < 1.12


@pytest.mark.parametrize("shape", NARROW)
def test_muon_levels_a_narrow_matrix_roughly_whatever_the_sizes_along_its_long_side(shape):
    matrix, short_side = with_singular_values(shape, 0.06)[1], int(shape[0] > shape[1])
    even = matrix / np.linalg.norm(matrix, axis=short_side, keepdims=True)
    left, _, right = np.linalg.svd(even, full_matrices=False)
    uneven = even * np.expand_dims(np.geomspace(1e-4, 1, max(shape)), short_side)
    levelled = left.T @ level_roughly(uneven) @ right.T
    assert np.allclose(levelled, np.diag(levelled.diagonal()), atol=1e-4)
    assert 0.42 < levelled.diagonal().min() <= levelled.diagonal().max() < 1.38


@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(("shape", "level"), [(NARROW[1], level_roughly), (WIDE[0], level_singular_values)])
def test_rounding_makes_no_step_too_large_and_a_stack_is_levelled_matrix_by_matrix(shape, level, precision):
    ordinary = torch.from_numpy(with_singular_values(shape, 0.1)[1]).float()
    of_rank_one = ordinary[:, :1] * ordinary[:1]
    stack = torch.stack([ordinary, 0 * ordinary, 1e-20 * ordinary, of_rank_one, torch.full(shape, 0.003)])
    levelled = level(stack.to(precision)).float()
    assert torch.linalg.matrix_norm(levelled, 2).max() < 1.45
    assert not levelled[1].any()
    alone = torch.from_numpy(level(ordinary.numpy()))
    assert (levelled[0] - alone).norm() < (1e-4 if precision == torch.float32 else 0.08) * alone.norm()
