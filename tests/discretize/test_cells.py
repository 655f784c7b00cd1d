import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import KBinsDiscretizer

from tests.tables import people, wide, written_tv
from tvrepair import GridDiscretizer, ScoreDiscretizer, TreeDiscretizer, TVRepair
from tvrepair.discretize.parts import find_combinations, number_combinations, split_combinations
from tvrepair.learn.binning import count_below, cut
from tvrepair.table.values import as_coded, as_series

NUMBERS = ["pay", "age"]


def error_of(repair):
    shares, sizes = repair.histogram_.distributions, repair.histogram_.sizes[:, None]
    return np.sqrt(shares * (1 - shares) / (2 * np.pi * sizes)).sum(axis=1).max()


def test_eight_zeros_a_one_and_a_two_make_three_bins():
    X = pd.DataFrame({"g": [0, 1] * 5, "x": [0] * 8 + [1, 2]})
    assert TVRepair("g", discretizer=GridDiscretizer(3)).fit(X).representatives().x.tolist() == [
        0,
        1,
        2,
    ]


def test_a_heavy_tie_does_not_swallow_the_other_values():
    X = pd.DataFrame({"g": [0, 1] * 500, "gain": np.r_[np.zeros(920), np.arange(1, 81)]})
    repair = TVRepair("g", discretizer=GridDiscretizer(5)).fit(X)
    assert repair.histogram_.counts.sum(axis=0).tolist() == [920, 20, 20, 20, 20]


@given(st.lists(st.integers(1, 1000), min_size=1, max_size=40), st.integers(1, 12))
def test_bins_rise_and_are_no_more_than_asked(mass, bins):
    numbers = cut(np.array(mass, float) ** 3, bins)
    assert numbers[0] == 0 and set(np.diff(numbers)) <= {0, 1}
    assert min(bins, len(mass), 2) <= numbers[-1] + 1 <= bins


@given(st.integers(0, 100), st.integers(0, 300))
def test_counting_edges_agrees_with_a_binary_search(seed, edges):
    random = np.random.default_rng(seed)
    edges, values = (
        np.sort(random.integers(0, 50, edges)) * 1.0,
        random.integers(-1, 51, 25_000) * 1.0,
    )
    assert (count_below(edges, values) == np.searchsorted(edges, values)).all()


@given(st.integers(0, 100), st.integers(1, 70), st.integers(2, 9))
def test_combinations_number_exactly_the_rows_that_occur(seed, columns, size):
    rows = np.random.default_rng(seed).integers(0, size, (60, columns))
    sizes = [size] * columns
    keys, numbers = number_combinations(list(rows[:40].T), sizes)
    known = sorted(set(map(tuple, rows[:40])))
    expected = [known.index(row) if row in known else len(known) for row in map(tuple, rows)]
    assert find_combinations(keys, rows.T, sizes).tolist() == expected
    assert (np.column_stack(split_combinations(keys, numbers, sizes)) == rows[:40]).all()


def test_edges_of_the_users_own():
    X, _ = wide()
    repair = TVRepair("sex", columns=["age"], discretizer=GridDiscretizer({"age": [30, 50]})).fit(X)
    rules = repair.explain(X).rule.astype(str)
    assert (
        rules
        == pd.cut(
            X.age, [0, 29, 49, 99], labels=["age <= 29", "30 <= age <= 49", "age >= 50"]
        ).astype(str)
    ).all()


@pytest.mark.parametrize(
    ("rows", "columns", "kind"),
    [
        (3000, ["job", "union"], "exact"),
        (3000, NUMBERS, "grid"),
        (3000, None, "tree"),
        (120_000, NUMBERS, "grid"),
    ],
)
def test_auto_takes_the_first_kind_that_suits_at_the_finest_size(rows, columns, kind):
    X, y = wide(rows)
    repair = TVRepair("sex", columns=columns, objective="tv", deterministic=False).fit(X, y)
    assert repair.cells_.kind == kind
    assert error_of(repair) <= 0.05
    assert kind == "exact" or error_of(repair) > 0.04 or 480 < len(repair.cells_) <= 512


@pytest.mark.parametrize("discretizer", ["grid", "tree", "score"])
def test_a_named_discretizer_is_no_finer_than_auto(discretizer):
    X, y = wide()
    repair = TVRepair("sex", discretizer=discretizer, deterministic=False)
    assert error_of(repair.fit(X, y)) <= 0.05


def test_a_tiny_table_keeps_eight_cells_and_says_so():
    repair = TVRepair("sex").fit(wide(80)[0])
    assert len(repair.cells_) == 8
    assert "already the fewest" in str(repair.summary())


def test_exact_cells_cover_rows_that_the_sample_missed():
    X, _ = people(80_000)
    X["town"] = "usual"
    X.loc[:29, "hours"], X.loc[30, "town"] = np.arange(30) + 100, "rare"
    for discretizer in ("auto", "exact"):
        assert (
            TVRepair("sex", rho=1, discretizer=discretizer).fit_transform(X).equals(X.iloc[:, 1:])
        )


def test_auto_gives_up_exact_cells_if_the_whole_table_has_too_many():
    X, _ = people(300_000)
    X["hours"] = np.where(np.arange(len(X)) % 50, X.hours, np.random.default_rng(0).random(len(X)))
    repair = TVRepair("sex").fit(X)
    assert error_of(repair) <= 0.05


