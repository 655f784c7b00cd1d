import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tvrepair import TVRepair, compare
from tvrepair.analysis.comparer import Comparer
from tvrepair.errors import InputError
from tvrepair.io.read import open_table
from tvrepair.measure.compare import paired_rows


def staff(rows=600, seed=0):
    random = np.random.default_rng(seed)
    male = random.random(rows) < 0.6
    return pd.DataFrame(
        {
            "sex": np.where(male, "M", "F"),
            "age": random.integers(20, 28, rows) + 2 * male,
            "pay": np.where(random.random(rows) < 0.1, np.nan, random.normal(40, 5, rows).round(2)),
            "job": random.choice(["care", "sales", "smith", None], rows),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(9, size=rows), "D"),
            "deaf": random.random(rows) < 0.05,
        }
    )


def damaged(table):
    return table.drop(columns="sex").assign(
        age=table.age.clip(upper=26), job=table.job.replace("smith", "care"), deaf=False
    )


def tv(first, second):
    one, other = (own.value_counts(normalize=True, dropna=False) for own in (first, second))
    return one.sub(other, fill_value=0).abs().sum() / 2


@pytest.fixture
def small_sample(monkeypatch):
    monkeypatch.setattr(paired_rows, "MOST_ROWS", 500)
    monkeypatch.setattr(paired_rows, "MOST_DISTINCT", 100)
    monkeypatch.setattr(paired_rows, "BLOCK", 700)


def test_the_figures_are_those_that_pandas_gives():
    X = staff()
    fair, women = damaged(X), X.sex == "F"
    found = compare(X, fair, sensitive="sex")
    same = (X[fair.columns] == fair) | fair.isna()
    assert found.rows_unchanged == pytest.approx(same.all(axis=1).mean())
    assert found.values_unchanged == pytest.approx(same.to_numpy().mean())
    assert found.groups[0].values_unchanged == pytest.approx(same[women].to_numpy().mean())
    for name in ("age", "job", "deaf"):
        column = found.columns[name]
        assert column.shift.tv == pytest.approx(tv(X[name], fair[name]))
        assert column.by_group[0].tv == pytest.approx(tv(X[name][women], fair[name][women]))
        assert column.gap.before == pytest.approx(tv(X[name][women], X[name][~women]))
        assert column.gap.after == pytest.approx(tv(fair[name][women], fair[name][~women]))
    assert found.columns["age"].shift.mean_after == pytest.approx(fair.age.mean())
    assert found.columns["pay"].by_group[0].mean_before == pytest.approx(X.pay[women].mean())
    assert set(found.lost) == {"age", "job", "deaf"} and found.constant == ["deaf"]
    assert found.lost["age"].above == ("26", pytest.approx((X.age > 26).mean()))
    assert found.lost["job"].commonest == {"smith": pytest.approx((X.job == "smith").mean())}
    assert "Made constant: 'deaf'." in str(found) and "all above 26" in str(found)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("polars", "pandas"),
        ("pandas", "arrow"),
        ("categories", "polars"),
        ("dask", "pandas"),
        ("pandas", "dask"),
        ("csv", "parquet"),
        ("parquet", "polars"),
        ("pandas", "csv"),
    ],
)
def test_any_pair_of_containers_gives_one_result(tmp_path, first, second):
    def held(table, container, name):
        if container in ("csv", "parquet"):
            getattr(table, f"to_{container}")(path := tmp_path / f"{name}.{container}", index=False)
            return open_table(path)
        return {
            "pandas": lambda: table,
            "categories": lambda: table.astype({"job": "category", "age": "Int16"}),
            "polars": lambda: pl.from_pandas(table),
            "arrow": lambda: pa.Table.from_pandas(table),
            "dask": lambda: dd.from_pandas(table, npartitions=3),
        }[container]()

    X = staff()
    found = compare(held(X, first, "X"), held(damaged(X), second, "fair"), sensitive="sex")
    assert str(found) == str(compare(X, damaged(X), sensitive="sex"))


def test_a_value_is_the_same_in_another_type():
    X = pd.DataFrame({"code": ["1", "2", "x"] * 9, "size": np.float32([0.1, 0.2, 0.3] * 9)})
    fair = pd.DataFrame({"code": [1, 2, 2] * 9, "size": [0.1, 0.2, 0.3] * 9})
    found = compare(X, fair)
    assert found.columns["size"].unchanged == 1
    assert {name: list(lost.commonest) for name, lost in found.lost.items()} == {"code": ["x"]}


def test_arrays_are_matched_by_the_columns_left_out():
    X = staff()[["age", "deaf", "pay"]]
    found = compare(X.to_numpy(float), X[["age", "pay"]].to_numpy(), sensitive=1)
    assert list(found.columns) == [0, 2] and found.rows_unchanged == 1
    assert compare(X, X[["pay"]].to_numpy(), columns=["pay"]).rows_unchanged == 1
    with pytest.raises(InputError, match="no names"):
        compare(X, X[["pay"]].to_numpy())


def test_a_weight_counts_as_repeated_rows():
    X = staff().assign(weight=lambda table: 1 + table.index % 3)
    repeated = X.loc[X.index.repeat(X.weight)].drop(columns="weight")
    found = compare(X, damaged(X).drop(columns="weight"), sensitive="sex", sample_weight="weight")
    expected = compare(repeated, damaged(repeated), sensitive="sex")
    assert found.values_unchanged == pytest.approx(expected.values_unchanged)
    assert found.columns["age"].gap.after == pytest.approx(expected.columns["age"].gap.after)
    assert found.lost["job"].share == pytest.approx(expected.lost["job"].share)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(2, 80), st.integers(0, 99))
