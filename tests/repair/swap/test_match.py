import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from tvrepair.repair.swap.assign import assign
from tvrepair.repair.swap.deal import Deal, deal
from tvrepair.repair.swap.match import match
from tvrepair.repair.swap.points import Points


def cloud(rows, numbers, codes, seed, shift=0.0):
    random = np.random.default_rng(seed)
    return Points(
        (random.random((rows, numbers)) + shift).astype(np.float32),
        (random.random((rows, codes)) ** (2 + seed) * 6).astype(np.uint32),
        np.resize(np.float32([0.5, 0.2]), codes),
    )


def dense_costs(people, records):
    changed = people.codes[:, None] != records.codes
    return cdist(people.numbers, records.numbers, "sqeuclidean") + changed @ people.prices


@pytest.mark.parametrize(
    "rows, numbers, codes, slack",
    [(300, 3, 2, 1 + 1e-5), (1200, 12, 0, 1.06), (1200, 2, 6, 1.08), (1200, 60, 0, 1.06)],
)
def test_the_cost_is_close_to_the_exact_optimum(rows, numbers, codes, slack):
    people, records = cloud(rows, numbers, codes, 0), cloud(rows, numbers, codes, 1, 0.1)
    partners = assign(people, records, np.array([rows]), np.random.default_rng(0))
    costs = dense_costs(people, records)
    assert sorted(partners) == list(range(rows))
    assert (
        costs[np.arange(rows), partners].sum() <= slack * costs[linear_sum_assignment(costs)].sum()
    )


def test_problems_of_many_sizes_stay_apart():
    sizes = np.array([1, 700, 3, 161, 40, 1])
    people, records = cloud(906, 2, 1, 0), cloud(906, 2, 1, 1)
    problems = np.repeat(np.arange(6), sizes)
    assert (problems[assign(people, records, sizes, np.random.default_rng(0))] == problems).all()


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(2, 4), st.integers(2, 200), st.integers(0, 1000), st.booleans())
def test_people_get_their_groups_records_and_keep_equal_ones(n_groups, rows, seed, scored):
    random = np.random.default_rng(seed)
    strata, groups = random.integers(2, size=rows), random.integers(n_groups, size=rows)
    made = deal(strata, groups, np.zeros((2, n_groups), int), random)
    made = made.take(np.flatnonzero(made.groups != made.dealt))
    values = random.integers(6, size=(len(made.groups), 1)).astype(np.float32)
    points = Points(values, np.empty((len(values), 0), np.uint32), np.empty(0, np.float32))
    donors = match(made, points, values if scored else None, random)
    assert sorted(donors) == list(range(len(values)))
    assert (made.dealt[donors] == made.groups).all() and (made.strata[donors] == made.strata).all()
    kinds = 100 * made.strata + values[:, 0].astype(int)
    had, got = (np.bincount(kinds + 10 * own, minlength=200) for own in (made.groups, made.dealt))
    assert (values[donors] == values).sum() == np.minimum(had, got).sum()


def test_the_best_of_a_group_gets_its_best_record():
    groups = np.repeat([0, 1], 50)
    scores = (np.random.default_rng(0).permutation(100) + 500 * groups).astype(np.float32)
    made = Deal(np.zeros(100, int), groups, 1 - groups, 2)
    donors = match(made, cloud(100, 2, 0, 0), 10 * scores[:, None], np.random.default_rng(0))
    for own in (groups == 0, groups == 1):
        assert np.corrcoef(scores[own].argsort().argsort(), scores[donors][own])[0, 1] > 0.98
