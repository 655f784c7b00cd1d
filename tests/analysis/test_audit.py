import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression

from tests.tables import people, wide, written_tv
from tvrepair import TVRepair, audit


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
