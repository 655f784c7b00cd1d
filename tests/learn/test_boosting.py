"""The forest that we store predicts what the library that grew it predicts."""

import lightgbm
import numpy as np
import pandas as pd
import pytest

from tvrepair.discretize.fit import sample_for_cells
from tvrepair.discretize.options import CellOptions
from tvrepair.learn.boosting import boost
from tvrepair.table.batches import Source


def sample_of(X, y):
    source = Source(X, y)
    options = CellOptions.checked(source, sensitive="sex")
    return sample_for_cells(source.matched(options.roles, options.groups), options).merged()


@pytest.mark.parametrize("kind", ["two classes", "three classes", "real"])
def test_the_stored_forest_predicts_as_the_library_does(kind, monkeypatch):
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "sex": random.choice(["f", "m"], 900),
            "pay": np.where(random.random(900) < 0.2, np.nan, random.normal(size=900)),
            "job": random.choice(list("abcde"), 900),
            "age": random.integers(0, 500, 900),
        }
    )
    signal = X.pay.fillna(3) + (X.job < "c") + X.age / 400 + random.normal(0, 0.3, 900)
    y = {"two classes": signal > 1, "three classes": signal.clip(0, 2).round(), "real": signal}
    expected, train = [], lightgbm.train

    def watched(settings, data, *arguments, **more):
        matrix, model = data.data, train(settings, data, *arguments, **more)
        expected.append(model.predict(matrix).reshape(len(matrix), -1))
        return model

    monkeypatch.setattr(lightgbm, "train", watched)
    sample = sample_of(X, y[kind])
    forest = boost(sample, sample.features, 20)
    assert np.ptp(expected[0]) > 0.5
    if kind == "real":
        expected[0] = expected[0] * np.std(signal) + signal.mean()
    assert forest.predict(sample.data) == pytest.approx(expected[0], abs=1e-9)


def test_a_table_too_short_to_split_predicts_its_mean():
    X = pd.DataFrame({"sex": ["f", "m"] * 2, "x": [0, 0, 1, 1]})
    sample = sample_of(X, [0, 1, 1, 0])
    assert boost(sample, ["x"], 20).predict(sample.data) == pytest.approx(0.5)
