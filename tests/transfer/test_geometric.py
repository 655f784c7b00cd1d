import numpy as np
import pytest

from tvrepair import transfer
from tvrepair.errors import InputError

SOURCE = np.array([[0.5, 0.3, 0.2], [0.2, 0.3, 0.5]])
OUTCOMES = np.array([0.2, 0.5, 0.9])
POLICY = np.array([0.0, 0.5, 1.0])


def inner(a, b):
    return (OUTCOMES * a * b).sum(axis=-1)


def rim(source, budget):
    """The targets at the distance `budget`, which on three cells form a circle."""
    turn = np.linspace(0, 2 * np.pi, 20_000)[:, None]
    change = np.cos(turn) * [1, -1, 0] + np.sin(turn) * [1, 1, -2]
    return source + budget * change / np.sqrt(inner(change, change))[:, None]


def angles(targets):
    """The paper's xi, and theta for each target, in the plane of 1 and the policy."""
    across = POLICY - inner(POLICY, 1) / inner(1, 1)

    def angle(vector):
        along = inner(vector, 1) / np.sqrt(inner(1, 1))
        return np.arctan2(inner(vector, across) / np.sqrt(inner(across, across)), along)

    return angle(POLICY), angle(targets)


def intervals(budget):
    return np.array(transfer.geometric_intervals(SOURCE, POLICY, budget, outcomes=OUTCOMES))


NORMS = np.sqrt(inner(POLICY, POLICY) / inner(1, 1))


@pytest.mark.parametrize("budget", [0, 0.05, 0.2])
@pytest.mark.parametrize("group", [0, 1])
def test_theorem_d_1_is_the_extreme_signed_angle(budget, group):
    xi, theta = angles(rim(SOURCE[group], budget))
    phi = np.array([(xi - theta).max(), (xi - theta).min()])
    expected = (NORMS * np.cos(phi) / np.cos(xi - phi)).clip(0, 1)
    np.testing.assert_allclose(intervals(budget)[:, group], expected, atol=1e-6)


def test_equation_106_needs_the_ratio_of_norms():
    xi, theta = angles(SOURCE[1])
    rate = inner(SOURCE[1], POLICY) / inner(SOURCE[1], 1)
    printed_lower = np.cos(xi - theta) / np.cos(theta)
    assert printed_lower > rate + 0.1
    assert intervals(0)[:, 1] == pytest.approx([rate, rate])


def test_theorem_d_1_needs_a_signed_angle():
    source = np.array([0.02, 0.08, 0.9])
    xi, theta = angles(source)
    unsigned = abs(xi - theta)
    rate = inner(source, POLICY) / inner(source, 1)
    assert NORMS * np.cos(unsigned) / np.cos(xi - unsigned) < rate - 0.1
    _, upper = transfer.geometric_intervals([source, source], POLICY, 0, outcomes=OUTCOMES)
    assert upper[0] == pytest.approx(rate)


def test_a_ball_that_reaches_no_positives_allows_every_rate():
    assert inner(rim(SOURCE[0], 0.8), 1).min() < 0
    assert intervals([0.8, 0])[:, 0].tolist() == [0, 1]


def test_a_cell_with_no_positives_is_an_error():
    with pytest.raises(InputError, match="group 1 has none in cell 0"):
        transfer.geometric_bound([[[1, 1], [1, 1]], [[1, 0], [1, 1]]], [0, 1], 0.1)
