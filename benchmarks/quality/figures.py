"""Figures of one model's scores and decisions on test rows, worked out without tvrepair."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import ks_2samp
from sklearn.metrics import roc_auc_score

from benchmarks.peers import GROUP
from benchmarks.quality.models import Predicted
from benchmarks.quality.tasks import Split

SELECTION_RATE = 0.25
Point = tuple[float, float]
_FORMATS = {"Accuracy": "{:.1%}", "Untouched": "{:.0%}", "Distinct scores": "{:,.0f}"}


def shown(figures: pd.Series, names: Iterable[str]) -> list[str]:
    return [
        "" if pd.isna(figures.get(name)) else _FORMATS.get(name, "{:.3f}").format(figures[name])
        for name in names
    ]


def accuracy_and_gap(accepted: ArrayLike, split: Split) -> Point:
    """The gap has a sign: it is group 1's rate less group 0's."""
    accepted, is_one = np.asarray(accepted, float), split.test[GROUP].to_numpy() == 1
    accuracy = np.where(split.truth == 1, accepted, 1 - accepted).mean()
    return accuracy, accepted[is_one].mean() - accepted[~is_one].mean()


def largest_gap(scores: ArrayLike, groups: pd.Series) -> float:
    """Between the acceptance rates of groups 0 and 1, over all cut-offs."""
    scores, is_one = np.asarray(scores), groups.to_numpy() == 1
    return ks_2samp(scores[is_one], scores[~is_one], method="asymp").statistic


def impact_ratio(scores: ArrayLike, groups: pd.Series, rate: float = SELECTION_RATE) -> float:
    """The least group's acceptance rate over the greatest's, when this share of the rows is
    accepted. Rows that tie at the cut-off are accepted in equal part."""
    scores = pd.Series(np.asarray(scores), groups.index)
    above, tied = scores.rank(method="min", ascending=False) - 1, scores.map(scores.value_counts())
    accepted = ((rate * len(scores) - above) / tied).clip(0, 1)
    rates = accepted.groupby(groups, observed=True).mean()
    return float(rates.min() / rates.max())


def figures(predicted: Predicted, split: Split) -> dict[str, float]:
    accuracy, gap = accuracy_and_gap(predicted.accepted, split)
    found = {"Accuracy": accuracy, "Gap": abs(gap)}
    if predicted.scores is not None:
        found["AUC"] = roc_auc_score(split.truth, predicted.scores)
        found["Largest gap"] = largest_gap(predicted.scores, split.test[GROUP])
    return found


def auc_and_ratio(scores: ArrayLike, split: Split) -> Point:
    return roc_auc_score(split.truth, scores), impact_ratio(scores, split.test[GROUP])


def auc_at(ratio: float, points: list[Point]) -> float:
    """The best AUC at this ratio or above, of (AUC, ratio) points and the lines between them."""
    fairer = [point for point in points if point[1] >= ratio]
    between = [
        np.interp(ratio, [low[1], high[1]], [low[0], high[0]])
        for low in points
        if low[1] < ratio
        for high in fairer
    ]
    return max([*between, *(auc for auc, _ in fairer)], default=np.nan)


def accuracy_at(gap: float, lottery: Point, others: list[Point]) -> float:
    """The best accuracy that a lottery has with a gap of this size, when one of the other models is
    mixed in to bring it there. Points are (accuracy, gap with its sign)."""
    accuracy, start = lottery
    found = [accuracy] if abs(start) <= gap else []
    for other, end in others:
        for goal in (gap, -gap):
            if min(start, end) <= goal <= max(start, end) and start != end:
                found.append(accuracy + (other - accuracy) * (goal - start) / (end - start))
    return max(found, default=np.nan)
