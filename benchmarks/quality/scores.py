"""`ScoreRepair` beside EquiPy and `ThresholdOptimizer`. All three read the group at the decision.

    python -m benchmarks.quality.scores adult regression
    python -m benchmarks.quality.scores tasks --data FOLDER --tables docs/tables

Each is fitted on out-of-fold scores of the training rows, and applied to LightGBM's test scores.
"""

from functools import partial

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.base import BaseEstimator
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import KFold, cross_val_predict

from benchmarks.peers import GROUP
from benchmarks.quality import models
from benchmarks.quality.figures import figures, impact_ratio, largest_gap, shown
from benchmarks.quality.models import LIGHTGBM, Predicted, Scored, blind, by_score
from benchmarks.quality.parts import Bench, Rows, run
from benchmarks.quality.tasks import HEADLINE_TASK, TASKS, Split
from tvrepair import FairRegressor, ScoreRepair

RATES = np.arange(5, 96) / 100
SPLITS = 3
_FOLDS = KFold(5, shuffle=True, random_state=0)
_HOURS = "hours_per_week"


def _scored(split: Split, train: np.ndarray, test: np.ndarray) -> Scored:
    return Scored(split.train[[GROUP]].assign(score=train), split.test[[GROUP]].assign(score=test))


def model_scores(split: Split, seed: int) -> Scored:
    known = blind(split.train)
    train = cross_val_predict(models.new_model(), known, split.y, cv=_FOLDS, method="predict_proba")
    return _scored(split, train[:, 1], models.unrepaired(split, seed).scores)


def score_repair(scored: Scored, **goal: float) -> np.ndarray:
    return ScoreRepair(GROUP, **goal).fit(scored.train).transform(scored.test)["score"].to_numpy()


def equipy(scored: Scored) -> np.ndarray:
    from equipy.fairness import FairWasserstein

    peer = FairWasserstein()
    peer.fit(scored.train.score.to_numpy(), scored.train[[GROUP]])
    return peer.transform(scored.test.score.to_numpy(), scored.test[[GROUP]])


class _AsScored(BaseEstimator):
    """A model whose one feature is its score."""

    def fit(self, X: pd.DataFrame, y: pd.Series) -> "_AsScored":
        self.fitted_ = True
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return X.score.to_numpy()


def threshold_optimizer(scored: Scored, y: pd.Series, seed: int) -> Predicted:
    from fairlearn.postprocessing import ThresholdOptimizer

    train, test = scored
    peer = ThresholdOptimizer(estimator=_AsScored(), predict_method="predict")
    peer.fit(train, y, sensitive_features=train[GROUP])
    return Predicted(peer.predict(test, sensitive_features=test[GROUP], random_state=seed))


REPAIRS = {
    "No repair": lambda scored: scored.test.score.to_numpy(),
    "`ScoreRepair`": score_repair,
    "`ScoreRepair`, `ratio=0.8`": partial(score_repair, ratio=0.8),
    "EquiPy": equipy,
}
THRESHOLDS = "fairlearn `ThresholdOptimizer`"


def _detail(scores: np.ndarray, test: pd.DataFrame) -> dict[str, float]:
    return {
        "Largest gap": largest_gap(scores, test[GROUP]),
        "Least ratio": min(impact_ratio(scores, test[GROUP], rate) for rate in RATES),
        "Untouched": np.mean(scores == test.score),
    }


def adult(bench: Bench) -> Rows:
    split, scored = bench.split(HEADLINE_TASK), bench.peer(model_scores, HEADLINE_TASK)
    columns = ["Accuracy", "AUC", "Gap", "Largest gap", "Least ratio", "Untouched"]
    yield ["Method", *columns]
    for name, repair in REPAIRS.items():
        scores = repair(scored)
        found = figures(by_score(scores), split) | _detail(scores, scored.test)
        yield [name, *shown(pd.Series(found), columns)]
    found = figures(threshold_optimizer(scored, split.y, 0), split)
    yield [THRESHOLDS, *shown(pd.Series(found), columns)]


def tasks(bench: Bench) -> Rows:
    """Each method's accuracy, with its gap."""
    yield ["Task", "`ScoreRepair`", "EquiPy", THRESHOLDS]
    for task in bench.tasks([task for task in TASKS if task != HEADLINE_TASK]):
        runs = []
        for seed in range(1 if bench.is_official(task) else SPLITS):
            split, scored = bench.split(task, seed), bench.peer(model_scores, task, seed)
            each = [by_score(repair(scored)) for repair in (score_repair, equipy)]
            each.append(threshold_optimizer(scored, split.y, seed))
            runs += [figures(predicted, split) | {"at": at} for at, predicted in enumerate(each)]
        means = pd.DataFrame(runs).groupby("at").mean()
        yield [f"`{task}`", *(f"{row.Accuracy:.1%} ({row.Gap:.3f})" for row in means.itertuples())]


def regression(bench: Bench) -> Rows:
    """Adult's hours of work, by sex. `ThresholdOptimizer` takes no real target."""
    train, _, test, _ = bench.split(HEADLINE_TASK)
    split = Split(
        train.drop(columns=_HOURS), train[_HOURS], test.drop(columns=_HOURS), test[_HOURS]
    )
    model, known, unseen = LGBMRegressor(**LIGHTGBM), blind(split.train), blind(split.test)
    fair = FairRegressor(model, GROUP, random_state=0).fit(split.train, split.y)
    out_of_fold = cross_val_predict(model, known, split.y, cv=_FOLDS)
    scored = _scored(split, out_of_fold, model.fit(known, split.y).predict(unseen))
    found = {name: repair(scored) for name, repair in REPAIRS.items()}
    found["`FairRegressor`, which reads no group"] = fair.predict(unseen)
    columns = ["Root mean squared error", "Largest gap", "Least ratio", "Untouched"]
    yield ["Method", *columns]
    for name, hours in found.items():
        error = {columns[0]: root_mean_squared_error(split.truth, hours)}
        yield [name, *shown(pd.Series(error | _detail(hours, scored.test)), columns)]


if __name__ == "__main__":
    run("scores", [adult, tasks, regression], __doc__, None)
