"""What `TVRepair` does when nothing is chosen, measured on the rows that it writes."""

import io
import zipfile
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.utils import estimator_checks, get_tags

from tests.tables import people, wide, written_tv
from tvrepair import GridDiscretizer, ScoreDiscretizer, TreeDiscretizer, TVRepair, load
from tvrepair.datasets import load_adult
from tvrepair.errors import InputError, RepairWarning
from tvrepair.table.adapter import as_table

pytestmark = pytest.mark.filterwarnings("ignore::tvrepair.errors.RepairWarning")

X, Y = wide()
NEW, _ = wide(2000, seed=1)
PAPER = {"objective": "tv", "deterministic": False}


def varies(repair, table):
    """Which rows get another output when they come again under other ids."""
    ids = np.arange(len(table))
    outputs = [repair.transform(table, ids + again * len(ids)) for again in range(12)]
    hashes = np.array([pd.util.hash_pandas_object(output, index=False) for output in outputs])
    return (hashes != hashes[0]).any(axis=0)


def test_on_adult_the_defaults_are_accurate_and_a_retry_changes_nothing():
    train, test = (load_adult(split).drop(columns="fnlwgt") for split in ("train", "test"))
    repair = TVRepair("sex")
    fair = repair.fit_transform(train, "income")
    rows = [pd.util.hash_pandas_object(t, index=False) for t in (fair, repair.transform(test))]
    decided = rows[1].map(train.income.groupby(rows[0]).mean() > 0.5)
    assert (decided == test.income).mean() > 0.843
    assert not varies(repair, test[:500]).any() and repair.summary().deterministic
    assert written_tv(fair, train.sex) == pytest.approx(repair.summary().tv_planned)


@pytest.mark.parametrize("rho", [0.03, 0.1])
def test_whole_rows_stay_within_a_rho_above_zero(rho):
    table, y = wide(8000)
    assert (
        rho - 0.02 < written_tv(TVRepair("sex", rho=rho).fit_transform(table, y), table.sex) <= rho
    )


@pytest.mark.parametrize(
    ("table", "y", "options", "why"),
    [
        (X, None, {}, "there is no label"),
        (*people(), {}, "the cells are exact"),
        (X, Y, {"formulation": "layer"}, "the options ask"),
    ],
)
def test_the_papers_program_stays_where_the_new_defaults_do_not_fit(table, y, options, why):
    default, paper = (TVRepair("sex", random_state=0, **options, **more) for more in ({}, PAPER))
    assert default.fit_transform(table, y).equals(paper.fit_transform(table, y))
    assert why in str(default.summary()) and get_tags(default).non_deterministic


def test_lots_are_drawn_only_for_the_equal_rows_that_must_be_parted():
    table, y = wide(4000)
    is_alike = (table.sex == "f") & (table.index % 10 > 0)
    table.loc[is_alike] = table[is_alike].iloc[[0] * is_alike.sum()].set_axis(table.index[is_alike])
    repair = TVRepair("sex", reference="m", random_state=0)
    assert written_tv(repair.fit_transform(table, y), table.sex) < 0.02
    summary, changed = repair.summary(), varies(repair, table)
    assert changed[is_alike].all() and changed[~is_alike].mean() < 0.02
    assert changed.mean() <= summary.drawn < changed.mean() + 0.01
    assert "Too many rows of 'f' are alike" in str(summary)
    assert (repair.explain(table).cell_after[changed] == -1).all()


@settings(max_examples=12, derandomize=True, deadline=None)
@given(
    st.integers(30, 600),
    st.sampled_from(["auto", "score", "grid"]),
    st.sampled_from([{}, {"blind": True}, {"constraint": "equalized_odds"}, {"given": ["union"]}]),
)
def test_the_defaults_always_find_a_plan_and_say_truly_if_it_draws(rows, discretizer, options):
    table, y = wide(rows, seed=rows)
    repair = TVRepair("sex", discretizer=discretizer, **options).fit(table, y)
    assert repair.plan_.disparity <= 0.02
    assert not (repair.summary().deterministic and varies(repair, table).any())


@pytest.mark.parametrize("name", ["sample_order", "subset"])
@pytest.mark.parametrize("groups", [None, {0: 2}, {0: [1]}])
def test_scikit_learn_finds_that_order_and_subsets_change_nothing(name, groups):
    repair = TVRepair(0, groups=groups)
    assert not get_tags(repair).non_deterministic
    getattr(estimator_checks, f"check_methods_{name}_invariance")("TVRepair", repair)


@pytest.mark.parametrize("name", ["v1-tree", "v2-tree"])
def test_a_released_models_parameters_still_ask_for_the_papers_program(name):
    parameters = clone(load(Path(__file__).parents[1] / "saved" / f"{name}.tvr")).get_params()
    assert parameters["deterministic"] is False and parameters["objective"] != "auto"


def test_a_tiny_table_that_must_collapse_says_so_and_a_tiny_group_collapses_no_other():
    table = X.assign(sex=np.where(X.index == 0, "one", X.sex))
    with pytest.warns(RepairWarning, match="every row gets the same output"):
        TVRepair("sex").fit(table[:30], Y[:30])
    repair = TVRepair("sex").fit(table, Y)
    assert len(repair.transform(table).drop_duplicates()) > 4
    assert repair.summary().drawn < 0.01


