"""Inputs that trip tools of this kind, each with its right result."""

import datetime as dt
import pickle
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tests.tables import people, wide, written_tv
from tvrepair import GridDiscretizer, TVRepair

pytestmark = pytest.mark.filterwarnings("ignore::tvrepair.errors.RepairWarning")
CONTAINERS = {"pandas": lambda X: X, "polars": pl.from_pandas, "arrow": pa.table}
DAYS = pd.date_range("2020-01-01", periods=4, freq="400D")
COLUMNS = {
    "text": pd.Series(["a", "b", "c", None], dtype="str"),
    "object": pd.Series(["a", "b", "NA", None], dtype=object),
    "categorical": pd.Series(pd.Categorical(["b", "a", "c", None], ["c", "unused", "a", "b"])),
    "ordered": pd.Series(pd.Categorical(["lo", "mid", "hi", None], ["lo", "mid", "hi"], True)),
    "bool": pd.Series([True, False, True, False]),
    "nullable bool": pd.Series([True, False, None, True], dtype="boolean"),
    "nullable int": pd.Series([1, 5, None, 9], dtype="Int32"),
    "uint8": pd.Series([0, 1, 200, 255], dtype="uint8"),
    "huge int": pd.Series([2**60, 2**60 + 1, 2**60 + 2, -5]),
    "float32": pd.Series([0.1, 0.2, np.nan, 0.75], dtype="float32"),
    "infinite": pd.Series([-np.inf, 0.5, 1.5, np.inf]),
    "datetime": pd.Series([*DAYS[:3], pd.NaT]),
    "zoned": pd.Series(DAYS.tz_localize("Europe/Paris")),
    "date": pd.Series([*DAYS.date[:3], None]),
    "duration": pd.Series(DAYS - DAYS[0]),
    "decimal": pd.Series([Decimal("1.10"), Decimal("2.25"), Decimal("7.00"), None]),
    "time": pd.Series([dt.time(hour) for hour in range(4)]),
    "arrow int": pd.Series([1, None, 3, 4], dtype="int64[pyarrow]"),
}
PANDAS_ONLY = {
    "interval": pd.Series(pd.cut([1, 2, 3, 4], 4)),
    "period": pd.Series(DAYS.to_period("M")),
    "mixed": pd.Series([1, "one", 2.5, None]),
    "sparse": pd.Series([0.0, 0.0, 1.0, 2.0], dtype="Sparse[float]"),
}


def typed(column):
    random = np.random.default_rng(0)
    group = np.arange(600) % 3 == 0
    values = column.iloc[random.binomial(3, np.where(group, 0.3, 0.6))].reset_index(drop=True)
    return pd.DataFrame({"g": group, "x": values})


@pytest.mark.parametrize("discretizer", ["exact", "grid", "tree"])
@pytest.mark.parametrize("kind", [*COLUMNS, *PANDAS_ONLY])
def test_every_type_is_repaired_and_keeps_its_dtype(kind, discretizer, tmp_path):
    from tvrepair import load

    X = typed({**COLUMNS, **PANDAS_ONLY}[kind])
    repair = TVRepair("g", discretizer=discretizer, random_state=0)
    fair = repair.fit_transform(X)
    assert fair.x.dtype == X.x.dtype
    assert fair.x[~X.g].equals(X.x[~X.g])
    assert written_tv(fair.astype(str), X.g) < 0.011
    assert repair.transform(X.iloc[[1]]).equals(fair.iloc[[1]])
    repair.save(tmp_path / "model")
    assert load(tmp_path / "model").transform(X).equals(fair)
    assert str(repair.summary())


@pytest.mark.parametrize("container", ["polars", "arrow"])
@pytest.mark.parametrize("kind", COLUMNS)
def test_other_containers_give_the_same_rows_in_their_own_types(kind, container):
    X, convert = typed(COLUMNS[kind]), CONTAINERS[container]
    repair = TVRepair("g", random_state=0)
    fair = repair.fit_transform(convert(X))
    assert type(fair) is type(convert(X))
    assert pa.table(fair).schema.types == pa.table(convert(X[["x"]])).schema.types
    assert (
        pa.table(fair)["x"].to_pylist() == pa.table(convert(repair.transform(X)))["x"].to_pylist()
    )


def test_a_polars_enum_stays_one():
    X = pl.from_pandas(typed(COLUMNS["text"])).cast({"x": pl.Enum(["c", "b", "a"])})
    assert TVRepair("g").fit_transform(X).schema == X.drop("g").schema


