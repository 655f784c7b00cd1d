from itertools import combinations, product

import numpy as np
import pytest

from tvrepair import transfer
from tvrepair.errors import InputError


def by_pairs(rates):
    return sum(np.abs(a - b).sum() for a, b in combinations(np.asarray(rates), 2))


@pytest.mark.parametrize("shape", [(2,), (3,), (9,), (2, 3), (5, 4)])
def test_disparity_sums_over_unordered_pairs(shape):
    rates = np.random.default_rng(0).random(shape)
    assert transfer.disparity(rates) == pytest.approx(by_pairs(rates))


def test_two_classes_give_twice_the_binary_form():
    assert transfer.disparity([0.2, 0.5]) == pytest.approx(0.3)
    assert transfer.disparity([[0.8, 0.2], [0.5, 0.5]]) == pytest.approx(0.6)


def test_a_grid_needs_batch():
    grid = np.random.default_rng(0).random((4, 5, 3))
    assert transfer.disparity(grid, batch=True)[2, 3] == pytest.approx(by_pairs(grid[2, 3]))
    with pytest.raises(InputError, match="batch=True"):
        transfer.disparity(grid)


def test_rates_of_each_constraint():
    counts = [[[30, 10], [10, 50]], [[60, 10], [20, 10]]]
    rates = {
        "demographic_parity": [0.6, 0.3],
        "equal_opportunity": [5 / 6, 0.5],
        "equalized_odds": [[0.25, 5 / 6], [0.25, 0.5]],
    }
    for constraint, expected in rates.items():
        np.testing.assert_allclose(
            transfer.group_rates(counts, [0, 1], constraint=constraint), expected
        )


@pytest.mark.parametrize("groups", range(2, 8))
def test_corollary_4_4(groups):
    most = max(by_pairs(corner) for corner in product([0, 1], repeat=groups))
    assert transfer.largest_disparity(groups) == most <= groups**2 / 4


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: transfer.disparity([0.2, 1.2]), r"\[0, 1\]"),
        (lambda: transfer.disparity([0.2, np.nan]), "nan"),
        (lambda: transfer.disparity([0.2]), "two or more groups"),
        (lambda: transfer.disparity(["a", "b"]), "numbers"),
        (lambda: transfer.group_rates([[1, 1], [1, 1]], [0, 1, 1]), "policy"),
        (lambda: transfer.group_rates([[1, 1], [0, 0]], [0, 1]), "no mass"),
        (lambda: transfer.group_rates([[1], [1]], [1], constraint="equalized_odds"), "labels"),
        (
            lambda: transfer.group_rates([[[1, 1]], [[1, 0]]], [1], constraint="equal_opportunity"),
            "Group 1 has no mass with label 1",
        ),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
