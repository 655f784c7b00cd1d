"""Accuracy and fairness on real data, beside fairlearn and AIF360."""

import argparse
import re
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.peers import GROUP
from benchmarks.quality.methods import PREDICTORS, PREPROCESSORS
from benchmarks.quality.tasks import TASKS, Task


def new_model(kind: str, seed: int) -> Pipeline:
    if kind == "boosted":
        return Pipeline([("model", HistGradientBoostingClassifier(random_state=seed))])
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_include="category")),
        remainder=make_pipeline(SimpleImputer(), StandardScaler()),
    )
    return Pipeline([("encoder", encoder), ("model", LogisticRegression(max_iter=1000))])


def scores(predicted: Any, truth: pd.Series, group: pd.Series, constraint: str) -> dict[str, float]:
    """Accuracy, and the gap in acceptance: overall, or the larger of those within each label."""
    within = truth if constraint == "equalized_odds" else np.zeros(len(truth))
    rates = pd.Series(predicted, truth.index).groupby([within, group]).mean().unstack()
    return {"accuracy": np.mean(predicted == truth), "gap": np.ptp(rates.to_numpy(), axis=1).max()}


def run(
    task: Task, constraint: str, seed: int, pattern: str, kinds: list[str]
) -> Iterator[dict[str, Any]]:
    rows = task.split(seed)
    (train, test), (y, truth), (second, second_truth) = (
        [own.iloc[at] for at in rows] for own in (task.X, task.y, task.second)
    )
    for method, prepare in PREPROCESSORS[constraint].items():
        if not re.search(pattern, method):
            continue
        start = time.perf_counter()
        data = prepare(train, y, test, seed)
        shared = {"method": method, "seconds": time.perf_counter() - start}
        adversary = new_model("boosted", seed).fit(data.train, train[GROUP])
        shared["auc"] = roc_auc_score(test[GROUP], adversary.predict_proba(data.test)[:, 1])
        shared["certificate"] = data.certify(truth) if data.certify else np.nan
        for kind in kinds:
            model = new_model(kind, seed).fit(data.train, y, model__sample_weight=data.weights)
            reused = new_model(kind, seed).fit(data.train, second).score(data.test, second_truth)
            measured = scores(model.predict(data.test), truth, test[GROUP], constraint)
            yield {**shared, "model": kind, **measured, "second": reused}
    for method, predict in PREDICTORS.items():
        for kind in kinds if re.search(pattern, method) else []:
            start = time.perf_counter()
            predicted = predict(new_model(kind, seed), constraint, train, y, test, seed)
            shared = {"method": method, "seconds": time.perf_counter() - start, "model": kind}
            yield shared | scores(predicted, truth, test[GROUP], constraint)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality", description=__doc__)
    parser.add_argument("tasks", nargs="*", help=f"of {', '.join(TASKS)}; by default all at hand")
    parser.add_argument("--data", type=Path, help="the folder with acs/, compas/ and german/")
    parser.add_argument("--constraint", choices=PREPROCESSORS, default="demographic_parity")
    parser.add_argument(
        "--seeds", type=int, default=3, help="splits; the first is Adult's official one"
    )
    parser.add_argument(
        "--methods", default="", help="only the methods whose name has this pattern"
    )
    parser.add_argument(
        "--models", nargs="+", choices=["boosted", "linear"], default=["boosted", "linear"]
    )
    parser.add_argument("-o", "--output", type=Path, default=Path("results/quality.csv"))
    options = parser.parse_args()
    at_hand = [name for name in TASKS if options.data or name.startswith("adult")]
    if unknown := set(options.tasks) - set(at_hand):
        parser.error(f"{', '.join(unknown)}: choose from {', '.join(at_hand)}, or give --data")
    warnings.simplefilter("ignore")
    options.output.parent.mkdir(parents=True, exist_ok=True)
    tables = []
    for name in options.tasks or at_hand:
        task = TASKS[name](options.data)
        tables.append(
            pd.DataFrame(
                {"task": name, "seed": seed, **row}
                for seed in range(options.seeds)
                for row in run(task, options.constraint, seed, options.methods, options.models)
            )
        )
        means = (
            tables[-1]
            .drop(columns=["task", "seed"])
            .groupby(["model", "method"], sort=False)
            .mean()
        )
        means = means.sort_index(level=0, sort_remaining=False).round(4)
        print(f"\n{name}", means.to_string(na_rep=""), sep="\n", flush=True)
        pd.concat(tables).to_csv(options.output, index=False)


if __name__ == "__main__":
    main()
