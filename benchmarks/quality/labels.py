"""Fair models from repaired labels, beside their peers, on raw test rows without the group.

python -m benchmarks.quality.labels adult
python -m benchmarks.quality.labels acs learners tasks ratio --data FOLDER
"""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.quality import methods, models
from benchmarks.quality.figures import (
    SELECTION_RATE,
    accuracy_and_gap,
    accuracy_at,
    auc_and_ratio,
    auc_at,
    figures,
    shown,
)
from benchmarks.quality.models import Predicted, blind
from benchmarks.quality.parts import Bench, Rows, run
from benchmarks.quality.tasks import TASKS, Split
from tvrepair.errors import InfeasibleError

RUNS, LONG_RUNS = 5, 3  # the national files are long, and their splits differ little
OURS = {"`FairClassifier`": models.fair_classifier, "`LabelRepair`": models.label_repair}
PEERS = {
    "No repair": models.unrepaired,
    "fairlearn `ExponentiatedGradient`": models.exponentiated_gradient,
    "fairlearn `GridSearch`": models.grid_search,
    "OxonFair, blind": models.oxonfair,
    "AIF360 `Reweighing`": models.reweighing,
    "aequitas `Massaging`": models.massaging,
    "aequitas `LabelFlipping`": models.label_flipping,
}
_COLUMNS = ["Accuracy", "AUC", "Gap", "Largest gap"]
_ACCURACY_SLACK = 0.003
_OFFICIAL_RUNS = 2  # in a table of all tasks, since there a seed changes only our own draws


def seeds_of(task: str) -> range:
    return range(LONG_RUNS if "national" in task else RUNS)


def peer_of(bench: Bench, method: Callable[[Split, int], Any], task: str, seed: int) -> Any:
    """On an official split, where a seed changes only our own draws, a peer runs once."""
    return bench.peer(method, task, 0 if bench.is_official(task) else seed)


def _by_method(bench: Bench, task: str) -> Rows:
    yield ["Method", *_COLUMNS]
    for name, method in (OURS | PEERS).items():
        if name.startswith("aequitas") and not find_spec("aequitas"):
            continue
        runs = []
        for seed in seeds_of(task):
            split = bench.split(task, seed)
            predicted = method(split, seed) if name in OURS else peer_of(bench, method, task, seed)
            runs.append(figures(predicted, split))
        yield [name, *shown(pd.DataFrame(runs).mean(), _COLUMNS)]


def adult(bench: Bench) -> Rows:
    return _by_method(bench, "adult-sex")


def acs(bench: Bench) -> Rows:
    return _by_method(bench, "acs-national-race")


def _learners() -> dict[str, Any]:
    from xgboost import XGBClassifier

    network = MLPClassifier((64,), early_stopping=True, random_state=0)
    return {
        "XGBoost": XGBClassifier(n_jobs=1, random_state=0),
        "Forest": RandomForestClassifier(min_samples_leaf=5, random_state=0),
        "Logistic": make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
        "Neural network": make_pipeline(StandardScaler(), network),
    }


def _each_learner(split: Split, labels: pd.Series) -> dict[str, Predicted]:
    train, test = (blind(t).to_numpy() for t in methods.numbers(split.train, split.test))
    return {
        name: models.by_score(models.chances(model.fit(train, labels), test))
        for name, model in _learners().items()
    }


def unrepaired_learners(split: Split, seed: int) -> dict[str, Predicted]:
    return _each_learner(split, split.y)


def learners(bench: Bench) -> Rows:
    """One labelling from `LabelRepair`, which never saw these models."""
    yield ["Task", "Model", "Accuracy before", "after", "Gap before", "after", "Largest gap after"]
    for task in bench.tasks(["adult-sex", "acs-national-race"]):
        runs = []
        for seed in [0] if bench.is_official(task) else seeds_of(task):
            split, plain = bench.split(task, seed), bench.peer(unrepaired_learners, task, seed)
            fair = _each_learner(split, models.repaired_labels(split, seed))
            for when, found in (("before", plain), ("after", fair)):
                runs += [figures(found[m], split) | {"model": m, "when": when} for m in found]
        means = pd.DataFrame(runs).groupby(["model", "when"]).mean()
        for name in _learners():
            before, after = means.loc[name, "before"], means.loc[name, "after"]
            pairs = (shown(each, [c])[0] for c in ("Accuracy", "Gap") for each in (before, after))
            yield [f"`{task}`", name, *pairs, *shown(after, ["Largest gap"])]


