"""What a summary says of the original table, against the rows that the repair writes."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tvrepair import TVRepair, compare, load
from tvrepair.datasets import load_adult
from tvrepair.errors import RepairWarning
from tvrepair.measure.compare.original import widest_column

pytestmark = pytest.mark.filterwarnings("ignore::tvrepair.errors.RepairWarning")


@pytest.fixture(scope="module")
def adult():
    return load_adult("test").drop(columns="fnlwgt")


@pytest.mark.parametrize(
    "options",
    [
        {"sensitive": "sex"},
        {"sensitive": "sex", "columns": ["education_num", "relationship"], "discretizer": "exact"},
        {"sensitive": "sex", "objective": "accuracy", "blind": True},
        {"sensitive": ["sex", "race"], "across": "each", "rho": 0.05},
    ],
)
def test_the_summary_foretells_the_comparison(adult, options):
    repair = TVRepair(**options, random_state=0)
    fair = repair.fit_transform(adult, "income")
    for own, written in [(repair, fair), (loose := repair.with_rho(1), loose.transform(adult))]:
        summary, found = own.summary(), compare(adult, written)
        assert summary.constant == found.constant
        assert all(
            lost.share <= found.lost[name].share + 1e-9 for name, lost in summary.lost.items()
        )
    assert summary.rewritten == pytest.approx(1 - found.rows_unchanged, abs=0.002)
    assert summary.lost.keys() == found.lost.keys()
    assert all(lost.share == pytest.approx(found.lost[n].share) for n, lost in summary.lost.items())


def test_a_column_that_the_cells_hide_gives_the_larger_figure():
    random = np.random.default_rng(1)
    X = pd.DataFrame(random.normal(size=(4000, 4))).add_prefix("x")
    X["sex"] = random.choice(["f", "m"], 4000)
    X["copy"] = X.sex.str.upper()
    y = X.x0 + random.normal(size=4000) > 0
    summary = TVRepair("sex", discretizer="score").fit(X, y).summary()
    assert summary.tv_before < 0.2 and summary.widest_column == ("copy", pytest.approx(1))
    assert "'copy' alone has 1.0000" in str(summary)


def test_a_tiny_group_does_not_set_the_gap_of_a_column():
    random = np.random.default_rng(1)
    X = pd.DataFrame(random.normal(size=(3000, 4)), columns=list("abcd"))
    X["g"] = np.where(X.index < 10, "tiny", random.choice(["f", "m"], 3000))
    X["flag"] = np.where(X.g == "tiny", 2, random.random(3000) < np.where(X.g == "f", 0.3, 0.6))
    rates = X.flag.groupby(X.g).mean()
    found = widest_column(TVRepair("g").fit(X).fitted_, beyond=0)
    assert found == ("flag", pytest.approx(rates.m - rates.f))


def test_the_noise_of_a_sample_is_not_blamed_on_a_column():
    random = np.random.default_rng(1)
    X = pd.DataFrame(random.normal(size=(60_000, 5))).assign(g=random.integers(2, size=60_000))
    assert widest_column(TVRepair("g").fit(X).fitted_, beyond=0) is None
    X[3] += 0.5 * X.g
    assert widest_column(TVRepair("g").fit(X).fitted_, 0) == (3, pytest.approx(0.2, abs=0.03))


def test_erasing_a_common_value_without_labels_names_the_swap(adult):
    X = adult.drop(columns="income")
    with pytest.warns(RepairWarning, match="cells erase values of .* use SwapRepair"):
        TVRepair("sex").fit(X)
    measured = pd.DataFrame(np.random.default_rng(1).normal(size=(len(X), 5))).assign(sex=X.sex)
    with warnings.catch_warnings(action="error"):
        TVRepair("sex").fit(X, adult.income)
        TVRepair("sex", columns=["race"]).fit(X)
        assert TVRepair("sex").fit(measured).summary().lost


def test_a_saved_model_gives_the_same_summary_and_an_old_one_claims_nothing(adult, tmp_path):
    repair = TVRepair("sex", constraint="equalized_odds", rho=0.1).fit(adult[:3000], "income")
    repair.save(tmp_path / "model")
    found = json.dumps(load(tmp_path / "model").summary().to_dict())
    assert found == json.dumps(repair.summary().to_dict())
    old = load(Path(__file__).parents[2] / "saved" / "v1-tree.tvr").summary()
    assert old.widest_column is None and not old.lost and "of rows differ" in str(old)
