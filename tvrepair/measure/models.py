"""Measure two models side by side on the same rows and their true labels."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from tvrepair.bounds.members import Members
from tvrepair.bounds.selection import impact_intervals, rate_limits
from tvrepair.fitted.labels.reading import Observed
from tvrepair.table.values import Codes, Floats
from tvrepair.weighted import mid_quantiles

Influenced = tuple[float, Floats]  # a figure, and how far each row pulls it


@dataclass(frozen=True)
class Estimate:
    """A measured `value`, and an interval for what more rows from the same source would give."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Predictions:
    """A model's `scores`, of which high ones are favourable, and its predicted `labels`: positions
    among the classes, or numbers."""

    scores: Floats
    labels: Codes | Floats


def rates_at(rows: Observed, scores: Floats, selection_rates: Floats) -> Floats:
    """Array (populations, selection rates). Equal scores at a cut-off are parted by lottery."""
    ranks = np.unique(-scores, return_inverse=True)[1]
    passed = np.r_[0, np.bincount(ranks, rows.weights).cumsum()] / rows.weights.sum()
    shares, rates = rows.compared.shares, []
    for entries in map(slice, shares.indptr, shares.indptr[1:]):
        mass = np.bincount(ranks[shares.indices[entries]], shares.data[entries], len(passed) - 1)
        rates.append(np.interp(selection_rates, passed, np.r_[0, mass.cumsum()]))
    return np.array(rates)


def mean(values: Floats, weights: Floats) -> Influenced:
    if not weights.any():
        return np.nan, np.zeros(len(values))
    value = float(np.average(values, weights=weights))
    return value, (values - value) * weights / weights.sum()


def auc(scores: Floats, outcomes: Floats, weights: Floats) -> Influenced:
    """The chance that a favourable row outranks another, with DeLong's parts for the rows."""
    ranks = np.unique(scores, return_inverse=True)[1]
    good, bad = weights * outcomes, weights * (1 - outcomes)
    if not (good.any() and bad.any()):
        return np.nan, np.zeros(len(scores))
    value, pulls = mean(mid_quantiles(np.bincount(ranks, bad))[ranks], good)
    return value, pulls - mean(mid_quantiles(np.bincount(ranks, good))[ranks], bad)[1]


def quality(rows: Observed, model: Predictions, chosen: Floats, is_real: bool) -> dict:
    """How well a model predicts, by the name of each figure."""
    if not is_real:
        return {
            "accuracy": mean((model.labels == rows.labels).astype(np.float64), rows.weights),
            "auc": auc(model.scores, rows.outcomes, rows.weights),
            "precision": mean(rows.outcomes, rows.weights * chosen),
        }
    misses = model.labels - rows.labels
    spread = (rows.labels - np.average(rows.labels, weights=rows.weights)) ** 2
    (error, pulls), (total, others) = mean(misses**2, rows.weights), mean(spread, rows.weights)
    total = total or np.nan
    r2 = 1 - error / total, (others * error / total - pulls) / total
    return {"r2": r2, "error": mean(abs(misses), rows.weights)}


def estimate(figure: Influenced, people: Codes, confidence: float) -> Estimate:
    """The normal interval, in which a person's rows count together."""
    value, pulls = figure
    margin = NormalDist().inv_cdf((1 + confidence) / 2) * float(
        np.linalg.norm(np.bincount(people, pulls))
    )
    return Estimate(value, value - margin, value + margin)


def group_rates(members: Members, chosen: Floats, risk: float) -> tuple[Floats, Floats, Floats]:
    """Each population's selection rate, and limits for it, each with this `risk`."""
    rates = (members.shares @ chosen).clip(0, 1)
    return rates, *rate_limits(rates, members.sizes, risk)


def fairness(members: Members, scores: Floats, chosen: Floats, confidence: float) -> dict:
    """The `gap` and the `ratio` of the selected, and the `largest_gap` at any cut-off."""
    (first, second), risk = members.pairs, (1 - confidence) / 2
    # Limits for a difference, from the rates' own. The lower one pays for picking among pairs.
    rates, low, high = group_rates(members, chosen, risk)
    gaps = rates[first] - rates[second]
    most = gaps + np.hypot((high - rates)[first], (rates - low)[second])
    _, low, high = group_rates(members, chosen, 2 * risk / len(gaps))
    least = gaps - np.hypot((rates - low)[first], (high - rates)[second])
    ratios = []
    for family in members.families:
        limits = impact_intervals(rates[family], members.sizes[family], confidence)
        if rates[family].any():
            ratios.append([rates[family].min() / rates[family].max(), *map(np.min, limits)])
    return {
        "gap": Estimate(float(gaps.max()), max(float(least.max()), 0.0), float(most.max())),
        "ratio": Estimate(*np.min(ratios or [[np.nan] * 3], axis=0).tolist()),
        "largest_gap": Estimate(*members.gap_limits(scores, confidence)),
    }
