"""`SwapRepair` on tables in memory."""

import datetime as dt
import pickle
import zipfile
from contextlib import nullcontext
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info, threadpool_limits

from tests.binning import Binning
from tests.tables import people, same_records, wide
from tvrepair import SwapRepair, load
from tvrepair.errors import InputError, RepairWarning


def swapped(X, y=None, sensitive="sex", **options):
    return SwapRepair(sensitive, **{"random_state": 0} | options).fit_transform(X, y)


def gap(values, groups):
    return np.ptp(pd.Series(np.asarray(values, float)).groupby(np.asarray(groups)).mean())


def test_the_records_are_the_inputs_and_the_groups_end_alike():
    X, y = wide()
    X.index = np.random.default_rng(0).choice(list("abc"), len(X))
    swap = SwapRepair("sex", random_state=0)
    fair, before = swap.fit_transform(X, y), X.drop(columns="sex")
    assert same_records(fair, before)
    assert fair.index.equals(X.index) and fair.dtypes.equals(before.dtypes)
    assert list(swap.get_feature_names_out()) == list(before)
    assert (
        gap(X.job == "site", X.sex) > 0.15 > swap.summary().bound > gap(fair.job == "site", X.sex)
    )
    assert (fair.pay != X.pay).mean() == pytest.approx(swap.summary().moved, abs=0.03)
    assert np.corrcoef(fair.age, X.age)[0, 1] > 0.9


def test_every_type_comes_back_exactly():
    random, size = np.random.default_rng(0), 400
    at = random.integers(0, 4, size)
    X = pd.DataFrame(
        {
            "sex": random.choice(["f", "m"], size),
            "nullable": pd.array([1, None, 2**62 + 1, 2**62 + 2], "Int64").take(at),
            "ordered": pd.Categorical.from_codes(at[::-1], ["z", "b", "a", "y", "x"], ordered=True),
            "zoned": pd.date_range("2020", periods=size, freq="1001ms", tz="Asia/Tokyo"),
            "date": [dt.date(2020, 1, 1 + day) for day in at],
            "money": [Decimal("0.10") * int(count) for count in random.integers(9, size=size)],
            "extreme": np.array([np.inf, -np.inf, np.nan, 1e308])[random.integers(4, size=size)],
            "small": random.random(size).astype(np.float32),
            "constant": "same",
            "empty": np.nan,
        }
    )
    fair = swapped(X, at % 2)
    assert same_records(fair, X.drop(columns="sex")) and fair.dtypes.equals(X.dtypes[1:])
    assert (fair.small != X.small).any()


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table])
def test_every_container_gives_the_same_table(convert):
    X, y = wide(600)
    X["job"] = X.job.astype(str)
    fair = swapped(convert(X), y.to_numpy(), keep=["age"], given=["union"])
    assert fair.schema == convert(X.drop(columns="sex")).schema
    assert fair.to_pandas().equals(swapped(X, y, keep=["age"], given=["union"]))


def test_an_array_is_swapped_by_position():
    X = people()[0].assign(sex=lambda table: table.sex == "m").astype(np.float32)
    fair = swapped(X.to_numpy(), sensitive=0)
    assert fair.dtype == np.float32 and (fair == swapped(X).to_numpy()).all()


def test_over_many_deals_of_a_sorted_table_no_place_is_favoured():
    X = pd.DataFrame({"sex": ["f"] * 4 + ["m"] * 8, "pay": np.arange(12) * 1.5})
    swap = SwapRepair("sex", random_state=np.random.default_rng(0)).fit(X)
    to_women = [np.isin(X.pay, swap.transform(X).pay[:4]) for _ in range(300)]
    assert abs(np.mean(to_women, axis=0) - 1 / 3).max() < 0.09


@given(st.integers(0, 1000), st.integers(2, 5), st.sampled_from([0, 0.3, 1]))
def test_each_stratum_keeps_its_records(seed, n_groups, rho):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.integers(0, [n_groups, 3, 4, 50], (150, 4)), columns=list("sgab"))
    fair = swapped(X, sensitive="s", given="g", rho=rho)
    assert fair.g.equals(X.g) and same_records(fair, X.drop(columns="s"))
    assert rho < 1 or fair.equals(X.drop(columns="s"))


