"""What is measured of one method on one split. Nothing here uses tvrepair's own figures, except
the certificate."""

import time
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from benchmarks.peers import GROUP, one_hot
from benchmarks.quality.methods import ODDS, PARITY, Method, Prepared
from benchmarks.quality.tasks import Task

ADVERSARIES = ("boosted", "forest", "neighbours")
_ROWS = 10_000  # that each tree of the forest learns from, and that neighbours are sought among


def _encoder(of_categories: Any) -> ColumnTransformer:
    return make_column_transformer(
        (of_categories, make_column_selector(dtype_include="category")),
        remainder=make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()),
    )


def new_model(kind: str, seed: int) -> Pipeline:
    if kind == "boosted":
        return Pipeline([("model", HistGradientBoostingClassifier(random_state=seed))])
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    if kind == "linear":
        model = LogisticRegression(max_iter=1000)
    elif kind == "neighbours":
        model = KNeighborsClassifier(25, algorithm="brute")
    else:
        encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
        model = RandomForestClassifier(60, random_state=seed)
    return Pipeline([("encoder", _encoder(encoder)), ("model", model)])


def adversary_auc(
    kind: str, data: Prepared, known: pd.Series, hidden: pd.Series, seed: int
) -> float:
    """A model learns the groups of the prepared training rows, and guesses those of the others."""
    model, rows = new_model(kind, seed), slice(_ROWS if kind == "neighbours" else None)
    if kind == "forest":
        model.set_params(model__max_samples=min(_ROWS, len(known)))
    model.fit(data.train.iloc[rows], known.iloc[rows])
    return roc_auc_score(hidden, model.predict_proba(data.test)[:, 1])


def values_unchanged(table: pd.DataFrame, prepared: pd.DataFrame) -> float:
    """The share of values that are as they were. A category that was one-hot encoded is unchanged
    if all its indicators are, and a column that is gone has changed."""
    shares = []
    for name in table.columns.drop(GROUP):
        old = table[[name]] if name in prepared else one_hot(table[[name]])
        if not old.columns.isin(prepared.columns).all():
            shares.append(0.0)
            continue
        old, new = old.to_numpy(object), prepared[old.columns].to_numpy(object)
        shares.append(((old == new) | (pd.isna(old) & pd.isna(new))).all(axis=1).mean())
    return float(np.mean(shares))


def acceptance_gap(predicted: Any, truth: pd.Series, group: pd.Series, constraint: str) -> float:
    """Between the groups overall or, under equalized odds, the larger gap within a label."""
    within = truth if constraint == ODDS else np.zeros(len(truth))
    rates = pd.Series(predicted, truth.index).groupby([within, group]).mean().unstack()
    return float(np.ptp(rates.to_numpy(), axis=1).max())


def measure(task: Task, constraint: str, method: Method, seed: int, full: bool) -> dict[str, float]:
    """`full` adds a linear model and the second target."""
    rows = task.split(seed)
    (train, test), (y, truth), (second, second_truth) = (
        [whole.iloc[at] for at in rows] for whole in (task.X, task.y, task.second)
    )
    kinds = ["boosted", "linear"] if full else ["boosted"]
    found, predictions, start = {}, {}, time.process_time()
    if method.predict:
        for kind in kinds:
            model = new_model(kind, seed)
            predictions[kind] = method.predict(model, constraint, train, y, test, seed)
            found.setdefault("seconds", time.process_time() - start)
    else:
        data = Prepared(*method.prepare(train, y, test, seed))
        found["seconds"] = time.process_time() - start
        if GROUP in data.train or (len(data.train), len(data.test)) != (len(train), len(test)):
            raise ValueError(f"{method.name} must return every row, without the column {GROUP!r}.")
        found["unchanged"] = values_unchanged(train, data.train)
        found["certificate"] = data.certify(truth) if data.certify else np.nan
        for kind in kinds:
            model = new_model(kind, seed).fit(data.train, y, model__sample_weight=data.weights)
            chances = model.predict_proba(data.test)[:, 1]
            predictions[kind] = (chances > 0.5).astype(int)
            found[f"{kind} auc"] = roc_auc_score(truth, chances)
        if full:
            reused = new_model("boosted", seed).fit(data.train, second)
            found["second"] = reused.score(data.test, second_truth)
        if constraint == PARITY:
            for kind in ADVERSARIES:
                found[f"{kind} adversary"] = adversary_auc(
                    kind, data, train[GROUP], test[GROUP], seed
                )
    for kind, predicted in predictions.items():
        found[f"{kind} accuracy"] = np.mean(predicted == truth)
        found[f"{kind} gap"] = acceptance_gap(predicted, truth, test[GROUP], constraint)
    return found
