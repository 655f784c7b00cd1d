"""Deterministic repairs as a basis for decisions, beside fairlearn and OxonFair.

    python -m benchmarks.quality.decisions adult oxonfair
    python -m benchmarks.quality.decisions peers --data FOLDER --tables docs/tables

A ratio is the least group's acceptance rate over the greatest's when the best quarter of the test
rows is accepted. Rows that tie at the cut-off are accepted in equal part.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from fairlearn.reductions import DemographicParity, ExponentiatedGradient, GridSearch
from lightgbm import LGBMClassifier
from numpy.typing import ArrayLike
from sklearn.metrics import roc_auc_score

from benchmarks.peers import GROUP, one_hot
from benchmarks.quality.tables import markdown
from benchmarks.quality.tasks import load_task
from tvrepair import TVRepair
from tvrepair.datasets import load_adult

SELECTION_RATE = 0.25
SPLITS = 10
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

Rows = Iterator[list[str]]
Split = tuple[pd.DataFrame, pd.Series, pd.DataFrame, pd.Series]


def new_model() -> LGBMClassifier:
    return LGBMClassifier(
        n_estimators=50, learning_rate=0.2, random_state=0, verbosity=-1, n_jobs=1
    )


def impact_ratio(scores: ArrayLike, groups: pd.Series) -> float:
    scores = pd.Series(np.asarray(scores), groups.index)
    above, tied = scores.rank(method="min", ascending=False) - 1, scores.map(scores.value_counts())
    accepted = ((SELECTION_RATE * len(scores) - above) / tied).clip(0, 1)
    rates = accepted.groupby(groups, observed=True).mean()
    return float(rates.min() / rates.max())


def six_groups() -> Split:
    """Adult's official split, with race as White, Black and the rest."""
    table = load_adult("all").drop(columns="fnlwgt")
    race = table.race.astype(str)
    table["race"] = race.where(race.isin(["White", "Black"]), "Other")
    y, cut = table.pop("income"), len(load_adult("train"))
    return table[:cut], y[:cut], table[cut:], y[cut:]


def split_of(task: str, folder: Path, seed: int = 0) -> Split:
    data = load_task(task, folder)
    train, test = data.split(seed)
    return data.X.iloc[train], data.y.iloc[train], data.X.iloc[test], data.y.iloc[test]


def decided(
    repair: TVRepair, train: pd.DataFrame, y: pd.Series, test: pd.DataFrame
) -> tuple[pd.Series, np.ndarray]:
    """The test rows' repaired scores, and the classes that a model of those scores predicts."""
    model, fair = new_model().fit(repair.fit_transform(train, y), y), repair.transform(test)
    return fair["score"], model.predict(fair)


def adult(folder: Path) -> Rows:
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


def fairlearn_scores(
    train: pd.DataFrame, y: pd.Series, test: pd.DataFrame
) -> Iterator[tuple[str, np.ndarray]]:
    """The test scores of each model of a grid, and of the exponentiated gradient's mixture."""
    features, unseen = train.drop(columns=GROUP), test.drop(columns=GROUP)
    grid = GridSearch(new_model(), DemographicParity(), grid_size=25)
    grid.fit(features, y, sensitive_features=train[GROUP])
    for model in grid.predictors_:
        yield "GridSearch", model.predict_proba(unseen)[:, -1]
    mixture = ExponentiatedGradient(new_model(), DemographicParity())
    mixture.fit(features, y, sensitive_features=train[GROUP])
    weights = mixture.weights_[mixture.weights_ > 0]
    chances = [mixture.predictors_[at].predict_proba(unseen)[:, -1] for at in weights.index]
    yield "ExponentiatedGradient", weights.to_numpy() @ chances


def auc_at(ratio: float, points: list[tuple[float, float]]) -> float:
    """The best AUC at this ratio or above, of (AUC, ratio) points and the lines between them."""
    fairer = [point for point in points if point[1] >= ratio]
    between = [
        np.interp(ratio, [low[1], high[1]], [low[0], high[0]])
        for low in points
        if low[1] < ratio
        for high in fairer
    ]
    return max([*between, *(auc for auc, _ in fairer)], default=np.nan)