def test_records_that_change_hands_with_their_weights_shift_nothing(rows, seed):
    X = staff(rows, seed).assign(weight=lambda table: 1 + table.index % 7)
    fair = X.sample(frac=1, random_state=seed).set_axis(X.index)
    found = compare(X, fair, sample_weight="weight")
    assert not found.lost and not found.constant
    assert all(column.shift.tv < 1e-12 for column in found.columns.values() if column.shift)


def test_a_score_in_place_of_the_columns_changes_every_row():
    X = staff()
    repair = TVRepair("sex", discretizer="score", keep=["day"], random_state=0)
    found = compare(X, repair.fit_transform(X, X.age > 24), sensitive="sex")
    assert (found.rows_unchanged, found.values_unchanged) == (0, pytest.approx(1 / 5))
    assert found.added == ["score"] and found.dropped == ["age", "pay", "job", "deaf"]


def test_real_rows_and_rare_text_appear_only_on_request():
    X = staff().assign(name=lambda table: [f"person {n}" for n in table.index])
    X.loc[:3, "job"] = "astronaut"
    fair = damaged(X).assign(name="(hidden)").replace("astronaut", "care")
    found = compare(X, fair, sensitive="sex")
    everything = json.dumps(found.to_dict()) + str(found)
    assert "person" not in everything and "astronaut" not in everything
    assert (found.lost["name"].count, found.lost["job"].count) == (600, 2)
    people = compare(X, fair, sensitive="sex", people=3).people
    assert len(people) == 3
    for person in people:
        assert (person.before["name"], person.group) == (X.name[person.row], X.sex[person.row])
        assert person.after["age"] == str(fair.age[person.row])


def test_a_sample_never_calls_a_value_lost_that_one_row_still_holds(small_sample):
    X = staff(6000)
    fair = damaged(X).assign(pay=X.pay[::-1].to_numpy())
    fair.loc[5990, ["job", "deaf"]] = "smith", True
    comparer = Comparer(dd.from_pandas(X, npartitions=7), sensitive="sex")
    parts = [fair[:0], fair[:1000], fair[1000:]]
    assert list(map(len, comparer.watch(parts))) == [0, 1000, 5000]
    found = comparer.result()
    assert found.rows == 6000 and 400 < found.measured < 600
    assert set(found.lost) == {"age"} and not found.constant and found.uncounted == ["pay"]
    assert found.columns["day"].unchanged == 1
    assert f"random sample of {found.measured} rows" in str(found)


def test_the_sample_covers_a_sorted_table_evenly(small_sample):
    X = pd.DataFrame({"x": np.arange(20_000) / 20_000})
    assert compare(X, X).columns["x"].shift.mean_before == pytest.approx(0.5, abs=0.04)


def test_chance_is_the_gap_of_groups_drawn_at_random():
    X = pd.DataFrame(np.random.default_rng(0).integers(6, size=(400, 40)))
    gaps = [column.gap for column in compare(X, X, sensitive=0).columns.values()]
    after, chance = np.mean([[gap.after, gap.chance] for gap in gaps], axis=0)
    assert chance == pytest.approx(after, rel=0.1)


def test_a_tiny_group_neither_sets_the_gaps_nor_is_shown():
    X = staff()
    X.loc[:1, ["sex", "pay"]] = "X", 12345.0
    found = compare(X, X, sensitive="sex")
    pay = found.columns["pay"]
    assert pay.gap.before < 0.2 and "Gaps leave out 'X'" in str(found)
    assert [shift is None for shift in pay.by_group] == [False, False, True]
    assert compare(X[:50], X[:50], sensitive="sex").columns["pay"].gap.before > 0.9


def test_groups_may_be_binned_fitted_or_unknown():
    X = staff().assign(sex=lambda table: table.sex.mask(table.index < 7))
    found = compare(X, X, sensitive="sex")
    assert [(group.name, group.rows) for group in found.groups][2] == ("(unknown)", 7)
    options = {"sensitive": "age", "groups": {"age": [25]}}
    fitted = TVRepair(**options).fit(X, X.deaf.to_numpy() ^ (X.index < 9)).groups_
    assert compare(X, X, groups=fitted) == compare(X, X, **options)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda table: table[:-1], {}, "599 rows, fewer than X"),
        (lambda table: pd.concat([table, table]), {}, "more rows than the 600"),
        (lambda table: table.sort_values("age"), {}, "another order"),
        (lambda table: table.add_prefix("new "), {}, "no column to compare"),
        (lambda table: table, {"sensitive": "Sex"}, "Did you mean 'sex'"),
        (lambda table: table, {"people": -1}, "`people`"),
        (lambda table: table, {"sample_weight": np.zeros(600)}, "weight is zero"),
    ],
)
def test_tables_that_do_not_pair_are_refused(change, options, message):
    with pytest.raises(InputError, match=message):
        compare(staff(), change(staff()), **options)


def test_text_that_spells_amounts_is_measured_and_ids_are_not():
    pay = pd.Series(np.random.default_rng(1).integers(900, 4000, 600))
    X = pd.DataFrame({"pay": pay.map("${:,.2f}".format), "patient_nbr": 700_000 + 3 * pay.index})
    found = compare(X, X.assign(pay=pay.clip(upper=3000), patient_nbr=0))
    assert found.columns["pay"].unchanged == pytest.approx((pay <= 3000).mean())
    assert found.lost["pay"].above[0] == "3000"
    assert "700000" not in json.dumps(found.to_dict())
