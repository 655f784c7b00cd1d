import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.stats import ks_2samp, norm
from sklearn.base import clone

from tvrepair import ScoreRepair, audit, load
from tvrepair.errors import InfeasibleError, InputError, LimitError


def applicants(rows=600, seed=0, groups="abc"):
    random = np.random.default_rng(seed)
    group = random.integers(0, len(groups), rows)
    test = random.normal(70 + 4 * group, 8 + group)
    columns = {"race": np.array(list(groups))[group], "test": test, "id": np.arange(rows)}
    return pd.DataFrame(
        columns | {"job": random.choice(["x", "y"], rows)}, random.permutation(rows)
    )


def repair(**options):
    return ScoreRepair("race", score="test", **options)


def gap(scores, groups):
    parts = [part for _, part in scores.groupby(groups)]
    return max(ks_2samp(a, b, method="asymp").statistic for a in parts for b in parts)


def test_the_output_has_the_score_the_kept_columns_and_the_index():
    X = applicants()
    fair = repair(keep=["id"]).fit_transform(X)
    assert list(fair) == ["test", "id"]
    assert fair.id.equals(X.id)
    assert fair.test.groupby(X.race).rank().equals(X.test.groupby(X.race).rank())


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table, lambda X: dd.from_pandas(X, 3)])
def test_every_container_gives_the_same_scores(convert):
    X = applicants().reset_index(drop=True)
    options = {"ratio": 0.8, "given": ["job"], "keep": ["id"]}
    fair = repair(**options).fit_transform(table := convert(X))
    assert type(fair) is type(table)
    fair = fair.compute() if hasattr(fair, "compute") else fair.to_pandas()
    assert fair.to_dict("list") == repair(**options).fit_transform(X).to_dict("list")


def test_arrays_and_narrow_types_keep_the_order():
    X = applicants().assign(test=lambda X: (X.test * 1000).astype(np.int32))
    array = np.column_stack([X.race.factorize()[0], X.test])
    expected = repair().fit_transform(X).test
    assert ScoreRepair(0).fit_transform(array)[:, 0] == pytest.approx(expected)
    assert list(ScoreRepair(0).fit_transform(pd.DataFrame(array))) == [1]
    assert repair().fit_transform(X.astype({"test": np.float32})).test.equals(expected)


@pytest.mark.parametrize("goal", [{}, {"rho": 0.1}, {"ratio": 0.8}])
def test_a_row_gives_what_it_gives_in_a_batch_and_after_saving(goal, tmp_path):
    fitted, new = clone(repair(given=["job"], **goal)).fit(applicants()), applicants(30, 1)
    expected = fitted.transform(new)
    assert pd.concat(fitted.transform(new[i : i + 1]) for i in range(30)).equals(expected)
    fitted.save(tmp_path / "m.tvr")
    for copy in (load(tmp_path / "m.tvr"), pickle.loads(pickle.dumps(fitted))):
        assert copy.transform(new).equals(expected)
        assert copy.summary() == fitted.summary()


def test_the_top_of_a_small_list_has_each_groups_share():
    for seed in range(30):
        X = applicants(300, seed, "abcde")
        scores = repair().fit_transform(X).test
        top = X.race[scores.nlargest(60).index]
        assert (abs(top.value_counts() - X.race.value_counts() / 5) <= 1).all()
        found = audit(X[["race"]], sensitive="race", predictions=scores, top=60)
        (table,) = found.decisions.impacts
        assert len(table.groups) == 5
        assert all(abs(group.selected - group.rows / 5) <= 1 for group in table.groups)


def test_selecting_low_scores_mirrors_the_ratio():
    X = applicants()
    low = repair(ratio=0.8, select="low").fit_transform(X.assign(test=-X.test))
    assert (-low).equals(repair(ratio=0.8).fit_transform(X))


def test_the_summary_is_true_of_the_output():
    X = applicants(3000)
    X["test"] = X.test.round(1).mask(X.id < 7)
    fitted = repair(ratio=0.8)
    fair, summary, scored = fitted.fit_transform(X).test, fitted.summary(), X.test.notna()
    assert fair.notna().equals(scored) and (summary.rows, summary.missing) == (2993, 7)
    X, fair = X[scored], fair[scored]
    assert summary.gap_before == pytest.approx(gap(X.test, X.race))
    assert summary.gap_after == pytest.approx(gap(fair, X.race))
    assert 0.2 < summary.untouched == pytest.approx((fair == X.test).mean())
    assert [g.raised for g in summary.groups] == pytest.approx(
        (fair > X.test).groupby(X.race).mean().tolist()
    )
    assert [g.mean_after for g in summary.groups] == pytest.approx(
        fair.groupby(X.race).mean().tolist()
    )
    cutoff = min(fair.unique(), key=lambda cutoff: abs((fair >= cutoff).mean() - 0.2))
    rates = (fair >= cutoff).groupby(X.race).mean()
    assert summary.selections[1].ratio_after == pytest.approx(rates.min() / rates.max())
    assert f"{summary.gap_after:.3f}" in str(summary)


