import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import cross_val_score

from tests.labelled import largest_gap, people
from tvrepair import LabelRepair
from tvrepair.errors import InputError, LimitError, RepairWarning
from tvrepair.table import sample

X, Y, AMOUNT = people(1500)
NEW, NEW_Y, _ = people(10_000, seed=1)
FEATURES = ["a", "b", "proxy"]


def gap_of(X_fair, y_fair, new=NEW):
    model = LogisticRegression().fit(np.asarray(X_fair), np.asarray(y_fair))
    return largest_gap(model.decision_function(new[FEATURES].to_numpy()), new.s)


@pytest.fixture(scope="module")
def expected():
    return LabelRepair("s", random_state=0).fit_resample(X, Y)[1].to_numpy()


def test_a_model_of_the_labels_is_fair_on_new_rows_and_the_summary_counts_them():
    table, y, _ = people(6000)
    table.index = y.index = np.arange(6000)[::-1] // 2
    repair = LabelRepair("s", random_state=0)
    X_fair, y_fair = repair.fit_resample(table, y)
    pd.testing.assert_frame_equal(X_fair, table[FEATURES])
    assert y_fair.index.equals(y.index) and (y_fair.name, y_fair.dtype) == ("y", y.dtype)
    assert gap_of(X_fair, y) > 0.3 and gap_of(X_fair, y_fair) < 0.08
    summary = repair.summary()
    assert summary.written and summary.changed == pytest.approx((y_fair != y).mean())
    after = y_fair.groupby(table.s.to_numpy()).mean()
    assert [group.after for group in summary.groups] == pytest.approx(after.tolist())
    assert "no feature" in str(summary) and summary.to_dict()["sensitive"] == ["s"]


@pytest.mark.parametrize(
    ("table", "y", "sensitive", "kind"),
    [
        (pl.from_pandas(X), pl.Series("y", Y), "s", pl.Series),
        (pl.from_pandas(X.assign(y=Y)), "y", "s", pl.Series),
        (pa.Table.from_pandas(X.assign(y=Y)), "y", "s", pa.ChunkedArray),
        (X.assign(s=X.s == "v").to_numpy(float), Y.to_numpy(), 3, np.ndarray),
        (X.to_numpy(), Y.tolist(), -1, np.ndarray),
        (X, Y.to_frame(), "s", pd.DataFrame),
    ],
)
def test_every_container_gets_the_same_labels(table, y, sensitive, kind, expected):
    X_fair, y_fair = LabelRepair(sensitive, random_state=0).fit_resample(table, y)
    assert type(X_fair) is type(table) and X_fair.shape == (1500, 3) and isinstance(y_fair, kind)
    assert np.array_equal(np.ravel(y_fair), expected)


@pytest.mark.parametrize(
    "dtype", [bool, "Int8", "boolean", "category", "string", object, "float32"]
)
def test_labels_keep_their_type(dtype, expected):
    y = Y.astype(dtype).rename(None)
    y_fair = LabelRepair("s", random_state=0).fit_resample(X, y)[1]
    assert y_fair.dtype == y.dtype and y_fair.name is None
    assert np.array_equal(y_fair.astype(float), expected)


def test_groups_may_come_apart_from_the_table(expected):
    repair = LabelRepair(random_state=0)
    for groups in (X.s, X.s.tolist(), X[["s"]].to_numpy(), pl.Series(X.s)):
        y_fair = repair.fit_resample(X[FEATURES], Y, sensitive_features=groups)[1]
        assert np.array_equal(y_fair, expected)
    with pytest.raises(InputError, match="another order"):
        repair.fit(X[FEATURES], Y, sensitive_features=X.s[::-1])


def test_a_dask_table_stays_lazy_even_if_a_partition_has_one_class():
    table, y, _ = people(6000)
    table = table.assign(y=y.map({0: "no", 1: "yes"})).sort_values("y").reset_index(drop=True)
    X_fair, y_fair = LabelRepair("s", random_state=0).fit_resample(dd.from_pandas(table, 4), "y")
    assert isinstance(y_fair, dd.Series) and y_fair.compute().equals(y_fair.compute())
    assert gap_of(X_fair.compute(), y_fair.compute() == "yes") < 0.08
    lazy = dd.from_pandas(X.assign(amount=AMOUNT), 2)
    y_fair = LabelRepair("s").fit_resample(lazy.drop(columns="amount"), lazy.amount)[1]
    assert y_fair.name == "amount" and (y_fair.compute() != AMOUNT).mean() > 0.5


def test_a_long_sorted_table_is_planned_on_a_sample(monkeypatch):
    monkeypatch.setattr(sample, "LARGE_SAMPLE_ROWS", (8000, 8000))
    table, y, _ = people(30_000)
    order = np.lexsort((y, table.s))
    repair = LabelRepair("s", random_state=0)
    assert gap_of(*repair.fit_resample(table.iloc[order], y.iloc[order])) < 0.08
    assert repair.summary().rows == 30_000


def test_nothing_changes_if_the_gap_is_allowed():
    assert LabelRepair("s", rho=0.6).fit_resample(X, Y)[1].equals(Y)
    assert LabelRepair("s", rho=0.6).fit_resample(X, AMOUNT)[1].equals(AMOUNT)


