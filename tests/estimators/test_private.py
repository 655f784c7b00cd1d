import datetime as dt
import os
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from tvrepair import GridDiscretizer, PrivateRepair, load
from tvrepair.errors import InputError, LimitError, RepairWarning

DOMAIN = {"grade": range(1, 5), "town": ["north", "south", None]}


def people(rows=2000, seed=0):
    rng = np.random.default_rng(seed)
    sex = rng.choice(["f", "m"], rows)
    return pd.DataFrame(
        {
            "grade": (1 + rng.binomial(3, np.where(sex == "f", 0.3, 0.6))).astype(np.int16),
            "sex": sex,
            "town": pd.Categorical(rng.choice(["north", "south", None], rows, p=[0.8, 0.15, 0.05])),
            "pay": rng.normal(size=rows),
        },
        index=rng.permutation(rows),
    )


def private(**options):
    return PrivateRepair(**{"sensitive": "sex", "domain": DOMAIN, **options})


def test_the_output_has_the_declared_columns_with_their_types_and_index():
    table = people()
    repair = private(epsilon=np.inf)
    pd.testing.assert_frame_equal(repair.fit_transform(table), table[["grade", "town"]])
    assert repair.get_feature_names_out().tolist() == ["grade", "town"]
    assert repair.transform(table.drop(columns="sex")).shape == (2000, 2)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_other_containers_give_the_same_seeded_rows(convert):
    table = people(200).astype({"town": object}).reset_index(drop=True)
    expected = private(random_state=0).fit_transform(table)
    given = convert(table)
    output = private(random_state=0).fit_transform(given)
    assert type(output) is type(given)
    assert output.to_pandas().fillna("?").values.tolist() == expected.fillna("?").values.tolist()


def test_arrays_take_positions():
    array = np.array([[0.0, 1, 7], [1, 2, 8], [0, np.nan, 9]])
    repair = PrivateRepair(0, epsilon=1e6, domain={1: [2, 1, None]}, keep=[2])
    np.testing.assert_array_equal(repair.fit_transform(array), array[:, 1:])


def test_dates_booleans_and_repeated_values_in_a_domain():
    days = [dt.date(2024, 1, day) for day in (2, 1, 2)]
    table = pd.DataFrame({"sex": ["f", "m"], "day": pd.to_datetime(days[:2]), "on": [True, False]})
    repair = private(epsilon=1e6, domain={"on": [False, True], "day": days})
    pd.testing.assert_frame_equal(repair.fit_transform(table), table[["day", "on"]])
    assert len(repair.cells_) == 4


def test_the_rows_written_follow_randomized_response():
    table = people(1).iloc[[0] * 30_000]
    shares = private(random_state=0).fit_transform(table).value_counts(dropna=False, normalize=True)
    expected = np.array([np.e] + [1] * 11) / (np.e + 11)
    np.testing.assert_allclose(shares, expected, atol=0.007)
    assert shares.index[0] == tuple(table.iloc[0][["grade", "town"]])


def test_one_row_calls_are_independent():
    repair, row = private(random_state=0).fit(people(5)), people(1)
    grades = [repair.transform(row).grade.item() for _ in range(400)]
    kept = np.mean(np.array(grades) == row.grade.item())
    assert kept == pytest.approx((np.e + 2) / (np.e + 11), abs=0.07)


def test_unseeded_draws_come_from_the_operating_system(monkeypatch):
    table, taken, real = people(500), [], os.urandom
    repair = private().fit(table)
    monkeypatch.setattr(os, "urandom", lambda size: taken.append(size) or real(size))
    assert not repair.transform(table).equals(repair.transform(table))
    assert sum(taken) >= 2 * 8 * 500
    assert "seeded" not in str(repair.summary())
    assert "seeded" in str(private(random_state=0).fit(table).summary())


@pytest.mark.parametrize("options", [{}, {"domain": None, "public": people(300, seed=9)}])
def test_the_fitted_state_is_the_same_for_any_private_rows(options):
    states = [private(**options).fit(people(50 + seed, seed)).fitted_ for seed in (1, 2)]
    assert pickle.dumps(states[0]) == pickle.dumps(states[1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"domain": None}, "does not learn its domain from the private rows"),
        ({"domain": None, "public": people(100)}, "the very rows"),
        ({"mechanism": "fewest_moves"}, "Pass `public` data"),
        ({"columns": ["grade", "pay"]}, "`domain` has no values for 'pay'"),
        ({"epsilon": -1}, "`epsilon` must be"),
        ({"epsilon": np.nan}, "`epsilon` must be"),
        ({"domain": {"Grade": [1]}}, "Did you mean 'grade'"),
        ({"domain": {"sex": ["f", "m"]}}, "Remove it from `domain`"),
        ({"domain": {"grade": []}}, "must list every value"),
        ({"domain": {"town": "north"}}, "must list every value"),
        ({"domain": {}}, "no column to repair"),
        ({"domain": {"grade": [1, 2, 3]}}, r"outside the declared `domain`: 'grade' in \d+ rows"),
        ({"discretizer": "tree"}, "`discretizer` conflicts with `domain`"),
        ({"public": people(9)[["grade"]]}, "`public` must have the columns.*missing: 'town'"),
        ({"public": people(9).assign(grade=0)}, "`public` does not suit.*values outside"),
    ],
)
def test_refusals_name_the_cause(options, message):
    with pytest.raises(InputError, match=message):
        private(**options).fit(people(100))


