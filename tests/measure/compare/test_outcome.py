"""`compare` with a label, against pandas and a table whose gaps are known."""

import numpy as np
import pandas as pd
import pytest

from tvrepair import SwapRepair, compare


@pytest.fixture
def X():
    """The label follows `north`, which nine men and one woman in ten have."""
    random = np.random.default_rng(0)
    male = random.random(4000) < 0.5
    north = random.random(4000) < np.where(male, 0.9, 0.1)
    rich = random.random(4000) < np.where(north, 0.95, 0.05)
    return pd.DataFrame(
        {
            "sex": np.where(male, "m", "f"),
            "area": np.where(north, "north", "south"),
            "w": random.uniform(1, 3, 4000),
            "rich": np.where(rich, "yes", "no"),
        }
    )


def test_rates_by_column_and_the_gap_on_raw_rows(X):
    fair = SwapRepair("sex", random_state=0).fit_transform(X, "rich", "w")
    found = compare(X, fair, sensitive="sex", label="rich", sample_weight="w")
    area, model = found.columns["area"], found.outcome.model
    assert area.shift.tv < 0.02
    for table, rates in ((X, area.rates.before), (fair, area.rates.after)):
        expected = ((X.rich == "yes") * table.w).groupby(table.area).sum()
        expected /= table.w.groupby(table.area).sum()
        assert dict(zip(area.bars, rates, strict=True)) == pytest.approx(dict(expected))
    assert found.outcome.after == pytest.approx(np.average(X.rich == "yes", weights=fair.w))
    assert (model.original, model.raw, model.repaired) == pytest.approx((0.8, 0.8, 0), abs=0.07)
    assert f"{model.raw:.3f} on raw rows" in str(found) and "label 'yes'" in str(found)


def test_labels_that_are_real_missing_or_repaired(X):
    pay = np.where(X.index < 10, np.nan, X.w)
    found = compare(X, X[["area"]], label=pay).outcome
    assert (found.favourable, found.model) == (None, None)
    assert found.before == found.after == pytest.approx(np.nanmean(pay))
    found = compare(X, X.assign(rich="no"), label="rich", pos_label="no").outcome
    assert (found.before, found.after) == (pytest.approx((X.rich == "no").mean()), 1)


def test_the_labels_of_a_few_rows_are_not_shown(X):
    X.loc[:2, "area"] = "island"
    area = compare(X, X, label="rich").columns["area"]
    assert area.rates.before[-1] is None and compare(X, X).outcome is None
