import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tvrepair import bounds
from tvrepair.errors import InputError


def test_a_classifier_attains_the_bound():
    # The model reads the label off the cell, and a quarter of the rows swap cells.
    counts = np.array([[[2, 0], [0, 2]], [[4, 0], [0, 0]]])
    kernels, errors = [np.eye(2), np.full((2, 2), 0.5)], 1 - np.eye(2)
    assert bounds.utility_degradation(counts, kernels, 3 * errors) == 0.75
    assert bounds.utility_bound(counts, kernels, loss_range=3) == 0.75


@given(st.integers(0, 10_000), st.sampled_from([(2, 5), (3, 4, 2), (2, 3, 4)]))
def test_no_loss_exceeds_the_bound_and_the_worst_attains_it(seed, shape):
    rng = np.random.default_rng(seed)
    counts, loss = rng.gamma(1, size=shape), rng.uniform(-1, 1, shape[1:])
    kernels = rng.dirichlet(np.ones(shape[1]), shape[:2])
    after = np.einsum("gx...,gxz->gz...", counts, kernels)
    measured = bounds.utility_degradation(counts, kernels, loss)
    assert measured == pytest.approx(abs(((after - counts) * loss).sum()) / counts.sum())
    assert measured <= bounds.utility_bound(counts, kernels, loss_range=2)
    worst = bounds.utility_degradation(counts, kernels, bounds.worst_loss(counts, kernels))
    assert worst == pytest.approx(bounds.utility_bound(counts, kernels))


def test_rows():
    assert bounds.row_utility_degradation([1, 0], [0, 0], weights=[3, 1]) == 0.75
    with pytest.raises(InputError, match="for every row"):
        bounds.row_utility_degradation([1, 0], [0])
    with pytest.raises(InputError, match="`loss` must be"):
        bounds.utility_degradation(np.ones((2, 3, 2)), [np.eye(3)] * 2, np.ones(2))
