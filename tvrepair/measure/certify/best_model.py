"""How well the best model on a repair's output cells predicts, and how it treats the groups."""

import numpy as np

from tvrepair import bounds
from tvrepair.bounds.selection import auc, top_share
from tvrepair.discretize.tally import Tally
from tvrepair.fitted.cells.repair import FittedRepair
from tvrepair.table.values import Floats


def best_model(fitted: FittedRepair, tested: Tally, selection_rate: float) -> dict[str, float]:
    """The figures, on `tested` rows after the repair, of the model that predicts each cell's
    chances of the labels, or its mean target, from the fitted rows.

    They are `accuracy` and `auc` (for more classes, the mean of each against the rest) or `r2`,
    and `impact_ratio` when the best `selection_rate` of the rows are accepted.
    """
    trained = fitted.tally.through(fitted.plan.kernels)
    if trained.counts.ndim == tested.counts.ndim == 3:
        known, met = trained.counts.sum(axis=0), tested.counts.sum(axis=0)
        known = known + 1e-9 * known.sum(axis=0) / known.sum()  # an empty cell gets the base rates
        chances = known / known.sum(axis=1, keepdims=True)
        figures = {
            "accuracy": float(met[np.arange(len(met)), known.argmax(axis=1)].sum() / met.sum())
        }
        if np.count_nonzero(met.any(axis=0)) > 1:
            figures["auc"] = _mean_auc(chances, met)
        if fitted.parity.positive is None:
            return figures
        scores = chances[:, fitted.parity.positive]
    elif trained.moments is not None and tested.moments is not None:
        mass, sums = trained.counts.sum(axis=0), trained.moments.sum(axis=0)[:, 0]
        scores = np.divide(
            sums, mass, out=np.full(len(mass), sums.sum() / mass.sum()), where=mass > 0
        )
        mean = np.full(len(mass), tested.moments[..., 0].sum() / tested.counts.sum())
        spread = mean_squared_error(mean, tested)
        figures = {"r2": 1 - mean_squared_error(scores, tested) / spread if spread else np.nan}
    else:
        return {}
    policy = top_share(scores, tested.cell_counts.sum(axis=0), selection_rate)
    ratios = (
        bounds.four_fifths_ratio(bounds.cell_rates(counts, policy))
        for counts in by_attribute(fitted, tested)
    )
    return figures | {"impact_ratio": min(ratios)}


def by_attribute(fitted: FittedRepair, tally: Tally) -> list[Floats]:
    """Arrays (groups, cells), one for each set of groups that the repair compares with each
    other. Groups with no rows are left out."""
    counts = fitted.parity.pooled(tally.cell_counts)
    attributes = fitted.parity.compared_attributes(len(fitted.groups.names))
    return [
        counts[(attributes == attribute) & counts.any(axis=1)]
        for attribute in np.unique(attributes)
    ]


def _mean_auc(chances: Floats, counts: Floats) -> float:
    """Both arrays are (cells, classes)."""
    each = [
        auc(np.unique(scores, return_inverse=True)[1], in_class, counts.sum(axis=1) - in_class)
        for scores, in_class in zip(chances.T, counts.T, strict=True)
    ]
    return float(np.nanmean(each))


def mean_squared_error(guesses: Floats, tally: Tally) -> float:
    """Of a guess for each cell, against the real-valued target of the tallied rows."""
    assert tally.moments is not None
    mass, (sums, squares) = tally.counts.sum(axis=0), tally.moments.sum(axis=0).T
    return max(float((squares - 2 * guesses * sums + guesses**2 * mass).sum() / mass.sum()), 0.0)
