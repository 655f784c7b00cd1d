import numpy as np
import pytest

from tvrepair import transfer
from tvrepair.errors import InputError

SOURCE, POLICY = [[[3, 1], [1, 5]], [[6, 1], [2, 1]]], [0.1, 0.9]


def worst(shift):
    return lambda budget: transfer.worst_case(SOURCE, POLICY, budget, shift).disparity


def steepest(value, corners):
    """The largest forward slopes of `value` along the broken line through `corners`."""
    points = np.linspace(corners[:-1], corners[1:], 40).reshape(-1, 2)
    slopes = [[(value(at + 1e-6 * e) - value(at)) / 1e-6 for e in np.eye(2)] for at in points]
    return np.max(slopes, axis=0)


def test_theorem_3_2():
    value, budget = worst("tv"), np.array([0.5, 0.1])
    slopes = steepest(value, [[0, 0], budget])
    assert value(budget) < transfer.lipschitz_bound(value(0), slopes, budget)
    assert value(budget / 9) == pytest.approx(
        transfer.lipschitz_bound(value(0), slopes, budget / 9)
    )


def test_theorem_3_2_fails_on_a_curve_that_turns_back():
    def value(budget):
        return min(1, budget[0] + max(0, budget[1] - 1))

    budget = [0, 3]
    detour = steepest(value, [[0, 0], [2, 0], [2, 3], budget])
    assert transfer.lipschitz_bound(0, detour, budget) < value(budget)
    assert transfer.lipschitz_bound(0, steepest(value, [[0, 0], budget]), budget) >= value(budget)


def test_theorem_3_4():
    def value(budget):
        return 0.1 + np.tanh(2 * budget[0] + budget[1])

    assert transfer.subadditive_bound(value, [0.2, 0.3]) == pytest.approx(0.1 + 0.4 + 0.3)
    assert transfer.subadditive_bound(worst("label"), [0.1, 0.1]) == pytest.approx(
        worst("label")(0.1)
    )


def test_theorem_3_4_does_not_follow_from_concavity():
    # The minimum is concave and flat along each axis, so its tangent would allow no growth.
    assert transfer.lipschitz_bound(0, [min(1e-6, 0), min(0, 1e-6)], [1, 1]) < min(1, 1)
    with pytest.raises(InputError, match="not subadditive"):
        transfer.subadditive_bound(min, [1, 1])


def test_theorem_3_4_has_no_finite_slope_for_a_variance():
    value = worst("variance")
    assert value(1e-8) > transfer.lipschitz_bound(value(0), [1000, 1000], 1e-8)
    assert transfer.subadditive_bound(value, [0.1, 0.1]) == np.inf


def test_a_worst_case_of_nan_is_an_error():
    with pytest.raises(InputError, match="no disparity"):
        transfer.subadditive_bound(lambda budget: np.nan, [0.1, 0.1])
