"""The default cells of a narrow table follow the label."""

import numpy as np
import pandas as pd
import pytest

from tvrepair import TVRepair


def narrow(rows=4000):
    random = np.random.default_rng(3)
    return pd.DataFrame(
        {
            "sex": random.choice(["f", "m"], rows),
            "pay": random.normal(size=rows),
            "days": np.where(random.random(rows) < 0.1, np.nan, random.integers(0, 400, rows)),
            "shop": random.choice([f"shop {number}" for number in range(30)], rows),
        }
    )


LABELS = {
    "a band of one column": lambda X: X.days.between(100, 140),
    "a tail": lambda X: X.pay > 1.7,
    "missing": lambda X: X.days.isna(),
    "some categories": lambda X: X.shop.isin(["shop 3", "shop 17", "shop 22"]),
}


@pytest.mark.parametrize("objective", ["tv", "accuracy"])
@pytest.mark.parametrize("label", LABELS)
def test_the_cells_set_a_label_apart(label, objective):
    X = narrow()
    y = LABELS[label](X)
    cells = TVRepair("sex", objective=objective).fit(X, y).explain(X).cell
    guessed = y.groupby(cells).transform("mean") > 0.5
    assert guessed[y].mean() > 0.9 and guessed[~y].mean() < 0.02


def test_columns_that_say_nothing_of_the_label_keep_some_detail():
    X = narrow()
    fair = TVRepair("sex", rho=1, objective="tv").fit_transform(X, X.pay > 0)
    assert fair.days.corr(X.days) > 0.8 and fair.pay.corr(X.pay) > 0.8