def against_fairlearn(split: Split) -> dict[str, float]:
    """Our AUC and ratio, and each peer's AUC at that ratio. Its models, and one without a
    constraint, are joined by lines and chosen on the test rows, which favours it."""
    train, y, test, truth = split
    repair = TVRepair(GROUP, rho=0.05, blind=True, **DECISIVE).fit(train, y)
    plain = new_model().fit(train.drop(columns=GROUP), y)
    runs = [
        ("ours", repair.transform(test)["score"]),
        ("plain", plain.predict_proba(test.drop(columns=GROUP))[:, 1]),
        *fairlearn_scores(train, y, test),
    ]
    points = defaultdict(list)
    for name, scores in runs:
        points[name].append((roc_auc_score(truth, scores), impact_ratio(scores, test[GROUP])))
    auc, ratio = points["ours"][0]
    rivals = {name: auc_at(ratio, points[name] + points["plain"]) for name in RIVALS}
    return {"ratio": ratio, "auc": auc, **rivals, "lead": auc - pd.Series(rivals).max()}


def peers(folder: Path) -> Rows:
    """The first split in full, and then our lead over the better peer on every split."""
    yield [
        *("Task", "Ratio", "AUC: blind, `rho = 0.05`", *(f"`{name}`" for name in RIVALS)),
        *("Lead", "Mean lead", "Splits lost"),
    ]
    for task in [*UNTUNED, "compas-race"]:
        seeds = range(1 if load_task(task, folder).official else SPLITS)
        runs = pd.DataFrame(against_fairlearn(split_of(task, folder, seed)) for seed in seeds)
        first = runs.iloc[0]
        rivals = ["Not reached" if np.isnan(own) else f"{own:.3f}" for own in first[RIVALS]]
        leads = ["" if np.isnan(own) else f"{own:+.3f}" for own in (first.lead, runs.lead.mean())]
        lost = f"{(runs.lead < 0).sum()} of {len(runs)}"
        yield [f"`{task}`", f"{first.ratio:.2f}", f"{first.auc:.3f}", *rivals, *leads, lost]


def oxonfair_decisions(
    train: pd.DataFrame, y: pd.Series, test: pd.DataFrame, blind: bool
) -> np.ndarray:
    """Its models learn from two thirds of the rows, and its thresholds from the rest."""
    from oxonfair import DataDict, FairPredictor, group_metrics

    known, unseen = (one_hot(own).to_numpy() for own in (train, test))
    if blind:
        known, unseen = (one_hot(own.drop(columns=GROUP)).to_numpy() for own in (train, test))
    cut, labels, groups = len(train) * 2 // 3, y.to_numpy(), train[GROUP].to_numpy()
    guess = new_model().fit(known[:cut], groups[:cut]) if blind else False
    fair = FairPredictor(
        new_model().fit(known[:cut], labels[:cut]),
        DataDict(labels[cut:], known[cut:], groups[cut:]),
        inferred_groups=guess,
    )
    fair.fit(group_metrics.accuracy, group_metrics.demographic_parity, 0.005)
    return np.asarray(fair.predict(DataDict(np.zeros(len(test)), unseen, test[GROUP].to_numpy())))


def oxonfair(folder: Path) -> Rows:
    train, y, test, truth = split_of("adult-sex", folder)
    yield ["Adult by sex", "Accuracy", "Gap"]
    for blind, way in ((False, "reading the group"), (True, "blind")):
        for name, predicted in {
            "tvrepair": decided(TVRepair(GROUP, blind=blind, **DECISIVE), train, y, test)[1],
            "OxonFair": oxonfair_decisions(train, y, test, blind),
        }.items():
            gap = np.ptp(pd.Series(predicted, test.index).groupby(test[GROUP]).mean())
            yield [f"{name}, {way}", f"{np.mean(predicted == truth):.1%}", f"{gap:.3f}"]


def main() -> None:
    parts = {part.__name__: part for part in (adult, peers, oxonfair)}
    parser = argparse.ArgumentParser(description="Deterministic repairs beside their peers.")
    parser.add_argument("parts", nargs="+", choices=list(parts))
    parser.add_argument("--data", type=Path, default=Path(), help="the folder of the other data")
    parser.add_argument("--tables", type=Path, help="a folder for the Markdown tables")
    arguments = parser.parse_args()
    for name in arguments.parts:
        rows = []
        for row in parts[name](arguments.data):
            print(*row, sep="; ", file=sys.stderr)  # a part can take minutes
            rows.append(row)
        table = markdown(rows)
        print(table, flush=True)
        if arguments.tables:
            arguments.tables.mkdir(parents=True, exist_ok=True)
            (arguments.tables / f"decisions-{name}.md").write_text(table, encoding="utf-8")


if __name__ == "__main__":
    main()
