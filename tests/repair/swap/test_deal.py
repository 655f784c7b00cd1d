from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tvrepair.repair.swap.deal import deal, largest_tv, sitting_out

GROUPS = np.repeat([0, 1, 2], [3, 7, 14])
ONE_STRATUM = np.zeros(len(GROUPS), int)


def worst_tv(laws):
    return max(abs(a - b).sum() / 2 for a, b in combinations(laws, 2))


def chances(strata, groups, sitting, deals=3000):
    """Array (groups, rows): how often each record went to each group."""
    random = np.random.default_rng(0)
    dealt = np.array([deal(strata, groups, sitting, random).dealt for _ in range(deals)])
    assert (np.sort(dealt + 10 * strata) == np.sort(groups + 10 * strata)).all()
    return np.array([(dealt == group).mean(axis=0) for group in range(sitting.shape[1])])


def test_each_record_of_a_sorted_table_reaches_each_group_in_its_share():
    found = chances(ONE_STRATUM, GROUPS, np.zeros((1, 3), int))
    assert abs(found - np.array([3, 7, 14])[:, None] / 24).max() < 0.035


def test_records_stay_in_their_stratum():
    strata = np.arange(24) // 5 % 2
    found = chances(strata, GROUPS, np.zeros((2, 3), int))
    shares = np.array([np.bincount(GROUPS[strata == s]) / (strata == s).sum() for s in strata])
    assert abs(found - shares.T).max() < 0.035


@pytest.mark.parametrize("rho", [0.2, 0.6])
def test_the_mean_law_is_within_rho(rho):
    keys = (GROUPS + (np.arange(24) % 4 == 0)).astype(np.uint64)
    sitting = sitting_out(ONE_STRATUM, GROUPS, keys, None, rho, 3)
    found = chances(ONE_STRATUM, GROUPS, sitting)
    laws = [np.bincount(keys.astype(int), own) / own.sum() for own in found]
    assert rho / 3 < worst_tv(laws) <= rho + 0.01


def test_the_weighted_law_is_within_rho_when_one_group_weighs_more():
    groups, strata = np.repeat([0, 1], [5000, 95_000]), np.zeros(100_000, int)
    weights = np.where(groups == 0, 10.0, 1.0)
    sitting = sitting_out(strata, groups, groups.astype(np.uint64), weights, 0.2, 2)
    dealt = deal(strata, groups, sitting, np.random.default_rng(0)).dealt
    rates = [np.average(groups[dealt == s], weights=weights[dealt == s]) for s in (0, 1)]
    assert 0.05 < rates[1] - rates[0] <= 0.2


def test_everyone_sits_out_where_the_groups_are_already_close():
    groups, keys = np.repeat([0, 1], 10), np.array([0] * 5 + [1] * 9 + [0] * 6, np.uint64)
    assert sitting_out(np.zeros(20, int), groups, keys, None, 0.1, 2).tolist() == [[10, 10]]


tables = st.lists(
    st.tuples(st.integers(0, 2), st.integers(0, 3), st.integers(0, 4)), min_size=2, max_size=80
).map(lambda rows: np.array(rows).T)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(tables)
def test_the_largest_tv_is_that_of_the_dense_table(table):
    weights, groups, keys = table[0] + 1.0, table[1], table[2]
    laws = [np.bincount(keys[groups == s], weights[groups == s], 5) for s in np.unique(groups)]
    expected = worst_tv([law / law.sum() for law in laws]) if len(laws) > 1 else 0
    assert largest_tv(groups, keys.astype(np.uint64), weights) == pytest.approx(expected)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(tables, st.integers(1, 30))
def test_each_block_gives_and_gets_the_same_groups(table, size):
    random = np.random.default_rng(0)
    made = deal(table[0], table[1], np.zeros((3, 4), int), random)
    blocks = made.blocks(size, random)
    assert ((blocks < 0) == (made.groups == made.dealt)).all()
    place = 100 * blocks.astype(int) + 10 * made.strata
    assert sorted(place + made.groups) == sorted(place + made.dealt)


def test_blocks_of_a_sorted_table_are_small_and_mixed():
    random, groups = np.random.default_rng(0), np.repeat(np.arange(5, dtype=np.int8), 20_000)
    made = deal(np.zeros(100_000, np.int8), groups, np.zeros((1, 5), int), random)
    blocks = made.blocks(10_000, random)
    assert np.bincount(blocks[blocks >= 0]).max() < 11_500
    for block in range(blocks.max() + 1):
        assert np.flatnonzero(blocks == block).mean() == pytest.approx(50_000, abs=2000)


def test_the_largest_tv_of_a_table_that_is_taken_in_parts():
    keys = np.r_[0:200_000, 150_000:350_000].astype(np.uint64)
    assert largest_tv(np.repeat([0, 1], 200_000), keys) == pytest.approx(0.75)