def test_parity_holds_within_each_given_value_and_not_overall():
    X, _ = wide(8000)
    X["pay"] *= np.where(X.job.isin(["shop", "site"]), 30, 1)
    swap = SwapRepair("sex", given="job", random_state=0)
    rich = swap.fit_transform(X).pay > X.groupby("job", observed=True).pay.transform("median")
    assert max(gap(rich[X.job == job], X.sex[X.job == job]) for job in X.job.unique()) < 0.1
    assert gap(swap.transform(X).pay > 8, X.sex) > 0.2


def test_rho_leaves_that_much_of_a_perfect_proxy():
    X = wide(20_000)[0][["sex"]].assign(proxy=lambda table: table.sex == "m")
    assert gap(swapped(X, rho=0.3).proxy, X.sex) == pytest.approx(0.3, abs=0.02)


def test_intersections_and_bins_are_groups():
    X, _ = wide(8000)
    X["pay"] += X.age
    fair = swapped(X, sensitive=["sex", "age"], groups={"age": [35, 52]})
    cells = X.sex + pd.cut(X.age, [0, 35, 52, 99], right=False).astype(str)
    assert gap(X.pay > 45, cells) > 0.9 and gap(fair.pay > 45, cells) < 0.08


def test_a_dearer_column_changes_less():
    X, _ = wide()
    plain, dear = swapped(X), swapped(X, cost={"age": 1e4})
    assert (dear.age != X.age).mean() < (plain.age != X.age).mean() / 2


def noisy(size, seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(size, 15))).add_prefix("x")
    return X.assign(sex=random.choice(["f", "m"], size)), X.x0 + random.normal(size=size) / 3


@pytest.mark.parametrize(
    "label",
    [
        lambda real: real > 0,
        lambda real: np.exp(4 * real),
        lambda real: pd.cut(real, [-9, -0.7, 0, 0.7, 9], labels=list("abcd")),
    ],
    ids=["binary", "real", "classes"],
)
def test_what_predicts_the_label_survives_on_new_rows(label):
    (X, real), (new, _) = noisy(1500, 0), noisy(1500, 1)
    plain, guided = (
        SwapRepair("sex", random_state=0).fit(X, y).transform(new) for y in (None, label(real))
    )
    assert ((guided.x0 > 0) != (new.x0 > 0)).mean() < ((plain.x0 > 0) != (new.x0 > 0)).mean() / 2


def test_a_weight_travels_with_its_record_and_each_group_keeps_its_total():
    X, _ = wide(8000)
    X["weight"] = np.random.default_rng(0).integers(0, 9, len(X)) * np.where(X.sex == "f", 3, 1)
    swap = SwapRepair("sex", columns=["pay", "job"], random_state=0)
    fair = swap.fit_transform(X, sample_weight="weight")
    assert same_records(fair[["pay", "job"]], X[["pay", "job"]]) and fair.equals(swap.transform(X))
    assert np.allclose(fair.weight.groupby(X.sex).sum(), X.weight.groupby(X.sex).sum())
    factors = fair.weight / X.set_index("pay").weight[fair.pay].to_numpy()
    assert (factors.groupby(X.sex).std() < 1e-9).all()
    assert "apart from the weight 'weight'" in str(swap.summary())
    for convert in (pl.from_pandas, pa.table):
        assert np.array_equal(swap.transform(convert(X))["weight"], fair.weight)
    totals = (fair.weight * (fair.job == "site")).groupby(X.sex).sum()
    summary, unweighted = swap.summary(), SwapRepair("sex").fit(X).summary()
    assert np.ptp(totals / fair.weight.groupby(X.sex).sum()) < summary.bound
    assert summary.approximate and summary.margin > 1.2 * unweighted.margin


