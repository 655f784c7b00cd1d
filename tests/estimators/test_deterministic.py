import subprocess
import sys
import warnings
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression

from tests.tables import people, wide, written_tv
from tvrepair import ScoreDiscretizer, TreeDiscretizer, TVRepair, load
from tvrepair.errors import InfeasibleError, InputError
from tvrepair.fitted.cells.saved_cells import decode_cells, encode_cells

X, Y = wide()
NEW, NEW_Y = wide(2000, seed=1)
NUMBERS = ["sex", "pay", "age"]


def deterministic(**options):
    options = {"discretizer": "score", "objective": "accuracy"} | options
    return TVRepair("sex", deterministic=True, **options)


@cache
def fitted(discretizer="score", blind=False):
    repair = deterministic(discretizer=discretizer, blind=blind).fit(X, Y)
    return repair, repair.transform(NEW)


def is_monotone(scores, outputs, groups):
    table = pd.DataFrame({"score": scores, "output": outputs}).sort_values("score")
    return table.groupby(groups, observed=True).output.is_monotonic_increasing.all()


@given(
    st.lists(st.integers(0, len(NEW) - 1), min_size=1, max_size=80),
    st.sampled_from([pd.DataFrame, pl.from_pandas, pa.Table.from_pandas]),
    st.sampled_from(["score", "tree"]),
    st.booleans(),
)
def test_a_row_gets_one_output_in_any_batch_and_container(rows, container, discretizer, blind):
    repair, whole = fitted(discretizer, blind)
    output = repair.transform(container(NEW.iloc[rows * 2].reset_index(drop=True)))
    output = output if isinstance(output, pd.DataFrame) else output.to_pandas()
    expected = whole.iloc[rows * 2].reset_index(drop=True)
    pd.testing.assert_frame_equal(output, expected, check_dtype=False, check_categorical=False)


@pytest.mark.parametrize("blind", [False, True])
def test_seeds_ids_and_refits_change_nothing(blind):
    again = deterministic(blind=blind, random_state=7).fit(X[::-1], Y[::-1])
    assert again.transform(NEW, row_ids=np.arange(len(NEW))).equals(fitted("score", blind)[1])