@pytest.mark.parametrize("dtype", [np.float32, np.int64, object])
def test_arrays_take_positions_and_keep_their_dtype(dtype):
    X = people()[0].assign(sex=lambda X: X.sex == "m").astype(int).to_numpy(dtype)
    fair = TVRepair(0, random_state=0).fit_transform(X)
    assert (fair.dtype, fair.shape) == (X.dtype, (len(X), 2))
    assert written_tv(fair, X[:, 0]) < 0.01
    assert (TVRepair(0, keep=[1]).fit_transform(X)[:, 0] == X[:, 1]).all()


@pytest.mark.parametrize("discretizer", ["auto", GridDiscretizer(2), "tree"])
def test_no_one_hot_row_is_impossible(discretizer):
    X, y = wide()
    X = pd.get_dummies(X, columns=["job", "town"], dtype=float)
    fair = TVRepair("sex", discretizer=discretizer).fit_transform(X, y)
    for name in ("job_", "town_"):
        assert (fair.filter(like=name).sum(axis=1) == 1).all()


@pytest.mark.parametrize("discretizer", ["exact", GridDiscretizer(10)])
def test_memory_follows_the_occupied_cells(discretizer):
    X = np.random.default_rng(0).integers(0, 10, (400, 41))
    X[:, 0] %= 2
    TVRepair(0, discretizer=discretizer).fit(X[:50])
    tracemalloc.start()
    repair = TVRepair(0, discretizer=discretizer).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(repair.cells_) == 400 and peak < 30e6
    assert (repair.discretize(X) == X[:, 1:]).all()


@pytest.mark.parametrize("discretizer", ["auto", "grid", "tree", "score"])
def test_missing_infinite_and_unseen_values_at_transform_get_a_fitted_row(discretizer):
    X, y = wide()
    repair = TVRepair("sex", discretizer=discretizer).fit(X, y)
    new = X.iloc[:4].astype({"job": object, "age": float, "union": object})
    new.loc[0, ["pay", "age", "job", "town", "union"]] = None
    new.loc[1, ["job", "town"]] = "unheard of"
    new.loc[2, ["pay", "age"]] = np.inf, -np.inf
    known = repair.representatives(new)
    assert len(repair.transform(new).merge(known)) == 4
    assert len(repair.transform(pd.DataFrame([new.iloc[0].to_dict()]))) == 1


def test_a_new_row_goes_to_the_nearest_cell():
    X = pd.DataFrame({"g": [0, 1] * 60, "x": [0, 0, 10, 10, 30, 30] * 20, "c": list("aabbbb") * 20})
    new = pd.DataFrame({"g": 0, "x": [12, 21, 1000, 29], "c": ["b", "b", "b", "new"]})
    assert TVRepair("g").fit(X).transform(new).x.tolist() == [10, 30, 30, 30]


@pytest.mark.parametrize("discretizer", ["auto", "exact", "grid", "tree"])
def test_constant_and_all_missing_columns_come_back_as_they_were(discretizer):
    extra = {"one": 1.5, "word": "same", "nan": np.nan, "none": None, "nat": pd.NaT}
    X = people()[0].assign(**extra)
    assert (
        TVRepair("sex", discretizer=discretizer)
        .fit_transform(X)[list(extra)]
        .equals(X[list(extra)])
    )
    alone = X[["sex", *extra]]
    assert TVRepair("sex", discretizer=discretizer).fit_transform(alone).equals(X[list(extra)])


@pytest.mark.parametrize(
    "values",
    [
        lambda n: [f"person {i}" for i in range(n)],
        lambda n: pd.Categorical([f"person {i}" for i in range(n)]),
        lambda n: [f"person {i // 3}" for i in range(n)],
        lambda n: [f"person {i} wrote" if i % 5 == 0 else "no comment" for i in range(n)],
        lambda n: np.arange(n) + 1000,
    ],
)
def test_an_identifier_gains_no_influence_and_is_not_stored(values):
    X, y = wide()
    order = np.argsort(y.to_numpy(), kind="stable")  # so that the row number gives the label away
    X, y = X.iloc[order], y.iloc[order]
    repair = TVRepair("sex", random_state=0)
    fair = repair.fit_transform(X.assign(who=values(len(X))), y)
    assert fair.who.nunique() == 1
    assert fair.drop(columns="who").equals(TVRepair("sex", random_state=0).fit_transform(X, y))
    assert b"person " not in pickle.dumps(repair) + pickle.dumps(fair)
    with pytest.raises(ValueError, match="'who', whose values identify rows"):
        TVRepair("sex", discretizer="exact").fit(X.assign(who=values(len(X))))