@pytest.mark.filterwarnings("ignore::tvrepair.errors.RepairWarning")
def test_identifiers_are_hidden_unless_they_are_kept():
    X, y = wide(500)
    X = X.assign(name=[f"person {i}" for i in range(500)], id=np.arange(500) + 7, y=y)
    fair = swapped(X, "y")
    assert fair.name.nunique() == fair.id.nunique() == 1 and not fair.id.isin(X.id).any()
    assert "apart from the hidden 'name', 'id'" in SwapRepair("sex").fit(X).summary().records
    assert list(fair) == list(X)[1:-1] and fair.dtypes.equals(X.dtypes[1:-1])
    kept = swapped(X, "y", keep=["id", "y"])
    assert kept[["id", "y"]].equals(X[["id", "y"]]) and kept.pay.equals(fair.pay)


def test_a_seed_repeats_a_table_but_not_the_deal_of_another():
    first, second = (wide(600, seed)[0].assign(sex=["f", "m"] * 300) for seed in (0, 1))
    swap = SwapRepair("sex", random_state=3).fit(first)
    assert swap.transform(first).equals(pickle.loads(pickle.dumps(swap)).transform(first))
    moved = [swap.transform(X).pay != X.pay for X in (first, second)]
    assert abs(np.corrcoef(*moved)[0, 1]) < 0.15
    unseeded = SwapRepair("sex").fit(first)
    assert not unseeded.transform(first).equals(unseeded.transform(first))


@pytest.mark.parametrize("column, value", [("age", 99), ("town", "west")])
def test_one_corrected_value_anywhere_gives_a_new_deal(column, value):
    X, _ = wide(2000)
    X.loc[1500, "town"] = "north"
    swap, corrected = SwapRepair("sex", random_state=0).fit(X), X.copy()
    corrected.loc[1500, column] = value
    moved = [swap.transform(table).pay != X.pay for table in (X, corrected)]
    assert abs(np.corrcoef(*moved)[0, 1]) < 0.15


def test_a_seed_gives_one_table_on_any_number_of_threads():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(6000, 70)))
    X[0] = X[0] > 0
    swap, tables = SwapRepair(0, random_state=0).fit(X), []
    for threads in (1, 3):
        with threadpool_limits(threads, "blas"):
            before = threadpool_info()
            tables.append(swap.transform(X))
            assert threadpool_info() == before
    assert tables[0].equals(tables[1])


def test_each_stratum_has_the_margin_of_its_own_weights():
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {"sex": ["f", "m"] * 1000, "x": random.random(2000), "rural": False, "w": 50.0}
    )
    X.loc[:399, "rural"], X.loc[:399, "w"] = True, random.lognormal(0, 1, 400)
    weights = X.w[X.rural]
    effect = len(weights) * (weights**2).sum() / weights.sum() ** 2
    plain, weighted = (
        SwapRepair("sex", given="rural").fit(X, sample_weight=w).summary() for w in (None, "w")
    )
    assert weighted.margin == pytest.approx(plain.margin * effect**0.5)


@pytest.mark.parametrize("share, is_refused", [(0, True), (0.04, True), (0.1, False), (0.17, True)])
def test_a_small_groups_share_is_judged_against_its_own_size(share, is_refused):
    def table(share):
        random = np.random.default_rng(0)
        groups = random.choice(list("abc"), 4000, p=[share, 0.5 - share / 2, 0.5 - share / 2])
        return pd.DataFrame({"sex": groups, "x": random.random(4000)})

    swap = SwapRepair("sex").fit(table(0.09))
    with pytest.raises(InputError, match="group 'a'") if is_refused else nullcontext():
        assert len(swap.transform(table(share))) == 4000


def test_the_table_is_counted_once_and_the_count_is_not_kept(monkeypatch):
    X, _ = wide(300)
    swap = SwapRepair("sex", random_state=0)
    expected = swap.fit(X).transform(X)
    assert len(swap.fit(X).transform(X[:200])) == 200
    monkeypatch.setattr("tvrepair.fitted.swap.repair.take_census", None)
    assert swap.fit_transform(X).equals(expected)


