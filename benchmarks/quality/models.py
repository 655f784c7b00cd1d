"""Ways to a fair model that reads raw rows without their group. Each trains the same LightGBM."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from numpy.typing import ArrayLike

from benchmarks import peers
from benchmarks.peers import GROUP
from benchmarks.quality import methods
from benchmarks.quality.tasks import Split
from tvrepair import FairClassifier, LabelRepair

LIGHTGBM = {"verbosity": -1, "n_jobs": 1}
GRID = 25


class Predicted(NamedTuple):
    """For each test row, its chance of being accepted, which only a lottery has between 0 and 1,
    and its score if there is one. `tried` has the scores of every model of a search."""

    accepted: np.ndarray
    scores: np.ndarray | None = None
    tried: tuple[np.ndarray, ...] = ()


class Scored(NamedTuple):
    """Tables of the columns "score" and `GROUP`."""

    train: pd.DataFrame
    test: pd.DataFrame


def new_model() -> LGBMClassifier:
    return LGBMClassifier(**LIGHTGBM)


def blind(table: pd.DataFrame) -> pd.DataFrame:
    return table.drop(columns=GROUP)


def chances(model: Any, rows: Any) -> np.ndarray:
    """A search falls back on a constant model, which knows one class only."""
    return model.predict_proba(rows) @ model.classes_


def by_score(scores: ArrayLike) -> Predicted:
    return Predicted(np.asarray(scores) > 0.5, np.asarray(scores))


def trained_on(split: Split, labels: ArrayLike, weights: Any = None) -> Predicted:
    model = new_model().fit(blind(split.train), labels, sample_weight=weights)
    return by_score(chances(model, blind(split.test)))


def unrepaired(split: Split, seed: int) -> Predicted:
    return trained_on(split, split.y)


def repaired_labels(split: Split, seed: int) -> pd.Series:
    return LabelRepair(GROUP, random_state=seed).fit_resample(split.train, split.y)[1]


def label_repair(split: Split, seed: int) -> Predicted:
    return trained_on(split, repaired_labels(split, seed))


def fair_classifier(split: Split, seed: int, **goal: float) -> Predicted:
    model = FairClassifier(new_model(), GROUP, random_state=seed, **goal).fit(split.train, split.y)
    return by_score(chances(model, blind(split.test)))


def reweighing(split: Split, seed: int) -> Predicted:
    return trained_on(split, split.y, methods.reweighing(*split[:3], seed).weights)


def _relabelled_by(method: Any, split: Split) -> Predicted:
    features = blind(methods.numbers(split.train, split.test)[0])
    features.columns = [f"x{at}" for at in range(features.shape[1])]  # names that LightGBM takes
    rows = features, split.y, split.train[GROUP].astype("category")
    method.fit(*rows)
    return trained_on(split, method.transform(*rows)[1])


def massaging(split: Split, seed: int) -> Predicted:
    """It ranks with LightGBM, which serves it better than its default, naive Bayes."""
    method = peers.aequitas("massaging").Massaging("lightgbm.LGBMClassifier", **LIGHTGBM)
    return _relabelled_by(method, split)


def label_flipping(split: Split, seed: int) -> Predicted:
    """It aims at equal rates, and may change as many labels as that takes."""
    method = peers.aequitas("label_flipping").LabelFlipping(1.0, disparity_target=0, seed=seed)
    return _relabelled_by(method, split)


def exponentiated_gradient(split: Split, seed: int, model: Any = None) -> Predicted:
    """Its lottery is taken at its mean. Its score is the mean of its models' scores."""
    from fairlearn.reductions import DemographicParity, ExponentiatedGradient

    fair = ExponentiatedGradient(new_model() if model is None else model, DemographicParity())
    fair.fit(blind(split.train), split.y, sensitive_features=split.train[GROUP])
    tried = np.array([chances(each, blind(split.test)) for each in fair.predictors_])
    weights = fair.weights_[fair.predictors_.index].to_numpy()
    return Predicted(weights @ (tried > 0.5), weights @ tried, tuple(tried))


def grid_search(split: Split, seed: int, model: Any = None) -> Predicted:
    from fairlearn.reductions import DemographicParity, GridSearch

    fair = GridSearch(new_model() if model is None else model, DemographicParity(), grid_size=GRID)
    fair.fit(blind(split.train), split.y, sensitive_features=split.train[GROUP])
    tried = tuple(chances(each, blind(split.test)) for each in fair.predictors_)
    return by_score(tried[fair.best_idx_])._replace(tried=tried)


def oxonfair(split: Split, seed: int, model: Any = None, is_blind: bool = True) -> Predicted:
    """Its models learn from two thirds of the rows, and its thresholds from the rest."""
    from oxonfair import DataDict, FairPredictor, group_metrics
    from sklearn.base import clone

    train, y, test, _ = split
    known, unseen = (peers.one_hot(blind(t) if is_blind else t).to_numpy() for t in (train, test))
    cut, labels, groups = len(train) * 2 // 3, y.to_numpy(), train[GROUP].to_numpy()
    model = new_model() if model is None else model
    fair = FairPredictor(
        clone(model).fit(known[:cut], labels[:cut]),
        DataDict(labels[cut:], known[cut:], groups[cut:]),
        inferred_groups=clone(model).fit(known[:cut], groups[:cut]) if is_blind else False,
    )
    fair.fit(group_metrics.accuracy, group_metrics.demographic_parity, 0.005)
    rows = DataDict(np.zeros(len(test)), unseen, test[GROUP].to_numpy())
    return Predicted(np.asarray(fair.predict(rows)))
