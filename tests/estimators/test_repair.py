import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.tables import people, wide, written_tv
from tvrepair import GridDiscretizer, TVRepair
from tvrepair.datasets import load_adult
from tvrepair.errors import RepairWarning

PAPER = ["hours_per_week", "education_num"]


@pytest.fixture(scope="module")
def adult():
    return load_adult("all")


def test_adult_by_sex_moves_five_percent_and_leaves_the_rest_untouched(adult):
    repair = TVRepair("sex", rho=0.1, columns=PAPER, discretizer="exact", random_state=0)
    fair = repair.fit_transform(adult)
    changed = (fair != adult[fair.columns]).any(axis=1)
    assert repair.plan_.change == pytest.approx(0.051014070, abs=1e-7)
    assert changed.mean() == pytest.approx(0.051, abs=0.001)
    assert not changed[adult.sex == "Male"].any()
    assert written_tv(fair, adult.sex) == pytest.approx(repair.written_.worst)
    assert repair.written_.worst <= 0.11


@pytest.mark.parametrize("sensitive", ["race", ["sex", "race"]])
@pytest.mark.filterwarnings("ignore::tvrepair.errors.RepairWarning")
def test_small_groups_get_few_cells_and_the_summary_says_so(adult, sensitive):
    repair = TVRepair(sensitive, random_state=0)
    fair = repair.fit_transform(adult.drop(columns=["income", "fnlwgt"]), adult.income)
    assert written_tv(fair, adult.race) < 0.03
    assert "limits how many cells suit new rows" in str(repair.summary())


def test_too_many_cells_for_a_group_is_a_warning_that_names_it(adult):
    with pytest.warns(RepairWarning, match="Amer-Indian-Eskimo|Other.*fewer cells"):
        TVRepair("race", columns=PAPER, discretizer="exact", random_state=0).fit_transform(adult)


@given(st.integers(0, 1000), st.sampled_from([0, 0.05, 0.15]))
def test_the_rows_written_keep_the_promise_at_the_least_change(seed, rho):
    X, _ = people(seed=seed)
    fair = TVRepair("sex", rho=rho, random_state=seed).fit_transform(X)
    least = (X.sex == "f").mean() * (written_tv(X[["hours", "school"]], X.sex) - rho)
    assert written_tv(fair, X.sex) <= rho + 0.01
    assert (fair != X[fair.columns]).any(axis=1).mean() == pytest.approx(least, abs=0.005)


@pytest.mark.parametrize("discretizer", ["auto", "grid", "tree", "score"])
def test_no_detail_inside_a_cell_comes_back(discretizer):
    X, y = wide()
    repair = TVRepair("sex", discretizer=discretizer, random_state=0)
    fair = repair.fit_transform(X, y)
    assert len(fair.drop_duplicates()) <= len(repair.cells_)
    assert written_tv(fair, X.sex) < 0.02
    assert len(repair.transform(wide(seed=1)[0]).merge(repair.representatives(X))) == len(X)


def test_the_output_holds_only_repaired_and_kept_columns_in_their_order():
    X, _ = wide()
    repair = TVRepair("sex", columns=["town", "pay"], keep=["age"]).fit(X)
    fair = repair.transform(X)
    assert list(fair) == list(repair.get_feature_names_out()) == ["pay", "age", "town"]
    assert fair.age.equals(X.age)
    assert "outside the promise: 'age'" in str(repair.summary())


def test_keeping_the_sensitive_column_is_warned_of():
    with pytest.warns(RepairWarning, match="sensitive 'sex'"):
        TVRepair("sex", keep="sex").fit(people()[0])


def test_weights_and_reference_choose_who_moves():
    X, _ = people()
    tv = written_tv(X[["hours", "school"]], X.sex)
    for options, moved in [
        ({}, [tv, 0]),
        ({"reference": "f"}, [0, tv]),
        ({"weights": {"f": 3, "m": 1}}, [0, tv]),
        ({"weights": "equal"}, [tv / 2, tv / 2]),
    ]:
        assert TVRepair("sex", **options).fit(X).plan_.moved == pytest.approx(moved)