def test_another_process_gives_the_same_outputs(tmp_path):
    repair, expected = fitted("score", True)
    repair.save(tmp_path / "model")
    NEW.drop(columns="sex").to_parquet(tmp_path / "rows.parquet")
    program = (
        "import pandas, tvrepair; rows = pandas.read_parquet('rows.parquet'); "
        "tvrepair.load('model').transform(rows).to_parquet('out.parquet')"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert pd.read_parquet(tmp_path / "out.parquet").equals(expected)


@given(
    st.integers(0, 1000),
    st.sampled_from(["demographic_parity", "equal_opportunity", "equalized_odds"]),
    st.sampled_from(["tv", "accuracy"]),
    st.sampled_from([0.0, 0.05]),
)
def test_within_a_group_a_higher_score_never_gets_a_lower_output(seed, constraint, objective, rho):
    table, y = wide(1500, seed)
    model = LogisticRegression().fit(table[NUMBERS[1:]], y)
    options = {"constraint": constraint, "objective": objective, "rho": rho}
    repair = deterministic(discretizer=ScoreDiscretizer(8, model), **options)
    output = repair.fit_transform(table[NUMBERS], y)
    scores = model.predict_proba(NEW[NUMBERS[1:]])[:, 1]
    assert is_monotone(scores, repair.transform(NEW[NUMBERS]).score, NEW.sex)
    compared = {"demographic_parity": [y >= 0], "equal_opportunity": [y == 1]}
    each = compared.get(constraint, [y == 0, y == 1])
    worst = max(written_tv(output[rows], table.sex[rows]) for rows in each)
    assert worst <= rho + 0.02 and worst == pytest.approx(repair.plan_.disparity)


@pytest.mark.parametrize("blind", [False, True])
@pytest.mark.parametrize(
    ("options", "y"),
    [
        ({"discretizer": TreeDiscretizer(12)}, Y),
        ({"discretizer": "auto", "objective": "tv"}, None),
        ({"discretizer": "grid", "objective": "tv", "columns": ["pay", "age"]}, None),
        ({"discretizer": KMeans(6, random_state=0), "columns": ["pay", "age"]}, Y),
        ({}, X.test.fillna(0) + X.age / 50),
        ({}, X.age // 20 + Y),
    ],
    ids=["tree", "no target", "grid", "custom", "regression", "classes"],
)
def test_every_kind_of_cell_and_target_writes_what_it_planned(options, y, blind):
    repair = deterministic(blind=blind, **options)
    output = repair.fit_transform(X, y)
    assert written_tv(output, X.sex) == pytest.approx(repair.plan_.disparity)
    assert repair.plan_.disparity == pytest.approx(repair.written_.worst)
    assert repair.plan_.disparity <= 0.02 < repair.summary().tv_before
    changed = pd.util.hash_pandas_object(output) != pd.util.hash_pandas_object(repair.discretize(X))
    assert changed.mean() == pytest.approx(repair.summary().moved)
    assert len(output.drop_duplicates()) >= 4


@pytest.mark.parametrize("blind", [False, True])
def test_parity_holds_within_given_values(blind):
    repair = deterministic(given=["town"], blind=blind)
    output = repair.fit_transform(X, Y)
    assert output.town.equals(X.town)
    assert max(written_tv(own, X.sex[own.index]) for _, own in output.groupby("town")) <= 0.02
    if not blind:
        scores = repair.explain(NEW).score
        assert is_monotone(scores, repair.transform(NEW).score, [NEW.sex, NEW.town])


def test_a_reference_group_and_rules_on_moves_are_kept():
    options = {"reference": "m", "allowed": {"score": "up"}, "columns": NUMBERS[1:]}
    repair = deterministic(discretizer=ScoreDiscretizer(8, LogisticRegression()), **options)
    step = repair.fit(X, Y).transform(NEW).score - repair.discretize(NEW).score
    assert (step >= 0).all() and step[NEW.sex == "f"].any() and not step[NEW.sex == "m"].any()


def test_explain_gives_the_band_before_and_after():
    repair, output = fitted()
    told, bands = repair.explain(NEW), repair.representatives().score.to_numpy()
    assert (bands[told.cell] == repair.discretize(NEW).score).all()
    assert (bands[told.cell_after] == output.score).all()
    assert (told.chance == (told.cell != told.cell_after)).all() and told.chance.any()
    assert (told.rule.astype(str) == told.rule_after.astype(str)).equals(told.chance == 0)


def test_another_rho_needs_no_table(tmp_path):
    fitted()[0].save(tmp_path / "model")
    relaxed = load(tmp_path / "model").with_rho(0.1)
    assert relaxed.transform(NEW).equals(deterministic(rho=0.1).fit(X, Y).transform(NEW))
    assert relaxed.plan_.disparity == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize("discretizer", ["auto", "exact", "score"])
def test_too_many_equal_rows_are_refused_with_the_rho_that_works(discretizer):
    table, y = people()
    table = table[["sex"]].assign(long=table.hours > 30)
    with pytest.raises(InfeasibleError, match="too many rows are equal") as caught:
        deterministic(discretizer=discretizer).fit(table, y)
    rho = caught.value.smallest_rho
    assert f"rho={rho:g}" in str(caught.value)
    with warnings.catch_warnings(action="error"):
        output = deterministic(discretizer=discretizer, rho=rho).fit_transform(table, y)
    assert written_tv(output, table.sex) == pytest.approx(rho, abs=0.02)


def test_a_saved_model_with_cuts_out_of_order_is_refused():
    saved = encode_cells(fitted()[0].cells_)
    cuts = saved["refinement"]
    cuts["floors"] = cuts["floors"][::-1]
    with pytest.raises(ValueError, match="input cells do not fit"):
        decode_cells(saved)


def test_bad_options_are_named():
    with pytest.raises(InputError, match="`deterministic` must be True, False or 'auto'"):
        TVRepair("sex", deterministic="yes").fit(X)
    with pytest.raises(InputError, match="past the limit of 5,000"):
        deterministic(discretizer="exact").fit(*wide(6000))
