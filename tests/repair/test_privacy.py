import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tvrepair.errors import InputError, LimitError
from tvrepair.repair.privacy import MECHANISMS, fewest_moves, private_kernel, randomized_response


def masses(seed, cells):
    return np.random.default_rng(seed).dirichlet(np.full(cells, 0.7))


def test_randomized_response_is_the_textbook_matrix():
    expected = (np.eye(5) * (np.e - 1) + 1) / (np.e + 4)
    np.testing.assert_allclose(randomized_response(5, 1.0).toarray(), expected)


@given(st.sampled_from(MECHANISMS), st.integers(0, 1000), st.integers(1, 12), st.floats(0, 30))
def test_the_privacy_ratio_is_at_most_e_to_the_epsilon(mechanism, seed, cells, epsilon):
    kernel = private_kernel(mechanism, masses(seed, cells), epsilon)
    matrix = kernel.toarray()
    assert (matrix.max(axis=0) <= np.exp(epsilon) * matrix.min(axis=0) * (1 + 1e-12)).all()
    np.testing.assert_allclose(matrix.sum(axis=1), 1)
    np.testing.assert_allclose(kernel.move_chance(), 1 - matrix.diagonal(), atol=1e-15)


@given(st.integers(0, 1000), st.integers(2, 9), st.floats(0, 5))
def test_fewest_moves_matches_the_linear_program(seed, cells, epsilon):
    weights, matrix = masses(seed, cells), cp.Variable((cells, cells), nonneg=True)
    private = cp.max(matrix, axis=0) <= np.exp(epsilon) * cp.min(matrix, axis=0)
    best = cp.Problem(
        cp.Maximize(weights @ cp.diag(matrix)), [cp.sum(matrix, axis=1) == 1, private]
    )
    moved = weights @ fewest_moves(weights, epsilon).move_chance()
    assert moved == pytest.approx(1 - best.solve("HIGHS"), abs=1e-6)


@pytest.mark.parametrize("rng", [None, np.random.default_rng(0)], ids=["system", "seeded"])
@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_sampling_agrees_with_the_matrix(mechanism, rng):
    kernel, rows = private_kernel(mechanism, [0.3, 0.02, 0.4, 0.28], 1.0), 100_000
    drawn = [np.bincount(kernel.draw(np.full(rows, cell), rng), minlength=4) for cell in range(4)]
    # This is over seven standard errors, so the unseeded case does not fail by chance.
    np.testing.assert_allclose(np.array(drawn) / rows, kernel.toarray(), atol=0.012)
    assert (np.array(drawn)[:, 1].sum() == 0) == (mechanism == "fewest_moves")


def test_draws_are_independent_and_not_balanced():
    kernel, rng = randomized_response(2, 0.0), np.random.default_rng(0)
    totals = [kernel.draw(np.zeros(100, int), rng).sum() for _ in range(500)]
    assert np.var(totals) == pytest.approx(25, rel=0.2)


@pytest.mark.parametrize("epsilon", [800.0, 1e308, np.inf])
@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_a_huge_epsilon_is_the_identity(mechanism, epsilon):
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        kernel = private_kernel(mechanism, [1, 2, 3], epsilon)
        assert (kernel.toarray() == np.eye(3)).all()
        assert kernel.draw([2, 0, 1]).tolist() == [2, 0, 1]


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_a_million_cells_take_linear_memory(mechanism):
    weights = masses(0, 1_000_000)
    tracemalloc.start()
    kernel = private_kernel(mechanism, weights, 10.0)
    pushed, drawn = weights @ kernel, kernel.draw(np.arange(1_000_000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * 1_000_000
    assert pushed.sum() == pytest.approx(1) and pushed[drawn].all()
    with pytest.raises(LimitError):
        kernel.toarray()


@pytest.mark.parametrize(
    "make",
    [
        lambda: randomized_response(3, -1.0),
        lambda: randomized_response(3, np.nan),
        lambda: randomized_response(0, 1.0),
        lambda: randomized_response(3, 1.0).draw([3]),
        lambda: fewest_moves([0, 0], 1.0),
        lambda: fewest_moves([1, np.nan], 1.0),
    ],
)
def test_bad_input(make):
    with pytest.raises(InputError):
        make()