def noise(rows=1500, columns=30):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(rows, columns))).add_prefix("x")
    return table.assign(sex=random.choice(["f", "m"], rows)), random.integers(2, size=rows)


@pytest.mark.parametrize("discretizer", ["score", "tree", "grid"])
def test_no_fitted_rows_score_has_seen_its_label(discretizer):
    table, y = noise()
    scores = TVRepair("sex", discretizer=discretizer).fit(table, y).explain(table).score
    assert roc_auc_score(y, scores) == pytest.approx(0.5, abs=0.05)


def test_a_blind_repair_has_not_seen_a_fitted_rows_group():
    table, y = noise()
    cells = TVRepair("sex", blind=True).fit(table, y).cells_
    encoded = cells.encode(as_table(table))
    chances = cells.refinement.clusters.model.predict(encoded)[:, 0]
    assert roc_auc_score(table.sex == "m", chances) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("library", ["sklearn", "lightgbm", "xgboost"])
def test_a_model_of_ones_own_is_never_asked_about_no_rows(library):
    table = X[["sex", "pay", "age"]]
    features = table.drop(columns="sex")
    if library == "xgboost":
        xgboost = pytest.importorskip("xgboost")
        model = xgboost.train({"nthread": 1}, xgboost.DMatrix(features, Y), 5)
    elif library == "lightgbm":
        model = lightgbm.train(
            {"verbosity": -1, "num_threads": 1}, lightgbm.Dataset(features, Y), 5
        )
    else:
        model = LogisticRegression().fit(features, Y)
    repair = TVRepair("sex", discretizer=ScoreDiscretizer(model=model)).fit(table, Y)
    assert repair.check_transfer(NEW).observed == pytest.approx(repair.certify(NEW).observed)
    assert repair.transform(NEW[:0]).shape == (0, 1)


def test_a_sparse_column_of_any_type_keeps_a_value_and_is_named(tmp_path):
    is_known = X.index % 100 == 0
    sparse = {"rating": X.age % 5, "tag": X.town, "kind": X.job}
    table = X.assign(**{name: values.where(is_known) for name, values in sparse.items()})
    repair = TVRepair("sex", discretizer=TreeDiscretizer(4))
    with pytest.warns(RepairWarning, match="no value of 'rating', 'tag', 'kind'"):
        fair = repair.fit_transform(table, Y)
    assert fair.notna().any().all() and fair.dtypes.equals(table.dtypes[1:])
    assert repair.summary().constant == [name for name in fair if fair[name].nunique(False) == 1]
    HistGradientBoostingClassifier(max_iter=2).fit(fair[["pay", "rating"]], Y)
    repair.save(tmp_path / "model")
    assert load(tmp_path / "model").transform(table).equals(fair)


def test_a_column_keeps_a_value_when_the_plan_empties_its_cells():
    table = X[["sex", "pay"]].assign(leave=X.age.where((X.sex == "f") & (X.index % 3 == 0)))
    repair = TVRepair("sex", discretizer=GridDiscretizer(3))
    assert repair.fit_transform(table).leave.notna().all()
    assert repair.with_rho(1).transform(table).leave.isna().equals(table.leave.isna())


def test_score_cells_write_a_column_for_each_of_several_classes(tmp_path):
    y = np.array(list("dafbec"))[pd.cut(X.age, 6, labels=False)]
    repair = TVRepair("sex", discretizer="score", random_state=0)
    fair = repair.fit_transform(X, y)
    assert list(fair) == list(repair.get_feature_names_out()) == [f"score_{c}" for c in "abcdef"]
    assert np.allclose(fair.sum(axis=1), 1) and written_tv(fair, X.sex) < 0.02
    assert (fair.idxmax(axis=1).str[-1] == y).mean() > 0.9
    repair.save(tmp_path / "model")
    assert load(tmp_path / "model").transform(X).equals(fair)
    assert list(repair.set_params(pos_label="a").fit_transform(X, y)) == ["score"]


def test_a_request_may_be_a_dict_with_more_fields():
    repair = TVRepair("sex").fit(X, Y)
    table = NEW[:3].assign(request_id=["a", "b", "c"])
    expected, records = repair.transform(NEW[:3]), table.to_dict("records")
    for request, rows in [(table, 3), (records, 3), (table.to_dict("list"), 3), (records[0], 1)]:
        fair = repair.transform(request)
        assert fair.astype(expected.dtypes).equals(expected[:rows])
    with pytest.raises(InputError, match="equally long columns"):
        repair.transform({"sex": ["f"], "pay": [1, 2]})


@pytest.mark.parametrize("discretizer", ["auto", "grid", TreeDiscretizer(150)])
def test_a_saved_model_holds_no_extreme_of_one_row(discretizer, tmp_path):
    table, y = X[["sex", "pay"]][:400].copy(), Y[:400]
    table.loc[:1, "pay"] = extremes = [98765.25, -4321.75]
    TVRepair("sex", discretizer=discretizer).fit(table, y).save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as saved:
        names = [name for name in saved.namelist() if name.endswith(".npy")]
        arrays = [np.load(io.BytesIO(saved.read(name))) for name in names]
    assert not any(np.isin(array, extremes).any() for array in arrays)
