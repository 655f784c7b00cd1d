import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression

from tests.tables import people, wide, written_tv
from tvrepair import SwapRepair, TVRepair, audit


def test_sizes_rates_and_tv_match_pandas():
    X, y = people()
    found = audit(X, y, sensitive="sex")
    assert {g.name: g.rows for g in found.groups} == X.sex.value_counts().to_dict()
    assert [g.label_rates[1] for g in found.groups] == pytest.approx(
        list(pd.Series(y).groupby(X.sex).mean())
    )
    assert found.tv == pytest.approx(written_tv(X[["hours", "school"]], X.sex))
    assert found.columns == [
        (name, pytest.approx(written_tv(X[name], X.sex))) for name in ("hours", "school")
    ]
    assert json.dumps(found.to_dict()) and "hours" in str(found)


def test_the_adversary_reaches_the_auc_of_two_normals():
    random = np.random.default_rng(0)
    group = random.integers(0, 2, 9000)
    X = np.column_stack([group, random.normal(size=9000) + group, random.normal(size=9000)])
    assert audit(X, sensitive=0).adversary_auc == pytest.approx(norm.cdf(2**-0.5), abs=0.015)


@pytest.mark.parametrize("convert", [lambda X: X, pl.from_pandas])
def test_a_repaired_table_is_audited_with_the_groups_beside_it(convert):
    X, y = wide()
    found = audit(
        TVRepair("sex", random_state=0).fit_transform(convert(X), y), sensitive=convert(X)["sex"]
    )
    assert found.tv < 0.02 and found.adversary_auc < 0.52


def test_decisions_match_pandas():
    X, y = people()
    model = LogisticRegression().fit(X[["hours", "school"]], y)
    predicted = pd.Series(model.predict(X[["hours", "school"]]))
    rates, by_label = (
        predicted.groupby(X.sex).mean(),
        predicted.groupby([y, X.sex]).mean().unstack(),
    )
    for table, options in [
        (X, {"model": model}),
        (X, {"predictions": predicted}),
        (X.assign(said=predicted), {"predictions": "said"}),
    ]:
        found = audit(table, y, sensitive="sex", **options).decisions
        assert found.accuracy == pytest.approx((predicted == y).mean())
        assert found.parity_gap == pytest.approx(np.ptp(rates))
        assert found.four_fifths_ratio == pytest.approx(rates.min() / rates.max())
        assert found.equalized_odds_gap == pytest.approx(abs(by_label.m - by_label.f).max())
    unlabelled = audit(X, sensitive="sex", predictions=predicted).decisions
    assert (unlabelled.parity_gap, unlabelled.accuracy) == (pytest.approx(np.ptp(rates)), None)


@pytest.mark.parametrize("options", [{"constraint": "equalized_odds"}, {"given": ["cause"]}])
def test_the_audit_follows_the_constraint(options):
    random = np.random.default_rng(0)
    group = random.integers(0, 2, 12_000)
    cause = random.binomial(1, 0.2 + 0.6 * group)
    X = pd.DataFrame({"g": group, "x": random.binomial(4, 0.2 + 0.6 * cause)})
    assert audit(X, sensitive="g").adversary_auc > 0.7
    table, y = (X.assign(cause=cause), None) if "given" in options else (X, cause)
    within = audit(table, y, sensitive="g", **options)
    assert within.tv < 0.05 and within.adversary_auc < 0.53


@pytest.mark.parametrize("distinct_columns", [1, 20])
def test_the_noise_is_the_tv_that_a_coin_gives(distinct_columns):
    random = np.random.default_rng(0)
    X = pd.DataFrame(np.tile(random.integers(0, 10, (400, distinct_columns)), 20)[:, :20])
    coins = [random.permutation(400) % 2 for _ in range(12)]
    shares = [
        np.mean(X.to_numpy()[coin == side, :, None] == range(10), 0)
        for coin in coins
        for side in (0, 1)
    ]
    tossed = abs(np.subtract(shares[::2], shares[1::2])).sum(axis=2).max(axis=1) / 2
    noise = audit(X.add_prefix("c"), sensitive=coins[0]).noise
    assert noise == pytest.approx(np.mean(tossed), rel=0.2)