def test_groups_are_compared_within_given_values():
    X = applicants(2000)
    X["test"] += 30 * (X.job == "x") * (X.race == "a")
    fair = repair(given=["job"]).fit_transform(X)
    assert all(gap(part.test, X.race[part.index]) < 0.005 for _, part in fair.groupby("job"))


def test_a_weight_of_two_is_the_row_written_twice():
    X = applicants().reset_index(drop=True)
    weights = X.id % 3
    repeated = repair().fit(X.loc[X.index.repeat(weights)])
    weighted = repair().fit(X, sample_weight=weights)
    assert weighted.transform(X).test.to_numpy() == pytest.approx(repeated.transform(X).test)
    assert weighted.summary().approximate and not repeated.summary().approximate


@pytest.mark.parametrize(("rows", "runs"), [(100, 150), (10_000, 30)])
def test_the_bound_for_new_rows_covers_the_true_gap(rows, runs):
    grid = norm.ppf((np.arange(3000) + 0.5) / 3000)
    everyone = pd.DataFrame({"race": np.repeat([0, 1], 3000), "test": np.r_[grid, 1 + 2 * grid]})
    shares = []
    for seed in range(runs):
        drawn = np.random.default_rng(seed).normal([0, 1], [1, 2], (rows, 2))
        fitted = repair().fit(pd.DataFrame({"race": np.tile([0, 1], rows), "test": drawn.ravel()}))
        shares.append(
            gap(fitted.transform(everyone).test, everyone.race) / fitted.summary(0.8).bound
        )
    assert np.mean(np.array(shares) <= 1) >= 0.8
    assert np.median(shares) > 0.3  # and it is no vacuous one


def test_ties_that_rule_out_the_goal_are_refused_with_a_rho_that_works():
    X = applicants().assign(test=lambda X: X.test // 10)
    with pytest.raises(InfeasibleError, match="share the score 7") as caught:
        repair().fit(X)
    rho = caught.value.smallest_rho
    for wider in rho + np.array([0, 0.01, 0.03, 0.1]):
        assert gap(repair(rho=wider).fit_transform(X).test, X.race) <= wider + 0.031


def test_the_band_allows_for_ties():
    X = applicants(20_000).assign(test=lambda X: X.test.round())
    assert gap(repair(rho=0.1).fit_transform(X).test, X.race) <= 0.1015


@pytest.mark.parametrize(
    ("options", "changes", "words"),
    [
        ({"rho": 0.0, "ratio": 0.8}, {}, "not both"),
        ({"ratio": 80}, {}, "such as 0.8"),
        ({"select": "top"}, {}, "high"),
        ({"missing_group": "skip"}, {}, "own"),
        ({"keep": ["test"]}, {}, "no other role"),
        ({"given": ["id"]}, {}, "nothing to compare"),
        ({}, {"test": "good"}, "must be a number"),
        ({}, {"test": pd.Timestamp("2020")}, "must be a number"),
        ({}, {"test": np.inf}, "infinite"),
        ({}, {"test": lambda X: X.test.mask(X.race == "b")}, "'b' has a score"),
        ({}, {"race": "a"}, "only one group"),
        ({}, {"race": lambda X: X.race.mask(X.id == 0)}, "missing_group"),
    ],
)
def test_bad_input_is_refused(options, changes, words):
    with pytest.raises(InputError, match=words):
        repair(**options).fit(applicants().assign(**changes))


def test_rows_that_the_fit_cannot_rank_are_refused():
    X = applicants()
    fitted = repair(given=["job"]).fit(X[(X.race != "c") | (X.job == "x")])
    for new, words in [
        (X.assign(race="z"), "not seen"),
        (X.assign(job="z"), "never saw 'z'"),
        (X, "'c' with 'y'"),
    ]:
        with pytest.raises(InputError, match=words):
            fitted.transform(new)
    with pytest.raises(LimitError, match="given"):
        repair(given=["id"]).fit(applicants(25_000))
