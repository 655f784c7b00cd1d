"""No row's score knows its own label or its person's, and few distinct records are still scored."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.tables import people
from tvrepair import SwapRepair
from tvrepair.table.adapter import as_table


def scores(X, y):
    fitted = SwapRepair("sex").fit(X, y).fitted_
    return fitted.score.predict(fitted.records.encoded(as_table(X)))


def panel(kind, random, count=200):
    """Each row's person, and the table."""
    years = {"long": 120, "uneven": random.integers(1, 30, count)}.get(kind, 12)
    person = np.repeat(np.arange(count), years)
    values = random.integers(5, size=(count, 3)) if kind == "coarse" else random.random((count, 4))
    X = pd.DataFrame(values).add_prefix("x").assign(sex=random.choice(["f", "m"], count))
    X = X.iloc[person].reset_index(drop=True)
    if kind == "changing":
        X = X.assign(year=X.index % 12, pay=random.random(len(X)))
    return person, X


@pytest.mark.parametrize("kind", ["copies", "long", "uneven", "coarse", "changing"])
def test_a_persons_label_of_noise_is_not_in_their_score(kind):
    random = np.random.default_rng(0)
    person, X = panel(kind, random)
    y = random.integers(2, size=200)[person]
    assert roc_auc_score(y, scores(X, y)[:, 0]) < 0.62


@pytest.mark.parametrize("classes", [2, 3])
def test_a_rows_score_stays_when_its_label_changes(classes):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"sex": random.choice(["f", "m"], 300), "x": random.random(300)})
    y = random.integers(classes, size=300)
    other = np.r_[(y[0] + 1) % classes, y[1:]]
    assert np.array_equal(scores(X, y)[0], scores(X, other)[0])


def test_a_class_of_one_row_is_unknown_to_that_rows_score():
    X = pd.DataFrame({"sex": ["f", "m"] * 50, "x": np.random.default_rng(0).random(100)})
    assert scores(X, np.r_[2, np.arange(99) % 2])[0, 2] < 0.005


@pytest.mark.parametrize("columns", [["hours"], ["hours", "school"]])
def test_few_distinct_records_get_their_own_rates(columns):
    X, y = people(4000)
    rates = y.groupby([X[name] for name in columns]).transform("mean")
    assert abs(scores(X[["sex", *columns]], y)[:, 0] - rates).mean() < 0.02