def test_a_part_of_a_table_is_refused():
    X, _ = wide()
    swap = SwapRepair("sex").fit(X)
    for part in (X[:63], X[X.sex == "m"][:64], X.sort_values("sex")[:1500]):
        with pytest.raises(InputError, match="TVRepair"):
            swap.transform(part)
    few_women = X[(X.sex == "m") | (X.index < 400)]
    with pytest.raises(InputError, match="fit again"):
        SwapRepair("sex").fit(few_women).transform(X[X.sex == "m"])
    for start in range(0, 2900, 64):
        assert len(swap.transform(X[start : start + 64])) == 64


def test_new_columns_order_and_values_are_taken_as_they_are():
    X, y = wide()
    swap, new = SwapRepair("sex", random_state=0).fit(X, y), wide(500, 1)[0]
    new.loc[:2, ["town", "pay"]] = "east", np.nan
    with pytest.warns(RepairWarning, match="east"):
        fair = swap.transform(new[new.columns[::-1]])
    assert same_records(fair, new.drop(columns="sex"))
    with pytest.raises(InputError, match="town"):
        swap.transform(new.assign(town=new.town.str.upper()))


def test_values_past_the_fitted_range_still_go_to_near_neighbours():
    X, _ = wide()
    X["day"] = np.random.default_rng(7).random(len(X)) * 365
    later = X.assign(day=X.day + 365)
    fair = SwapRepair("sex", random_state=0).fit(X).transform(later)
    assert np.corrcoef(fair.day, later.day)[0, 1] > 0.85


def test_groups_that_are_missing_or_new():
    X, _ = wide()
    blank = X.assign(sex=X.sex.mask(X.index < 200))
    with pytest.raises(InputError, match="missing_group"):
        swapped(blank)
    summary = SwapRepair("sex", missing_group="own").fit(blank).summary()
    assert [group.rows for group in summary.groups][-1] == 200
    with pytest.raises(InputError, match="'x'"):
        SwapRepair("sex").fit(X).transform(X.assign(sex=X.sex.mask(X.index < 3, "x")))


def test_new_combinations_of_known_values_are_groups_of_their_own():
    X, _ = wide(9000)
    X["town"] = X.town.where(X.index < 1000, "north")
    new = (X.sex == "f") & (X.town != "north")
    X["pay"] = X.pay + 1000 * (new & (X.town == "west")) - 1000 * (new & (X.town == "south"))
    swap = SwapRepair(["sex", "town"], random_state=0).fit(X[~new])
    with pytest.warns(RepairWarning, match="west"):
        fair = swap.transform(X)
    assert gap(fair.pay > X.pay.median(), X.sex + X.town) < 0.2


@pytest.mark.parametrize(
    "options, fit, words",
    [
        ({"sensitive": "Sex"}, {}, "'sex'"),
        ({"sensitive": "pay"}, {}, "continuous"),
        ({"rho": np.nan}, {}, "rho"),
        ({"cost": {"age": 0}}, {}, "positive"),
        ({"cost": {"age": 2}, "keep": "age"}, {}, "only repaired"),
        ({"given": "pay"}, {}, "no record could change hands"),
        ({"given": "age", "columns": "age"}, {}, "no column to swap"),
        ({"missing_group": "skip"}, {}, "own"),
        ({"pos_label": 7}, {"y": np.arange(300) % 2}, "not a label"),
        ({}, {"sample_weight": np.ones(300)}, "must name a column"),
        ({"keep": "age"}, {"sample_weight": "age"}, "travels"),
        ({}, {"sample_weight": "test"}, "negative, infinite or missing"),
    ],
)
def test_bad_options_are_refused(options, fit, words):
    with pytest.raises(InputError, match=words):
        SwapRepair(**{"sensitive": "sex"} | options).fit(wide(300)[0], **fit)