def test_with_several_classes_only_the_favourable_one_is_won_or_lost():
    y = pd.Series(np.where(Y, "hired", np.where(X.b > 0, "waiting", "refused")))
    y_fair = LabelRepair("s", pos_label="hired", random_state=0).fit_resample(X, y)[1]
    assert ((y == "hired") != (y_fair == "hired")).equals(y != y_fair)
    assert gap_of(X[FEATURES], y_fair == "hired") < 0.12


def test_a_real_target_is_shifted():
    X_fair, y_fair = LabelRepair("s", random_state=0).fit_resample(X, AMOUNT)
    predictions = LinearRegression().fit(X_fair, y_fair).predict(NEW[FEATURES])
    assert largest_gap(predictions, NEW.s) < 0.08
    assert y_fair.mean() == pytest.approx(AMOUNT.mean(), abs=0.05)


def test_weights_say_who_counts():
    fair, fair_y, _ = people(6000, seed=2)
    fair["s"] = fair.s.map({"u": "v", "v": "u"})
    table, y = pd.concat([X, fair]), pd.concat([Y, fair_y])
    weights = np.r_[np.ones(1500), np.zeros(3000), np.full(3000, 1e-4)]
    y_fair = LabelRepair("s", random_state=0).fit_resample(table, y, weights)[1]
    assert gap_of(X[FEATURES], y_fair[:1500]) < 0.12


def test_awkward_columns_pass_through():
    table = X.assign(
        id=[f"p{row}" for row in range(1500)],
        town=np.where(X.b > 1, None, np.where(X.a > 0, "x", "y")),
        day=pd.Timestamp("2020") + pd.to_timedelta(np.arange(1500) % 90, "D"),
        empty=np.nan,
        a=X.a.where(X.b < 2, np.inf).where(X.b > -1.5),
        s=X.s.where(np.arange(1500) % 20 > 0),
    )
    X_fair, y_fair = LabelRepair("s", missing_group="skip", random_state=0).fit_resample(table, Y)
    pd.testing.assert_frame_equal(X_fair, table.drop(columns="s"))
    assert (y_fair != Y)[table.s.isna()].any() and gap_of(X[FEATURES], y_fair) < 0.15


def test_it_is_a_sampler_in_imbalanced_learns_pipeline():
    pipeline = pytest.importorskip("imblearn.pipeline").make_pipeline(
        LabelRepair("s", random_state=0),
        make_column_transformer(("passthrough", FEATURES)),
        LogisticRegression(),
    )
    assert cross_val_score(pipeline, X, Y, cv=2, error_score="raise").min() > 0.65
    assert largest_gap(clone(pipeline).fit(X, Y).decision_function(NEW), NEW.s) < 0.12


def test_a_column_that_gives_the_group_away_and_a_guessed_label_are_told():
    with pytest.warns(RepairWarning, match="give the group away"):
        repair = LabelRepair("s").fit(X.assign(t=X.s), Y.map({1: "approved", 0: "denied"}))
    assert "'denied' was taken as the favourable" in str(repair.summary())


def test_a_group_with_nothing_to_compare_is_named():
    table = X.assign(s=X.s.where((Y == 1) | (X.b > -1), "w"))
    with pytest.warns(RepairWarning, match="nothing for w"):
        LabelRepair("s", constraint="equal_opportunity").fit(table, Y)


@pytest.mark.parametrize(
    ("options", "y", "words"),
    [
        ({}, 0 * Y, "only one class"),
        ({}, None, "requires y"),
        ({}, Y + (X.a > 1), "pos_label"),
        ({"sensitive": None}, Y, "Name the groups"),
        ({"sensitive": "S"}, Y, "Did you mean 's'"),
        ({"rho": -1}, Y, "rho"),
        ({"ratio": 0.8}, Y, "selection_rate"),
        ({"ratio": 80, "selection_rate": 0.5}, Y, "at most 1"),
        ({"ratio": 0.8, "selection_rate": 70}, Y, "between 0 and 1"),
        ({"ratio": 0.8, "rho": 0.1, "selection_rate": 0.5}, Y, "not both"),
        ({"ratio": 0.8, "selection_rate": 0.5}, Y + 1, "pos_label"),
        ({"constraint": "equalized_odds"}, AMOUNT, "real-valued"),
        ({"solver": "abacus"}, Y, "solver"),
        ({"sensitive": None, "group_probabilities": ["half", "third"]}, Y, "sum to 1"),
    ],
)
def test_bad_input_is_refused(options, y, words):
    with pytest.raises(InputError, match=words):
        LabelRepair(**{"sensitive": "s"} | options).fit(X.assign(half=0.5, third=0.33), y)


def test_a_fine_given_column_and_a_table_with_nothing_to_learn_are_refused():
    with pytest.raises(LimitError, match="given"):
        LabelRepair("s", given="k").fit(X.assign(k=np.arange(1500) % 150), Y)
    with pytest.raises(InputError, match="constant"):
        LabelRepair("s").fit(X[["s"]].assign(k=1), Y)