@pytest.mark.parametrize("container", CONTAINERS)
def test_a_missing_group_is_one_error_with_the_count(container):
    X, _ = people()
    repair = TVRepair("sex").fit(X)
    X.loc[[3, 5, 8], "sex"] = None
    for act in (TVRepair("sex").fit, TVRepair(["school", "sex"]).fit, repair.transform):
        with pytest.raises(ValueError, match=r"3 rows have a missing value.*'own'.*'skip'.*drop"):
            act(CONTAINERS[container](X))


def test_an_unknown_group_is_named_beside_the_known_ones():
    X, _ = people()
    with pytest.raises(ValueError, match=r"'x' was not seen.*'f', 'm'"):
        TVRepair("sex").fit(X).transform(X.replace({"m": "x"}))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sensitive": "Sex"}, "Did you mean 'sex'"),
        ({"sensitive": None}, "Name the `sensitive` column"),
        ({"sensitive": "pay"}, "looks continuous.*groups="),
        ({"sensitive": "age"}, "looks continuous"),
        ({"sensitive": "town", "groups": {"town": {"rest": ["South"]}}}, "Did you mean 'south'"),
        ({"rho": -0.1}, "rho"),
        ({"rho": 1.5}, "rho"),
        ({"rho": np.nan}, "rho"),
        ({"discretizer": "trees"}, "Did you mean 'tree'"),
        ({"discretizer": 8}, "`discretizer` must be"),
        ({"discretizer": GridDiscretizer(0)}, "`bins` must be"),
        ({"discretizer": "score"}, "need `y`"),
        ({"objective": "accuracy"}, "Pass `y`"),
        ({"constraint": "equalized_odds"}, "Pass `y`"),
        ({"label_shift": 0.1, "rho": 0.2}, "Pass `y`"),
        ({"reference": "F"}, "Did you mean 'f'"),
        ({"weights": {"f": 1}}, "no entry for 'm'"),
        ({"weights": {"f": 1, "m": -1}}, "weights"),
        ({"columns": ["sex", "age"]}, "already sensitive"),
        ({"columns": []}, "no column to repair"),
        ({"groups": {"age": [30]}}, "not sensitive"),
        ({"groups": {"sex": [30]}}, "not numeric"),
        ({"weight_kind": "counts"}, "weight_kind"),
        ({"random_state": -1}, "random_state"),
        ({"solver": "gurobi"}, "solver"),
    ],
)
def test_a_bad_option_names_its_cause(options, message):
    with pytest.raises(ValueError, match=message):
        TVRepair(**{"sensitive": "sex", **options}).fit(wide(300)[0])


def test_a_bad_table_names_its_cause():
    X, y = people()
    for table, target, message in [
        (X.iloc[:0], None, "empty"),
        (X[X.sex == "m"], None, "only one group, 'm'"),
        (X.assign(income=y), y, "'income' is equal to `y`"),
        (X, y[:-1], "1,999 values, but X has 2,000"),
        (X, np.where(np.arange(len(X)) < 2, np.nan, y), "missing or infinite in 2 rows"),
        (X.set_axis(["sex", "a", "a"], axis=1), None, "several columns named 'a'"),
        (X.assign(tags=[[1]] * len(X)), None, "'tags' holds values that cannot be compared"),
        (X.sex, None, "must be a table"),
        (pl.from_pandas(X).lazy(), None, "collect"),
    ]:
        with pytest.raises(ValueError, match=message):
            TVRepair("sex").fit(table, target)


def test_intersections_equal_a_joined_column_and_never_collide():
    X, _ = wide()
    joined = X.assign(both=X.sex + "/" + X.town)
    plans = [
        TVRepair(s, columns=["job"], rho=0.02).fit(joined).plan_ for s in (["sex", "town"], "both")
    ]
    assert plans[0].change == pytest.approx(plans[1].change)
    tricky = pd.DataFrame({"a": ["a_b", "a"] * 20, "b": ["c", "b_c"] * 20, "x": [0, 1] * 20})
    assert TVRepair(["a", "b"]).fit(tricky).groups_.names == [("a", "b_c"), ("a_b", "c")]


def test_a_group_of_three_rows_works_and_its_certificate_shows_how_little_is_known():
    (X, _), (new, _) = people(), people(seed=1)
    X.loc[:2, "sex"] = new.loc[:2, "sex"] = "x"
    repair = TVRepair("sex", random_state=0)
    with pytest.warns(UserWarning, match="'x' has 3 rows"):
        repair.fit_transform(X)
    assert repair.certify(new).bound > 0.8
    alone = TVRepair("sex").fit(X.iloc[2:]).summary()
    assert max(alone.groups, key=lambda group: group.error).name == "x"