def test_moved_rows_go_to_the_nearest_place_that_needs_them():
    X = pd.DataFrame({"g": [0] * 100 + [1] * 200, "x": [10, 80] * 50 + [20, 70] * 100})
    fair = TVRepair("g").fit_transform(X)
    assert fair.x[:100].tolist() == [20, 70] * 50


def test_explain_gives_the_chance_with_which_rows_then_move():
    X, _ = people(20_000)
    repair = TVRepair("sex", random_state=0).fit(X)
    told, moved = repair.explain(X), (repair.transform(X) != X[["hours", "school"]]).any(axis=1)
    assert told.rule[0] == f"hours = {X.hours[0]} and school = {X.school[0]}"
    by_slot = pd.DataFrame({"told": told.chance, "moved": moved}).groupby([X.sex, told.cell]).sum()
    assert abs(by_slot.told - by_slot.moved).max() < 1
    assert told.likeliest.isna().equals(told.chance == 0)


def test_a_group_borrows_the_kernel_of_its_nearest_cell_unless_it_is_not_moved():
    X = pd.DataFrame({"g": ["a"] * 100 + ["b"] * 200, "x": [0] * 100 + [1] * 20 + [9] * 180})
    repair = TVRepair("g", random_state=0).fit(X)
    new = pd.DataFrame({"g": ["a"] * 1000 + ["b"] * 1000, "x": [1] * 1000 + [0] * 1000})
    fair = repair.transform(new).x
    assert (fair[:1000] == 9).sum() == 900
    assert (fair[1000:] == 0).all()


def test_groups_bins_and_pools_sensitive_values():
    X, _ = wide()
    binned = TVRepair("age", groups={"age": [30, 50]}).fit(X)
    sizes = dict(zip(binned.groups_.names, binned.histogram_.sizes, strict=True))
    assert sizes == {
        "<30": (X.age < 30).sum(),
        "30 to <50": X.age.between(30, 49).sum(),
        ">=50": (X.age >= 50).sum(),
    }
    assert list(sizes) == ["<30", "30 to <50", ">=50"]
    for pools in ({"rest": ["south", "west"]}, {"south": "rest", "west": "rest"}):
        assert TVRepair("town", groups={"town": pools}).fit(X).groups_.names == ["north", "rest"]


def test_codes_declared_categorical_have_no_order():
    X = pd.DataFrame({"g": [0, 1] * 150, "zip": [1, 2, 900] * 100})
    points = TVRepair("g", categorical=["zip"]).fit(X).cells_.points
    assert np.linalg.norm(points - np.roll(points, 1, axis=0), axis=1) == pytest.approx(1)


def test_a_pickle_does_not_grow_with_the_table():
    sizes = []
    for rows in (2_000, 40_000):
        X, y = wide(rows)
        repair = TVRepair(
            "sex", columns=["pay", "test"], discretizer=GridDiscretizer(4), deterministic=False
        )
        repair.fit_transform(X, y)
        sizes.append(len(pickle.dumps(repair)))
    assert sizes[1] < 1.1 * sizes[0] < 20_000


def test_the_summary_is_safe_to_show():
    X, _ = people()
    X = X.rename(columns={"hours": "<b>h\x1b[2J"}).replace({"f": "<script>"})
    summary = TVRepair("sex").fit(X).summary()
    assert "\x1b" not in str(summary)
    assert "&lt;script&gt;" in summary._repr_html_() and "<b>" not in summary._repr_html_()


def test_with_rho_equals_a_new_fit():
    X, _ = people()
    repair = TVRepair("sex", random_state=0).fit(X)
    fresh = TVRepair("sex", rho=0.1, random_state=0).fit(X)
    assert repair.with_rho(0.1).transform(X).equals(fresh.transform(X))
    assert repair.rho == repair.plan_.rho == 0
