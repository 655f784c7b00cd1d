import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tvrepair import bounds
from tvrepair.errors import InputError
from tvrepair.repair.privacy import fewest_moves, randomized_response

EPSILONS = np.array([0, 0.5, 2, 8])


@pytest.mark.parametrize("cells", [2, 7])
def test_groups_in_different_cells_attain_both_bounds(cells):
    curve = bounds.privacy_curve(np.eye(cells)[:2], EPSILONS)
    powers = np.exp(EPSILONS)
    np.testing.assert_allclose(
        curve.disparate_impact, (powers - 1) / (powers + cells - 1), atol=1e-12
    )
    np.testing.assert_allclose(
        bounds.private_impact_bound(EPSILONS, cells), curve.disparate_impact, atol=1e-12
    )
    np.testing.assert_allclose(
        bounds.private_utility_bound(EPSILONS, cells), curve.utility_degradation
    )


@given(st.integers(0, 1000), st.integers(2, 6))
def test_no_private_kernel_exceeds_the_tanh_bound(seed, cells):
    matrix = np.random.default_rng(seed).dirichlet(np.ones(cells), cells)
    epsilon = np.log(matrix.max(axis=0) / matrix.min(axis=0)).max()
    assert bounds.private_impact_bound(epsilon) == pytest.approx(np.tanh(epsilon / 2))
    assert bounds.disparate_impact_bound(matrix) <= bounds.private_impact_bound(epsilon) + 1e-12


@given(st.integers(0, 1000))
def test_curves_on_data_stay_under_the_bounds(seed):
    counts = np.random.default_rng(seed).gamma(0.5, size=(3, 8, 2))
    tv = bounds.disparate_impact_bound(counts)
    plain, best = (
        bounds.privacy_curve(counts, EPSILONS, m) for m in ("randomized_response", "fewest_moves")
    )
    np.testing.assert_allclose(
        plain.disparate_impact, bounds.private_impact_bound(EPSILONS, 8, tv), atol=1e-12
    )
    assert (plain.utility_degradation <= bounds.private_utility_bound(EPSILONS, 8)).all()
    assert (best.disparate_impact <= bounds.private_impact_bound(EPSILONS, tv=tv) + 1e-12).all()
    assert (best.utility_degradation <= best.moved + 1e-12).all()
    assert (best.moved <= plain.moved + 1e-12).all()


def test_the_epsilon_for_a_rho_gives_that_rho():
    counts = np.array([[6, 3, 1], [2, 3, 5]])
    kernel = randomized_response(3, bounds.epsilon_for_rho(0.1, n_cells=3, tv=0.4))
    assert bounds.disparate_impact_bound(counts @ kernel) == pytest.approx(0.1)
    assert bounds.epsilon_for_rho([0, 0.5, 1]) == pytest.approx([0, np.log(3), np.inf])


def test_huge_epsilons_do_not_overflow():
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        assert bounds.private_impact_bound([1e4, np.inf], 10**6).tolist() == [1, 1]
        assert bounds.private_utility_bound([1e4, np.inf], 10**6).tolist() == [0, 0]
    for epsilon in (-1, np.nan):
        with pytest.raises(InputError, match="`epsilon`"):
            bounds.private_impact_bound(epsilon)


def test_the_private_certificate_is_tighter_and_still_covers():
    shares, rng = np.array([[0.6, 0.35, 0.05], [0.3, 0.6, 0.1]]), np.random.default_rng(0)
    kernel = fewest_moves(shares.sum(axis=0), 1.0)
    truth, samples = (
        bounds.disparate_impact_bound(shares @ kernel),
        rng.multinomial(500, shares, (300, 2)),
    )
    assert (
        np.mean([bounds.certify_private(each, kernel).bound >= truth for each in samples]) >= 0.95
    )
    tight, plain = (
        bounds.certify_private(samples[0], kernel),
        bounds.certify(samples[0], [kernel] * 2),
    )
    assert tight.observed == pytest.approx(plain.observed) and tight.bound < plain.bound