def _ours(split: Split, seed: int, **goal: float) -> tuple[Predicted, bool]:
    """`FairClassifier`, and whether it refused the goal. Then it has the `rho` that it named."""
    try:
        return models.fair_classifier(split, seed, **goal), False
    except InfeasibleError as error:
        return models.fair_classifier(split, seed, rho=error.smallest_rho), True


def _against_reductions(bench: Bench, task: str, seed: int, **goal: float) -> dict[str, float]:
    """Each peer is brought to our test gap or ratio with its own models and one without a
    constraint. They are chosen on the test rows, which favours it."""
    split = bench.split(task, seed)
    ours, is_refused = _ours(split, seed, **goal)
    plain, lottery, grid = (
        peer_of(bench, method, task, seed)
        for method in (models.unrepaired, models.exponentiated_gradient, models.grid_search)
    )
    found, (auc, ratio) = figures(ours, split), auc_and_ratio(ours.scores, split)
    others = [accuracy_and_gap(scores > 0.5, split) for scores in (plain.scores, *lottery.tried)]
    mixture = accuracy_and_gap(lottery.accepted, split)
    points = [auc_and_ratio(scores, split) for scores in (plain.scores, *grid.tried)]
    return found | {
        "refused": is_refused,
        "peer accuracy": mixture[0],
        "peer gap": abs(mixture[1]),
        "accuracy lead": found["Accuracy"] - accuracy_at(found["Gap"], mixture, others),
        "Ratio": ratio,
        "AUC lead": auc - auc_at(ratio, points),
    }


def _runs(bench: Bench, task: str, **goal: float) -> pd.DataFrame:
    seeds = range(_OFFICIAL_RUNS) if bench.is_official(task) else seeds_of(task)
    return pd.DataFrame(_against_reductions(bench, task, seed, **goal) for seed in seeds)


def _lead(leads: pd.Series, form: str, slack: float = 0) -> list[str]:
    """A run in which the peer never gets as fair as we are has no lead."""
    if leads.isna().all():
        return ["Not reached", ""]
    return [form.format(leads.mean()), f"{np.sum(leads < -slack)} of {leads.count()}"]


def tasks(bench: Bench) -> Rows:
    """`FairClassifier` with its defaults."""
    yield [
        *("Task", "Refused", "Accuracy", "Gap", "`ExponentiatedGradient`", "its gap"),
        *("Lead at our gap, in points", "Runs lost by over 0.3"),
        *("AUC", "Ratio", "Lead over `GridSearch` at our ratio", "Runs lost"),
    ]
    for task in bench.tasks(list(TASKS)):
        runs = _runs(bench, task)
        mean = runs.mean()
        yield [
            *(f"`{task}`", f"{runs.refused.sum()} of {len(runs)}"),
            *shown(mean, ["Accuracy", "Gap"]),
            *(f"{mean['peer accuracy']:.1%}", f"{mean['peer gap']:.3f}"),
            *_lead(100 * runs["accuracy lead"], "{:+.2f}", 100 * _ACCURACY_SLACK),
            *shown(mean, ["AUC", "Ratio"]),
            *_lead(runs["AUC lead"], "{:+.3f}"),
        ]


def ratio(bench: Bench) -> Rows:
    """`FairClassifier` asked for four fifths when the best quarter is accepted."""
    yield ["Task", "Refused", "AUC", "Ratio", "Lead over `GridSearch` at our ratio", "Runs lost"]
    goal = {"ratio": 0.8, "selection_rate": SELECTION_RATE}
    for task in bench.tasks(list(TASKS)):
        runs = _runs(bench, task, **goal)
        yield [
            *(f"`{task}`", f"{runs.refused.sum()} of {len(runs)}"),
            *shown(runs.mean(), ["AUC", "Ratio"]),
            *_lead(runs["AUC lead"], "{:+.3f}"),
        ]


def main(arguments: list[str] | None = None) -> None:
    run("labels", [adult, acs, learners, tasks, ratio], __doc__, arguments)


if __name__ == "__main__":
    main()