def test_the_noise_is_the_same_for_a_sorted_table_in_parts_and_for_frequencies():
    X = people(4000)[0].sort_values("sex", ignore_index=True)
    summed = X.value_counts().reset_index()
    expected = pytest.approx(audit(X, sensitive="sex").noise, rel=0.3)
    assert audit(dd.from_pandas(X, npartitions=8), sensitive="sex").noise == expected
    found = audit(summed, sensitive="sex", sample_weight="count", weight_kind="frequency")
    assert found.noise == expected


@pytest.mark.filterwarnings("ignore:.*identify rows")
@pytest.mark.parametrize("spelling", ["{name} {row}x", "x{row}@{name}", "{name}", "{few}"])
def test_a_column_of_many_values_that_fixes_the_group_is_found(spelling):
    random = np.random.default_rng(0)
    names = ["".join(letters) for letters in random.choice(list("abcdefgh"), (400, 8))]
    picks = random.integers(0, 400, 2000)
    text = [
        spelling.format(name=names[pick], row=random.integers(10**9), few=names[pick % 150])
        for pick in picks
    ]
    found = audit(
        pd.DataFrame({"g": picks % 2, "who": text, "x": np.arange(2000) % 5}), sensitive="g"
    )
    assert found.tv > 0.7 and found.columns[0][0] == "who"


@pytest.mark.filterwarnings("ignore:.*identify rows")
def test_a_harmless_id_changes_nothing():
    X = people()[0]
    found = audit(X.assign(id=range(2000), code=[f"k{n}z" for n in range(2000)]), sensitive="sex")
    assert found.tv == audit(X, sensitive="sex").tv and found.identifiers == ["id", "code"]


def test_a_stray_group_is_named_and_the_largest_classes_are_shown():
    X = people()[0]
    clean = audit(X[1:], sensitive="sex").tv
    X.loc[0, "sex"] = "?"
    text = str(audit(X, np.minimum(np.arange(2000) % 20, 9), sensitive="sex"))
    assert "'?' (1 row)" in text and "`groups`" in text and f"TV is {clean:.4f}" in text
    assert "Label 9" in text and "4 more" in text


def test_a_dask_table_is_audited_with_the_groups_beside_it():
    X = people()[0]
    lazy = dd.from_pandas(X, npartitions=3)
    assert audit(lazy.drop(columns="sex"), sensitive=lazy.sex).tv == audit(X, sensitive="sex").tv
    assert audit(TVRepair("sex").fit_transform(lazy), sensitive=lazy.sex).tv < 0.03


def test_a_swapped_table_is_near_its_noise():
    X, y = wide()
    found = audit(SwapRepair("sex", random_state=0).fit_transform(X, y), sensitive=X.sex)
    assert found.tv == pytest.approx(found.noise, rel=0.4) and found.adversary_auc < 0.54


def test_labels_one_and_two_show_the_favourable_one_or_ask_for_it():
    X, y = wide(600)
    options = {"sensitive": "sex", "columns": ["job"], "predictions": X.pay}
    named = str(audit(X, y + 1, pos_label=1, select="low", **options))
    assert "Label 1" in named and "Label 2" not in named
    assert "`pos_label`" in str(audit(X, y + 1, **options))


def test_many_categories_are_measured_whole_and_ranked_by_what_chance_does_not_explain():
    random = np.random.default_rng(3)
    team, desk = random.integers(0, 120, 4000), random.integers(0, 300, 4000)
    group = random.random(4000) < np.where(team % 3, 0.55, 0.35)
    X = pd.DataFrame({"g": group, "team": team, "desk": desk})
    found = audit(X, sensitive="g", categorical=["team", "desk"])
    assert dict(found.columns) == pytest.approx({n: written_tv(X[n], X.g) for n in X.columns[1:]})
    assert found.column_noise["desk"] == pytest.approx(dict(found.columns)["desk"], rel=0.15)
    assert [line[0] for line in found.columns_grid()[1:]] == ["team", "desk"]


def test_a_group_under_the_least_share_is_listed_and_left_out_of_the_tv():
    X = people()[0]
    X.loc[0, "sex"] = "?"
    found = audit(X, sensitive="sex", min_share=0.02)
    assert len(found.groups) == 3 and found.tv == audit(X[1:], sensitive="sex").tv