@pytest.mark.parametrize("discretizer", ["tree", "score"])
@pytest.mark.parametrize("kind", ["one and two", "text", "four", "real"])
def test_labels_are_used_as_given(kind, discretizer):
    X, y = wide(1500)
    y = {
        "one and two": y + 1,
        "text": y.map({0: "no", 1: "yes"}),
        "four": pd.qcut(X.pay, 4, labels=False),
        "real": np.log(X.pay),
    }[kind]
    before = y.copy()
    repair = TVRepair("sex", objective="accuracy", discretizer=discretizer, random_state=0)
    assert written_tv(repair.fit_transform(X, y), X.sex) < 0.03
    assert y.equals(before)
    assert repair.labels_.classes == (None if kind == "real" else sorted(set(y)))
    score = repair.frontier([0]).table.iloc[0]
    assert score.r2 > 0.7 if kind == "real" else score.accuracy > 0.7


def test_the_favourable_label_is_never_guessed():
    X, y = people()
    with pytest.raises(ValueError, match="`pos_label` to one of 1, 2"):
        TVRepair("sex", constraint="equal_opportunity").fit(X, y + 1)
    for labels in (y, y == 1, 2 * y - 1):
        assert TVRepair("sex", constraint="equal_opportunity").fit(X, labels).parity_.positive == 1


@pytest.mark.parametrize(
    "options",
    [{}, {"discretizer": "grid"}, {"discretizer": "score"}, {"objective": "accuracy"}],
)
def test_a_frequency_of_two_is_the_row_written_twice(options):
    X, y = wide(1500)
    weights = np.random.default_rng(0).integers(0, 4, len(X))
    rows = np.random.default_rng(0).permutation(np.repeat(np.arange(len(X)), weights))
    weighted = TVRepair("sex", weight_kind="frequency", **options).fit(X, y, weights)
    repeated = TVRepair("sex", **options).fit(X.iloc[rows], y.iloc[rows])
    assert weighted.representatives().equals(repeated.representatives())
    assert (weighted.histogram_.counts == repeated.histogram_.counts).all()
    assert weighted.plan_.repaired == pytest.approx(repeated.plan_.repaired)


def test_survey_weights_give_the_same_plan_on_the_same_cells():
    X, _ = people()
    weights = np.arange(len(X)) % 3
    weighted = TVRepair("sex", discretizer="exact")
    assert len(weighted.fit_transform(X, sample_weight=weights)) == len(X)
    repeated = TVRepair("sex", discretizer="exact").fit(X.loc[X.index.repeat(weights)])
    assert weighted.plan_.repaired == pytest.approx(repeated.plan_.repaired)
    assert weighted.certify(people(seed=1)[0], sample_weight=weights).approximate


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf])
def test_a_weight_that_is_not_a_size_is_an_error(bad):
    X, _ = people()
    with pytest.raises(
        ValueError, match="`sample_weight` is negative, infinite or missing in 1 row"
    ):
        TVRepair("sex").fit(X, sample_weight=np.r_[bad, np.ones(len(X) - 1)])


def test_columns_are_matched_by_name():
    X, _ = people()
    repair = TVRepair("sex", random_state=0).fit(X)
    assert repair.transform(X[["school", "sex", "hours"]]).equals(repair.transform(X))
    with pytest.raises(ValueError, match="missing: 'hours'; added: 'days'"):
        repair.transform(X.rename(columns={"hours": "days"}))
    with pytest.raises(ValueError, match=r"'hours' holds numbers.*'many'"):
        repair.transform(X.assign(hours="many"))


@pytest.mark.parametrize(
    "index",
    [
        lambda n: np.random.default_rng(0).permutation(n),
        lambda n: [7] * n,
        lambda n: [f"r{i}" for i in range(n)],
    ],
)
def test_any_index_is_kept_with_rows_in_their_order(index):
    X, y = people()
    repair = TVRepair("sex", keep=["school"], random_state=0)
    plain = repair.fit_transform(X, y)
    fair = repair.fit_transform(X.set_axis(index(len(X))), np.asarray(y))
    assert fair.equals(plain.set_axis(index(len(X))))


def test_rho_above_the_tables_tv_moves_nothing():
    X, _ = people()
    assert TVRepair("sex", rho=0.9).fit_transform(X).equals(X.drop(columns="sex"))


@pytest.mark.parametrize("container", CONTAINERS)
def test_no_rows_at_transform_give_no_rows(container):
    X, _ = wide(300)
    assert TVRepair("sex").fit(X).transform(CONTAINERS[container](X.iloc[:0])).shape == (0, 6)