def test_empty_tables_and_row_ids_are_refused():
    X, _ = wide(300)
    swap = SwapRepair("sex").fit(X)
    for call in (swap.transform, swap.fit):
        with pytest.raises(InputError, match="empty"):
            call(X[:0])
    with pytest.raises(InputError, match="row_ids"):
        swap.transform(X, row_ids=X.index)


def test_rows_that_given_leaves_alone_are_counted():
    X, _ = wide(300)
    X.loc[X.sex[X.sex == "m"].index[:40], "town"] = "camp"
    with pytest.warns(RepairWarning, match="40 rows"):
        swap = SwapRepair("sex", given="town").fit(X)
    assert "40 rows" in str(swap.summary())


def test_the_summary_gives_the_margin_with_its_conditions():
    X, _ = people(1000)
    women, men = X.sex.value_counts().sort_values()
    summary = SwapRepair("sex").fit(X).summary(confidence=0.99)
    margin = np.sqrt(np.log(2 / 0.01) / 2 * (1 / women + 1 / men) * (1 + 1 / men))
    assert summary.to_dict()["bound"] == pytest.approx(margin)
    for words in ("99% confidence", "built before the swap", "not anonymization"):
        assert words in str(summary)


def test_a_tiny_group_does_not_hide_the_bound_of_the_others():
    X, y = people(4000)
    summary = SwapRepair("sex").fit(X.assign(sex=X.sex.mask(X.index < 2, "x")), y).summary()
    women, men, few = (group.bound for group in summary.groups)
    assert women < 0.06 and men is None and few == summary.bound == 1
    assert "rules nothing out" in str(summary) and "'x' has only 2 rows" in str(summary)


def test_a_saved_swap_repeats_the_output_and_holds_no_rows(tmp_path):
    X, y = wide(4000)
    X["town"] = X.town.mask(X.index < 4, "private remark")
    swap = SwapRepair("sex", rho=0.1, given="union", cost={"age": 2}, random_state=0).fit(X, y)
    swap.save(path := tmp_path / "swap.tvr")
    loaded = load(path)
    assert loaded.get_params() == swap.get_params() and loaded.summary() == swap.summary()
    assert loaded.transform(X).equals(swap.transform(X))
    with zipfile.ZipFile(path) as saved:
        stored = b"".join(map(saved.read, saved.namelist()))
    assert b"private remark" not in stored and b"private remark" not in pickle.dumps(swap)
    assert np.mean([pay.tobytes() in stored for pay in X.pay.to_numpy()[:400]]) < 0.1


def test_a_grid_search_finds_that_a_larger_rho_is_more_accurate():
    X, y = people(4000)
    pipeline = make_pipeline(SwapRepair("sex", random_state=0), LogisticRegression())
    search = GridSearchCV(pipeline, {"swaprepair__rho": [0, 0.5]}, scoring="roc_auc", cv=2)
    assert search.fit(X, y).best_params_ == {"swaprepair__rho": 0.5}


class Binned(Binning, SwapRepair):
    pass


_WEIGHTS = "It passes weights as an array, and a swap's weights must be a column of the table."
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_sparse_data": (
        "Sparse input is refused. scikit-learn 1.6 runs this check whatever the tags say."
    ),
    "check_fit_idempotent": "It transforms 20 new rows, and a swap refuses fewer than 64.",
    "check_all_zero_sample_weights_error": _WEIGHTS,
    "check_sample_weight_equivalence_on_dense_data": _WEIGHTS,
    "check_sample_weights_list": _WEIGHTS,
    "check_sample_weights_not_an_array": _WEIGHTS,
    "check_sample_weights_not_overwritten": _WEIGHTS,
    "check_sample_weights_pandas_series": _WEIGHTS,
    "check_sample_weights_shape": _WEIGHTS,
}


@parametrize_with_checks(
    [Binned(0, random_state=0)], expected_failed_checks=lambda _: EXPECTED_FAILURES
)
@pytest.mark.filterwarnings("ignore::tvrepair.errors.RepairWarning")
def test_the_estimator_checks(estimator, check):
    check(estimator)