@pytest.mark.parametrize(
    "options",
    [
        {"discretizer": GridDiscretizer(3)},
        {"discretizer": TreeDiscretizer(300)},
        {"discretizer": "tree", "objective": "accuracy"},
        {"discretizer": "tree", "given": ["town"], "allowed": {"pay": "up", "age": 10}, "rho": 1},
        {"discretizer": KMeans(12, random_state=0), "columns": NUMBERS},
        {"discretizer": KBinsDiscretizer(3), "columns": NUMBERS},
    ],
)
def test_a_representative_lies_in_its_own_cell(options):
    X, y = wide()
    repair = TVRepair("sex", **options).fit(X, y)
    told = repair.explain(repair.representatives(X).assign(sex="f"))
    assert told.cell.tolist() == list(range(len(repair.cells_))) and told.inside.all()


def test_a_trees_rules_select_the_rows_of_its_cells():
    X, y = wide()
    told = (
        TVRepair("sex", columns=["age", "union"], discretizer=TreeDiscretizer(12))
        .fit(X, y)
        .explain(X)
    )
    for rule, rows in told.groupby("rule", observed=True):
        assert X.astype({"union": int}).query(rule.replace(" = ", " == ")).index.equals(rows.index)


def test_score_cells_write_the_mean_of_each_band_of_the_users_model():
    X, y = wide()
    model = LogisticRegression().fit(X[NUMBERS], y)
    scores = pd.Series(model.predict_proba(X[NUMBERS])[:, 1])
    expected = scores.groupby(pd.qcut(scores, 5), observed=True).transform("mean")
    for own, target in ((model, None), (LogisticRegression(), y)):
        repair = TVRepair("sex", rho=1, columns=NUMBERS, discretizer=ScoreDiscretizer(5, own))
        fair = repair.fit_transform(X, target)
        assert list(fair) == ["score"]
        assert fair.score.to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-3)


def test_cells_never_read_the_sensitive_column():
    X, y = wide()
    for discretizer in ("tree", "score"):
        repair = TVRepair("sex", discretizer=discretizer, objective="accuracy").fit(X, y)
        assert repair.explain(X).cell.equals(repair.explain(X.assign(sex="f")).cell)


def test_a_tree_without_labels_follows_the_spread():
    random = np.random.default_rng(0)
    centres = random.normal(size=(8, 6)) * 10
    X = pd.DataFrame(centres[random.integers(0, 8, 2000)] + random.normal(size=(2000, 6)) / 10)
    X["g"] = random.integers(0, 2, 2000)
    repair = TVRepair("g", rho=1, discretizer=TreeDiscretizer(8))
    assert np.quantile(abs(repair.fit_transform(X) - X.drop(columns="g")), 0.95) < 0.3
    assert written_tv(repair.with_rho(0).transform(X), X.g) < 0.01


def test_many_categories_with_many_rows_each_are_no_identifier():
    random = np.random.default_rng(0)
    town = random.integers(0, 2000, 100_000)
    X = pd.DataFrame({"g": town % 7 == 0, "town": town.astype(str), "price_index": town * 3})
    assert TVRepair("g").fit(X).cells_.hidden == TVRepair("g").fit(X[:3000]).cells_.hidden[1:] == []


def test_a_hundred_columns_of_many_categories_still_follow_their_spread():
    random = np.random.default_rng(0)
    kind = random.integers(0, 4, 1500)
    codes = kind[:, None] * 8 + random.binomial(7, 0.1, (1500, 100))
    X = pd.DataFrame(codes).astype("category").assign(g=random.integers(0, 2, 1500))
    cells = TVRepair("g", discretizer=TreeDiscretizer(4)).fit(X).explain(X).cell
    assert pd.crosstab(cells, kind).max().sum() > 0.98 * len(X)


def test_a_grid_of_a_named_size_has_every_occupied_cell_of_a_long_table():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(0, 30, (260_000, 3)).cumsum(axis=1) % [30, 30, 30])
    X[1] = np.minimum(X[1], random.geometric(0.5, len(X)))
    X["rare"] = np.where(np.arange(len(X)) < 40, np.arange(len(X)) % 8, -1).astype(str)
    repair = TVRepair("g", rho=1, discretizer=GridDiscretizer(40)).fit(X.assign(g=X[0] % 2))
    assert repair.explain(X.assign(g=0)).inside.all() and not repair.fitted_.tally.outside.any()


def test_codes_agree_across_the_blocks_of_a_long_column():
    words = np.array([None, *(f"w{i}" for i in range(300))], object)
    values = words[np.random.default_rng(0).integers(0, np.linspace(2, 301, 1_200_000).astype(int))]
    coded = as_coded(values)
    assert (as_series(coded).to_numpy() == values).all() and len(coded.levels) <= 301


def test_score_cells_leave_an_identifier_out():
    X, y = wide()
    X["name"] = [f"person {number}" for number in range(len(X))]
    with pytest.warns(UserWarning, match="'name'"):
        assert list(TVRepair("sex", discretizer="score").fit_transform(X, y)) == ["score"]
