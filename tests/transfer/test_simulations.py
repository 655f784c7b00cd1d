import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tvrepair import transfer
from tvrepair.errors import InputError

SCORES = (np.arange(1000) + 0.5) / 1000


def respond(scores, threshold, reach, top=lambda x, threshold, reach: x + reach):
    """Assumptions 6.2 to 6.4, person by person."""
    random = np.random.default_rng(0)
    moves = (scores < threshold) & (random.random(len(scores)) < 1 - (threshold - scores) / reach)
    landing = threshold + random.random(len(scores)) * (top(scores, threshold, reach) - threshold)
    return np.where(moves, landing, scores)


def density(scores):
    return np.histogram(scores, 20, (0, 1))[0] * 20 / len(scores)


def test_lemma_f_3_matches_simulated_people():
    people = np.linspace(0, 1, 200_000)
    ratio = transfer.strategic_ratio(SCORES, 0.4, 0.2)
    binned = ratio.reshape(20, -1).mean(axis=1)
    np.testing.assert_allclose(density(respond(people, 0.4, 0.2)), binned, atol=0.03)
    assert ratio.var() == pytest.approx(transfer.strategic_variance(0.4, 0.2), abs=1e-5)
    assert ratio[SCORES > 0.4].sum() / 1000 == pytest.approx(transfer.strategic_rates(0.4, 0.2))


def test_assumption_6_4_as_printed_contradicts_lemma_f_3():
    printed = respond(np.linspace(0, 1, 200_000), 0.4, 0.2, lambda x, t, m: t + m - x)
    binned = transfer.strategic_ratio(SCORES, 0.4, 0.2).reshape(20, -1).mean(axis=1)
    assert np.abs(density(printed) - binned).max() > 0.5


def test_lemma_f_3_needs_room_on_both_sides():
    source = np.ones((2, 1000))
    target = transfer.strategic_response(source, SCORES, [0.9, 0.9], 0.3)
    assert transfer.measure_shift(source, target, "variance")[0] > 2 * 0.3 / 3
    with pytest.raises(InputError, match="at most min"):
        transfer.strategic_variance(0.9, 0.3)


def test_proposition_6_5_needs_square_roots():
    thresholds, reach = np.array([0.5, 0.5]), np.array([0.1, 0])
    realized = transfer.disparity(transfer.strategic_rates(thresholds, reach))
    printed = (thresholds * (1 - thresholds) * 2 * reach / 3).sum()
    assert printed == pytest.approx(0.0167, abs=1e-4)
    assert printed < realized == pytest.approx(0.05)
    assert transfer.strategic_bound(thresholds, reach) == pytest.approx(np.sqrt(printed))
    assert realized < np.sqrt(printed)


@given(st.integers(0, 10**6), st.integers(2, 5))
def test_the_strategic_bound_holds(seed, groups):
    random = np.random.default_rng(seed)
    thresholds = random.random(groups)
    reach = random.random(groups) * np.minimum(thresholds, 1 - thresholds)
    realized = transfer.disparity(transfer.strategic_rates(thresholds, reach))
    assert realized <= transfer.strategic_bound(thresholds, reach)


@pytest.mark.parametrize("threshold", [0, 3, 4.5, 9.5, 10])
def test_the_response_of_a_histogram_matches_simulated_people(threshold):
    scores = np.array([0, 1, 2.5, 3, 4, 5, 5.5, 8, 9, 10])
    counts = np.arange(1, 11) * 3000
    target = transfer.strategic_response([counts, counts], scores, [threshold] * 2, [3, 0])
    landed = np.searchsorted(scores, respond(np.repeat(scores, counts), threshold, 3)).clip(max=9)
    np.testing.assert_allclose(
        target[0], np.bincount(landed, minlength=10) / len(landed), atol=3e-3
    )
    np.testing.assert_allclose(target[1], counts / counts.sum())


def test_the_replicator_step_is_equation_27():
    utilities = np.array([[1.0, 2.0], [0.5, 4.0]])
    joint = np.array([[0.7 * 0.8, 0.7 * 0.2], [0.3 * 0.1, 0.3 * 0.9]]) * utilities
    path = transfer.replicator_dynamics([0.9, 0.5], [0.2, 0.5], [0.3, 1], utilities, steps=2)
    assert path.shape == (3, 2)
    assert path[1] == pytest.approx([joint[1].sum() / joint.sum(), 1])


@given(st.integers(0, 10**6), st.integers(2, 5), st.integers(1, 20))
def test_the_replicator_bound_holds(seed, groups, steps):
    random = np.random.default_rng(seed)
    tpr, fpr, base = random.random((3, groups))
    setting = tpr, fpr, base, random.random((2, 2)), steps
    after = transfer.replicator_dynamics(*setting)[-1]
    realized = transfer.disparity(after * tpr + (1 - after) * fpr)
    assert realized <= transfer.replicator_bound(*setting) + 1e-12


def test_theorem_6_6_needs_the_difference_of_the_two_rates():
    tpr, fpr, base = np.array([0.8, 0.5]), np.array([0.2, 0.5]), np.array([0.2, 0.5])
    utilities = [[2, 2], [0.5, 1]]
    after = transfer.replicator_dynamics(tpr, fpr, base, utilities)[1]
    start, realized = (transfer.disparity(fpr + (tpr - fpr) * each) for each in (base, after))
    rho11, rho01 = base * tpr, (1 - base) * fpr
    printed = start + (abs(after - base) * abs(rho11 - rho01) / (rho11 + rho01)).sum()
    assert printed < realized - 0.05
    assert transfer.replicator_bound(tpr, fpr, base, utilities) == pytest.approx(realized)


def test_bad_utilities_are_errors():
    for utilities, cause in [
        ([[1, -1], [1, 1]], "negative"),
        ([1, 2], "shape"),
        (np.zeros((2, 2)), "no utility"),
    ]:
        with pytest.raises(InputError, match=cause):
            transfer.replicator_dynamics([0.9, 0.5], [0.2, 0.5], 0.3, utilities)
