"""Values that a sample can miss or mistake, and rows that weigh nothing or stand for many."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tests.tables import people, wide
from tvrepair import PrivateRepair, TVRepair, audit
from tvrepair.table import sample


@pytest.fixture
def sampled(monkeypatch):
    """Makes a short table take the path of a long one."""
    for name in ("SAMPLE_ROWS", "LARGE_SAMPLE_ROWS"):
        monkeypatch.setattr(sample, name, (1000, 1000))


def test_the_score_keeps_its_direction_when_the_sample_misses_a_label(sampled):
    X, y = wide(20_000)
    y[1] = -1
    fair = TVRepair("sex", rho=1, discretizer="score", pos_label=0).fit_transform(X, y)
    assert np.corrcoef(fair.score, y == 0)[0, 1] > 0.5


def test_a_sparse_category_is_no_identifier(sampled):
    X, _ = people(20_000)
    X["note"] = np.where(X.index < 400, "N" + (X.index % 100).astype(str), None)
    assert TVRepair("sex").fit(X).cells_.hidden == []
    X["note"] = np.where(X.index < 400, "N" + X.index.astype(str), None)
    assert TVRepair("sex").fit(X).cells_.hidden == ["note"]


def test_a_rule_may_name_a_rare_category(sampled):
    X, _ = people(20_000)
    X["kind"] = np.where(X.index == 5, "rare", "usual")
    assert (
        TVRepair("sex", rho=1, allowed={"kind": {"rare": "usual"}}).fit_transform(X).kind[5]
        == "rare"
    )


def test_an_audit_counts_each_column_over_all_rows(sampled):
    X, _ = wide(10_000)
    assert audit(pd.concat([X.assign(sex="f"), X.assign(sex="m")]), sensitive="sex").tv == 0


def test_a_table_of_counts_is_judged_by_its_frequencies():
    X = pd.MultiIndex.from_product([["f", "m"], [f"z{z}" for z in range(250)]]).to_frame(
        False, ["s", "zip"]
    )
    for options in ({}, {"given": "zip"}):
        repair = TVRepair("s", weight_kind="frequency", **options).fit(X, None, np.full(500, 20))
        assert repair.cells_.hidden == []


def test_an_id_with_a_missing_value_is_still_an_id():
    X, _ = people()
    X["user_id"] = np.where(X.index == 3, np.nan, X.index)
    assert TVRepair("sex").fit(X).cells_.hidden == ["user_id"]


def test_telephone_numbers_are_identifiers():
    X, _ = people()
    X["phone"] = np.random.default_rng(0).choice(10**9, len(X), replace=False)
    assert TVRepair("sex").fit(X).cells_.hidden == ["phone"]


def test_an_unseen_value_of_an_ordered_given_column_does_not_pass_for_missing():
    X, _ = people()
    X["level"] = pd.Categorical.from_codes(X.index % 3 - 1, ["lo", "hi"], ordered=True)
    repair = TVRepair("sex", given="level").fit(X)
    assert repair.transform(X).level.equals(X.level)
    with pytest.raises(ValueError, match="`given` column 'level'"):
        repair.transform(X.assign(level="top"))


def test_rows_of_no_weight_need_no_label():
    X, y = people()
    repair = TVRepair("sex", constraint="equalized_odds", random_state=0)
    fair = repair.fit_transform(X, np.where(X.index < 9, np.nan, y), X.index >= 9)
    assert len(fair) == len(X) and 0 < repair.written_.worst < 0.1


@pytest.mark.parametrize(
    "values",
    [
        pd.array([True, None, False], "bool[pyarrow]"),
        pd.array([2**60 + 1, None, 2**60 + 3], "Int64"),
    ],
)
@pytest.mark.parametrize("convert", [lambda X: X, pa.table])
def test_missing_values_cost_no_precision(values, convert):
    X = pd.DataFrame({"g": [0, 1] * 30, "x": values.take([0, 1, 2] * 20)})
    assert TVRepair("g", rho=1).fit_transform(convert(X))["x"].equals(convert(X)["x"])


def test_an_audit_uses_the_groups_that_it_is_handed():
    X, _ = wide()
    assert len(audit(X, sensitive=X.town == "north").groups) == 2
    named = audit(X.drop(columns="sex").assign(group=X.town), sensitive=X.sex.to_numpy())
    assert [group.name for group in named.groups] == ["f", "m"]


def test_a_private_output_does_not_take_its_categories_from_the_private_rows():
    repair = PrivateRepair("s", domain={"dx": ["flu", "gout", "none"]})
    for value in ("gout", "none"):
        row = pd.DataFrame({"s": ["f"], "dx": [value]}).astype("category")
        assert list(repair.fit_transform(row).dx.cat.categories) == ["flu", "gout", "none"]
        assert repair.transform(pa.table(row))["dx"].chunk(0).dictionary.to_pylist() == [
            "flu",
            "gout",
            "none",
        ]


def test_a_dask_partition_is_the_same_however_it_is_read():
    X, _ = people(3000)
    parts = dd.from_pandas(X.sort_values("hours", ignore_index=True), npartitions=5).astype(
        {"hours": "category"}
    )
    repair = TVRepair("sex", random_state=0).fit(parts)
    lazy = repair.transform(parts)
    assert repair.cells_.columns["hours"].is_category
    assert (lazy.partitions[1].compute().astype(int) == lazy.compute()[600:1200].astype(int)).all(
        axis=None
    )
    assert not lazy.hours.cat.known
    assert repair.set_output(transform="pandas").transform(parts).school.dtype == np.int64