def test_new_values_and_row_ids_are_refused_at_transform():
    table = people(20)
    repair = private().fit(table)
    for column, value in [("grade", 2.5), ("grade", np.nan), ("town", "secret")]:
        with pytest.raises(InputError, match=f"'{column}' in 20 rows") as caught:
            repair.transform(table.assign(**{column: value}))
        assert "secret" not in str(caught.value)
    with pytest.raises(InputError, match="no `row_ids`"):
        repair.transform(table, row_ids=np.arange(20))


def test_keeping_the_sensitive_column_warns():
    with pytest.warns(RepairWarning, match="No model may read it"):
        assert "pass through: sex" in str(private(keep="sex").fit(people(9)).summary())


def test_public_data_moves_fewer_rows():
    table, public = people(20_000), people(3000, seed=1).drop(columns="sex")

    def moved(repair):
        output = repair.fit_transform(table)
        share = (
            (output.grade != table.grade) | (output.town.cat.codes != table.town.cat.codes)
        ).mean()
        assert share == pytest.approx(repair.summary().moved, abs=0.02)
        assert share == pytest.approx(repair.explain(table).chance.mean(), abs=0.01)
        return share

    assert moved(private(public=public, random_state=0)) < moved(private(random_state=0)) - 0.1


@pytest.mark.parametrize("discretizer", ["auto", "tree", "score", GridDiscretizer()])
def test_cells_from_public_data_write_only_public_values(discretizer):
    public, table = people(600, seed=1), people(300)
    labels = public.pay + public.grade > 2
    repair = private(domain=None, public=public, public_y=labels, discretizer=discretizer)
    output = repair.fit_transform(table)
    assert len(output.merge(repair.representatives(like=table).drop_duplicates())) == 300
    assert discretizer == "score" or output.pay.isin(public.pay).all()


def test_explain_gives_each_rows_rule():
    table = pd.DataFrame({"grade": [3], "sex": ["f"], "town": [None]}, index=["x"])
    found = private().fit(table).explain(table).loc["x"]
    assert found.rule == "grade = 3 and town is missing"
    assert found.chance == pytest.approx(11 / (np.e + 11))


def test_the_certificate_shrinks_the_groups_distance_and_its_margin():
    table = people()
    repair = private(domain={"grade": range(1, 5)}).fit(table)
    shares, sizes = (
        pd.crosstab(table.grade, table.sex, normalize="columns"),
        table.sex.value_counts(),
    )
    tv, factor = (shares.f - shares.m).abs().sum() / 2, (np.e - 1) / (np.e + 3)
    found = repair.certify(table)
    assert found.observed == pytest.approx(factor * tv)
    assert found.bound == pytest.approx(factor * (tv + np.sqrt(np.log(20) / 2 * (1 / sizes).sum())))
    assert found.bound < repair.summary().bound == pytest.approx(factor)
    assert "'f'" in str(found) and not found.approximate
    assert repair.certify(table, sample_weight=table.grade).approximate


@pytest.mark.parametrize("options", [{}, {"domain": None, "public": people(300, seed=9)}])
def test_save_and_load(options, tmp_path):
    table, repair = people(500), private(epsilon=2.0, **options)
    repair.fit(table).save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.summary() == repair.summary()
    pd.testing.assert_frame_equal(loaded.explain(table), repair.explain(table))
    assert loaded.transform(table).dtypes.equals(repair.transform(table).dtypes)


def test_a_dask_table_is_repaired_lazily():
    dd = pytest.importorskip("dask.dataframe")
    table = people(400).reset_index(drop=True)
    parts = dd.from_pandas(table, npartitions=4)
    repair = private(random_state=0)
    output = repair.fit_transform(parts)
    pd.testing.assert_frame_equal(output.compute(), output.compute())
    assert repair.certify(parts).bound == pytest.approx(repair.certify(table).bound)


def test_a_million_cells_take_linear_memory():
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 100, (1000, 4)), columns=list("sabc"))
    repair = PrivateRepair(
        "s", epsilon=14.0, domain=dict.fromkeys("abc", range(100)), random_state=0
    )
    tracemalloc.start()
    output = repair.fit_transform(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * 1_000_000
    kept = (output == table[list("abc")]).all(axis=1).mean()
    assert kept == pytest.approx(1 / (1 + 1e6 * np.exp(-14)), abs=0.05)
    with pytest.raises(LimitError, match="100,000,000 combinations"):
        clone(repair).set_params(domain=dict.fromkeys("ab", range(10_000))).fit(table)


def test_a_search_over_epsilon_in_a_pipeline():
    table = people(600)
    repair = private(domain={"grade": range(1, 5)}, random_state=0).set_output(transform="pandas")
    search = GridSearchCV(
        make_pipeline(repair, LogisticRegression()), {"privaterepair__epsilon": [0.1, 8]}, cv=2
    )
    assert search.fit(table, table.grade > 2).best_params_ == {"privaterepair__epsilon": 8}


class OnAnyTable(PrivateRepair):
    """scikit-learn's checks bring their own columns, so the public rows are made to match."""

    def fit(self, X, y=None):
        width = X.shape[-1] if hasattr(X, "shape") else np.asarray(X).shape[-1]
        public = np.random.default_rng(0).integers(0, 3, (23, width))
        twin = PrivateRepair(**self.get_params() | {"public": public}).fit(X)
        vars(self).update(vars(twin) | self.get_params())
        return self

    def fit_transform(self, X, y=None):
        return self.fit(X, y).transform(X)


@parametrize_with_checks([OnAnyTable(0, epsilon=50.0, random_state=0)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)
