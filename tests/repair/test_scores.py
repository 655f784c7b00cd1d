import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

from tvrepair.repair.scores import Quantiles, Stratum, mapped

seeds, sizes = st.integers(0, 2**32 - 1), st.lists(st.integers(5, 60), min_size=2, max_size=5)
goals = st.sampled_from([(0, 1), (0.05, 1), (0.3, 1), (0, 0.8), (0, 0.5)])
quick = settings(max_examples=150, deadline=None, derandomize=True)


def samples(seed, sizes):
    random = np.random.default_rng(seed)
    return [np.sort(random.normal(random.normal(), random.uniform(0.2, 2), n) ** 3) for n in sizes]


def solved(groups, rho=0, ratio=1, most=1000):
    quantiles = [Quantiles.of(scores, None, most) for scores in groups]
    return Stratum.solved(list(range(len(groups))), quantiles, rho, ratio)


def counted_rates(groups):
    cutoffs = np.concatenate(groups)
    return np.array([(scores[:, None] >= cutoffs).mean(axis=0) for scores in groups])


@quick
@given(seeds, sizes, goals)
def test_order_is_kept_and_the_goal_holds_to_a_person_a_group(seed, sizes, goal):
    stratum, (rho, ratio) = solved(samples(seed, sizes), *goal), goal
    assert all((np.diff(outputs) > 0).all() for outputs in stratum.outputs)
    rates, person = counted_rates(stratum.outputs), 1 / np.array(sizes)[:, None]
    assert ((rates + person).min(axis=0) >= ratio * (rates - person).max(axis=0) - rho - 1e-9).all()
    assert stratum.gap(stratum.outputs) == pytest.approx(np.ptp(rates, axis=0).max())


@quick
@given(seeds, sizes, goals)
def test_no_more_changes_than_in_a_band_around_the_barycenter(seed, sizes, goal):
    groups, (rho, ratio) = samples(seed, sizes), goal

    def barycenter(u):
        each = [np.interp(u, (np.arange(len(x)) + 0.5) / len(x), x) for x in groups]
        return np.select([u < 0, u > 1], [-np.inf, np.inf], np.average(each, 0, sizes))

    for scores, outputs in zip(groups, solved(groups, *goal).outputs, strict=True):
        above = 1 - (np.arange(len(scores)) + 0.5) / len(scores)
        low, high = 1 - above / ratio**0.5 - rho / 2, 1 - above * ratio**0.5 + rho / 2
        banded = scores.clip(barycenter(low), barycenter(high))
        assert (abs(outputs - scores) <= abs(banded - scores) + 1e-9).all()
        if goal == (0, 1):
            assert outputs == pytest.approx(banded)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(seeds, st.integers(2, 3), st.integers(5, 7))
def test_the_change_is_that_of_the_barycenter_program(seed, count, rows):
    """The program joins one row of each group at a time, and moves them all to their mean."""
    groups = samples(seed, [rows] * count)
    joined = np.array(list(itertools.product(range(rows), repeat=count)))
    cost = np.column_stack([x[at] for x, at in zip(groups, joined.T, strict=True)]).var(axis=1)
    marginals = np.vstack([at == np.arange(rows)[:, None] for at in joined.T])
    best = linprog(cost, A_eq=marginals, b_eq=np.full(len(marginals), 1 / rows)).fun
    assert np.mean(np.square(np.subtract(solved(groups).outputs, groups))) == pytest.approx(best)


def test_nothing_moves_where_the_goal_is_met_already():
    groups = [np.linspace(0, 1, 900), np.linspace(0.08, 1.08, 100)]
    assert all(map(np.array_equal, solved(groups, rho=0.1).outputs, groups))


@quick
@given(seeds, sizes, goals)
def test_new_scores_keep_their_order_and_the_range(seed, sizes, goal):
    groups = samples(seed, sizes)
    least, most = min(map(min, groups)), max(map(max, groups))
    new = np.linspace(least - 5, most + 5, 300)
    for knots, outputs in solved(groups, *goal).lines():
        found = mapped(new, knots, outputs)
        assert (np.diff(found) >= 0).all()
        assert found[0] < found[1] and found[-2] < found[-1]
        inside = found[(least <= new) & (new <= most)]
        assert least - 1e-9 <= inside.min(initial=most) and inside.max(initial=least) <= most + 1e-9


def test_neighbouring_floats_stay_apart():
    close = 1e-3 + np.arange(6) * np.spacing(1e-3)
    for outputs in solved([close, -1e6 - close[::-1].round(1) - np.zeros(6)]).outputs:
        assert (np.diff(outputs) > 0).all()


def test_few_quantiles_stand_for_many_rows():
    groups = samples(0, [30_000, 10_000])
    stratum = solved(groups, most=2000)
    assert max(map(len, stratum.inputs)) <= 2000
    found = [mapped(x, *line) for x, line in zip(groups, stratum.lines(), strict=True)]
    cutoffs = np.concatenate(found)
    gap = abs(np.subtract(*(x.searchsorted(cutoffs) / len(x) for x in found))).max()
    assert gap < 0.001
    assert stratum.gap(stratum.outputs) == pytest.approx(gap, abs=0.001)


@pytest.mark.parametrize("most", [10, 64, 999])
def test_the_knots_that_are_kept_are_those_of_equal_weights(most):
    scores = np.random.default_rng(0).normal(size=1000)
    plain, weighted = (Quantiles.of(scores, weights, most) for weights in (None, np.ones(1000)))
    assert np.array_equal(plain.scores, weighted.scores) and len(plain.scores) <= most
    assert np.array_equal(plain.through, (scores[:, None] <= plain.scores).mean(axis=0))


def test_a_single_knot_shifts_every_score_and_leaves_a_missing_one_missing():
    found = mapped(np.array([0.0, np.nan, 1.0, 5.0]), np.array([1.0]), np.array([3.0]))
    np.testing.assert_array_equal(found, [2, np.nan, 3, 7])
