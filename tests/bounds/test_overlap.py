"""The tests for shared rows, on counts and hashes drawn from known populations."""

import numpy as np
import pytest

from tvrepair.bounds.overlap import Probes, follows_counts, plainly_repeated
from tvrepair.hashes import rounded_hashes


@pytest.mark.parametrize(("cells", "rows"), [(2, 6), (3, 40), (12, 30), (200, 300), (20, 5000)])
def test_independent_counts_are_not_accused(cells, rows):
    random = np.random.default_rng(cells)
    chances = random.dirichlet(np.ones(cells))
    pairs = random.multinomial(rows, chances, (1500, 2, 2)).astype(float)
    assert not any(follows_counts(new, fitted) for new, fitted in pairs)


def test_counts_that_copy_the_fitted_ones_are_accused_even_in_one_group():
    random = np.random.default_rng(0)
    fitted, fresh = random.multinomial(3000, np.full(16, 1 / 16), (2, 2)).astype(float)
    nudged = fitted + np.eye(2, 16)
    for new in (fitted, 2 * fitted, nudged, np.array([fitted[0], fresh[1]])):
        assert follows_counts(new, fitted)
    assert not follows_counts(fresh, fitted)


@pytest.mark.parametrize("distinct", [5, 300, 3000, 10**12])
def test_probes_do_not_accuse_independent_rows_however_often_they_are_equal(distinct):
    random = np.random.default_rng(0)
    for _ in range(150):
        fitted, new = random.integers(0, distinct, (2, 600)).astype(np.uint64)
        probes = Probes.of(fitted, np.zeros(600, np.intp), 1, 600)
        assert not probes.recognizes(np.array([600.0]), np.array([probes.meets(new).sum()]))


def test_hashes_survive_rounding_and_tell_the_columns_apart():
    first, second = np.array([0.1 + 0.2, -0.0, np.nan, 1e300]), np.array([0.3, 0, -np.nan, 1e300])
    assert (rounded_hashes([first], 4) == rounded_hashes([second], 4)).all()
    swapped = rounded_hashes([np.array([1, 2]), np.array([2, 1])], 2)
    assert swapped[0] != swapped[1]


def test_copies_of_people_are_told_from_people_who_are_alike():
    random = np.random.default_rng(0)
    groups = random.integers(0, 2, 2000)
    fine = [random.normal(size=2000), random.integers(0, 50, 2000)]
    assert plainly_repeated([np.tile(column, 2) for column in fine], np.tile(groups, 2))
    assert not plainly_repeated(fine, groups)
    assert not plainly_repeated([groups, random.integers(0, 9, 2000)], groups)
    town = random.integers(0, 500, 2000)
    assert not plainly_repeated([town, np.sin(town), np.cos(town)], groups)
