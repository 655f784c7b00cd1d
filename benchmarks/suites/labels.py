"""Fair models from repaired labels, against fairlearn's reduction with the same LightGBM."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier

from benchmarks.case import Case, Contest
from benchmarks.peers import GROUP
from benchmarks.tables import census
from tvrepair import FairClassifier, LabelRepair

GRADIENT = "fairlearn ExponentiatedGradient"
BARE = "the bare estimator"
Model = Callable[[], LGBMClassifier]


def _fit(model: Model, X: pd.DataFrame, y: np.ndarray) -> FairClassifier:
    return FairClassifier(model(), GROUP, random_state=0).fit(X, y)


def _resample(model: Model, X: pd.DataFrame, y: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
    return LabelRepair(GROUP, random_state=0).fit_resample(X, y)


def _reduction(model: Model, X: pd.DataFrame, y: np.ndarray) -> Any:
    from fairlearn.reductions import DemographicParity, ExponentiatedGradient

    peer = ExponentiatedGradient(model(), DemographicParity())
    return peer.fit(X.drop(columns=GROUP), y, sensitive_features=X[GROUP])


def _check_fair(predicted: np.ndarray, X: pd.DataFrame, y: np.ndarray) -> None:
    """Without a repair the gap is about 0.18, and the commoner label is 76% accurate."""
    gap = np.ptp(pd.Series(predicted).groupby(X[GROUP]).mean())
    assert gap < 0.03 + 2 / np.sqrt(len(X)) and np.mean(predicted == y) > 0.8, gap


def _training(ours: Callable[..., Any], model: Model, rows: int, has_peer: bool = True) -> Contest:
    """Without the peer, the other side is one fit of the model."""
    import fairlearn.reductions  # noqa: F401  (its import is no part of its time)

    (X, y), (new, truth) = census(rows), census(min(rows, 30_000), seed=1)
    features, unseen = X.drop(columns=GROUP), new.drop(columns=GROUP)

    def check(answer: Any, peer: Any) -> None:
        fitted = answer if ours is _fit else model().fit(*answer)
        _check_fair(fitted.predict(unseen), new, truth)
        if has_peer and peer is not None:
            _check_fair(peer.predict(unseen, random_state=0), new, truth)

    peer = partial(_reduction, model, X, y) if has_peer else lambda: model().fit(features, y)
    return Contest(partial(ours, model, X, y), peer, check)


def _predicting(model: Model, fitted_rows: int, rows: int, against: str) -> Contest:
    X, y = census(fitted_rows)
    new, fair = census(rows, seed=1)[0].drop(columns=GROUP), _fit(model, X, y)
    peer = fair.estimator_ if against == BARE else _reduction(model, X, y)

    def check(ours: np.ndarray, theirs: np.ndarray) -> None:
        assert np.array_equal(ours, fair.estimator_.predict(new)) and len(theirs) == rows
        assert rows == 1 or np.mean(ours == theirs) > 0.85

    return Contest(partial(fair.predict, new), partial(peer.predict, new), check)


def cases(quick: bool) -> Iterator[Case]:
    few_trees = {"n_estimators": 15, "learning_rate": 0.3, "n_jobs": 1} if quick else {}
    model = partial(LGBMClassifier, verbosity=-1, **few_trees)
    short, batch = (4_000, 1_000) if quick else (30_000, 100_000)
    for name, ours, targets in (
        ("FairClassifier.fit, LightGBM", _fit, (2.5, 8)),
        ("LabelRepair.fit_resample", _resample, (6, 30)),
    ):
        for rows, target in zip([short] if quick else [short, 1_000_000], targets, strict=False):
            yield Case(
                f"{name}, {rows:,} Adult rows",
                GRADIENT,
                partial(_training, ours, model, rows, has_peer=ours is _fit or not quick),
                target=target,
                same_peer=f"{rows} rows",
                series=name,
                size=rows,
            )
        if not quick:
            setup = partial(_training, ours, model, 100_000, has_peer=False)
            title = f"{name}, 100,000 Adult rows"
            yield Case(title, "one fit of LightGBM", setup, series=name, size=100_000)
    predictions = [(batch, BARE, 1 / 1.2), (batch, GRADIENT, 2), (1, GRADIENT, 2)]
    for rows, against, target in predictions[:1] if quick else predictions:
        yield Case(
            f"FairClassifier.predict, {'one row' if rows == 1 else f'{rows:,} rows'}",
            against,
            partial(_predicting, model, short, rows, against),
            target=target,
        )
