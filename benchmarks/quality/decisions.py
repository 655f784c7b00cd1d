"""Deterministic repairs as a basis for decisions, beside fairlearn and OxonFair.

    python -m benchmarks.quality.decisions adult oxonfair
    python -m benchmarks.quality.decisions peers --data FOLDER --tables docs/tables

A ratio is the least group's acceptance rate over the greatest's when the best quarter of the test
rows is accepted. Rows that tie at the cut-off are accepted in equal part.
"""

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from numpy.typing import ArrayLike
from sklearn.metrics import roc_auc_score

from benchmarks.peers import GROUP
from benchmarks.quality import models
from benchmarks.quality.figures import accuracy_and_gap, auc_and_ratio, auc_at, impact_ratio
from benchmarks.quality.labels import seeds_of
from benchmarks.quality.models import blind
from benchmarks.quality.parts import Bench, Rows, run
from benchmarks.quality.tasks import Split
from tvrepair import TVRepair
from tvrepair.datasets import load_adult

RIVALS = ["GridSearch", "ExponentiatedGradient"]
BOTH = ["sex", "race"]
DECISIVE = {"discretizer": "score", "objective": "accuracy", "deterministic": True}
# The cells were tuned on Adult by sex, by race and by six groups, and on COMPAS. The score's model
# was also chosen with an eye on national ACS and German.
UNTUNED = [
    "adult-age",
    "acs-national-sex",
    "acs-national-race",
    "acs-national-disability",
    "acs-tx-sex",
    "acs-ma-sex",
    "german-age",
]


def new_model() -> LGBMClassifier:
    return LGBMClassifier(
        n_estimators=50, learning_rate=0.2, random_state=0, verbosity=-1, n_jobs=1
    )


def six_groups() -> Split:
    """Adult's official split, with race as White, Black and the rest."""
    table = load_adult("all").drop(columns="fnlwgt")
    race = table.race.astype(str)
    table["race"] = race.where(race.isin(["White", "Black"]), "Other")
    y, cut = table.pop("income"), len(load_adult("train"))
    return Split(table[:cut], y[:cut], table[cut:], y[cut:])


def decided(
    repair: TVRepair, train: pd.DataFrame, y: pd.Series, test: pd.DataFrame
) -> tuple[pd.Series, np.ndarray]:
    """The test rows' repaired scores, and the classes that a model of those scores predicts."""
    model, fair = new_model().fit(repair.fit_transform(train, y), y), repair.transform(test)
    return fair["score"], model.predict(fair)


def adult(bench: Bench) -> Rows:
    train, y, test, truth = six_groups()

    def figures(scores: ArrayLike, predicted: ArrayLike) -> list[str]:
        ratios = (f"{impact_ratio(scores, test[name]):.2f}" for name in BOTH)
        return [
            f"{roc_auc_score(truth, scores):.3f}",
            f"{np.mean(predicted == truth):.1%}",
            *ratios,
        ]

    yield ["Repair", "AUC", "Accuracy", "Ratio by sex", "by race", "Planned TV", "Certificate"]
    chances = new_model().fit(train.drop(columns=BOTH), y).predict_proba(test.drop(columns=BOTH))
    yield ["None", *figures(chances[:, 1], chances.argmax(axis=1)), "", ""]
    for name, options in {
        "Blind, intersections": {"blind": True},
        "Blind, each attribute": {"blind": True, "across": "each"},
        "Reading the group": {},
        "Reading the group, each attribute": {"across": "each"},
    }.items():
        repair = TVRepair(BOTH, **DECISIVE, **options)
        row = [name, *figures(*decided(repair, train, y, test))]
        yield [*row, f"{repair.plan_.disparity:.3f}", f"{repair.certify(test).bound:.3f}"]


def fairlearn_points(split: Split, seed: int) -> dict[str, list[tuple[float, float]]]:
    """The AUC and ratio of each model of a grid, and of the exponentiated gradient's mixture. Each
    list also has a model without a constraint."""
    plain = models.chances(new_model().fit(blind(split.train), split.y), blind(split.test))
    found = {
        "GridSearch": models.grid_search(split, seed, new_model()).tried,
        "ExponentiatedGradient": [models.exponentiated_gradient(split, seed, new_model()).scores],
    }
    return {name: [auc_and_ratio(s, split) for s in (plain, *found[name])] for name in RIVALS}


def against_fairlearn(bench: Bench, task: str, seed: int) -> dict[str, float]:
    """Our AUC and ratio, and each peer's AUC at that ratio. Its points are joined by lines and
    chosen on the test rows, which favours it."""
    split, points = bench.split(task, seed), bench.peer(fairlearn_points, task, seed)
    repair = TVRepair(GROUP, rho=0.05, blind=True, **DECISIVE).fit(split.train, split.y)
    auc, ratio = auc_and_ratio(repair.transform(split.test)["score"], split)
    rivals = {name: auc_at(ratio, points[name]) for name in RIVALS}
    return {"ratio": ratio, "auc": auc, **rivals, "lead": auc - pd.Series(rivals).max()}


def peers(bench: Bench) -> Rows:
    """The first split in full, and then our lead over the better peer on every split."""
    yield [
        *("Task", "Ratio", "AUC: blind, `rho = 0.05`", *(f"`{name}`" for name in RIVALS)),
        *("Lead", "Mean lead", "Splits lost"),
    ]
    for task in bench.tasks([*UNTUNED, "compas-race"]):
        seeds = [0] if bench.is_official(task) else seeds_of(task)
        runs = pd.DataFrame(against_fairlearn(bench, task, seed) for seed in seeds)
        first = runs.iloc[0]
        rivals = ["Not reached" if np.isnan(auc) else f"{auc:.3f}" for auc in first[RIVALS]]
        leads = ["" if np.isnan(by) else f"{by:+.3f}" for by in (first.lead, runs.lead.mean())]
        lost = f"{(runs.lead < 0).sum()} of {len(runs)}"
        yield [f"`{task}`", f"{first.ratio:.2f}", f"{first.auc:.3f}", *rivals, *leads, lost]


def oxonfair(bench: Bench) -> Rows:
    split = bench.split("adult-sex")
    yield ["Adult by sex", "Accuracy", "Gap"]
    for is_blind, way in ((False, "reading the group"), (True, "blind")):
        for name, predicted in {
            "tvrepair": decided(TVRepair(GROUP, blind=is_blind, **DECISIVE), *split[:3])[1],
            "OxonFair": models.oxonfair(split, 0, new_model(), is_blind).accepted,
        }.items():
            accuracy, gap = accuracy_and_gap(predicted, split)
            yield [f"{name}, {way}", f"{accuracy:.1%}", f"{abs(gap):.3f}"]


if __name__ == "__main__":
    run("decisions", [adult, peers, oxonfair], __doc__, None)
