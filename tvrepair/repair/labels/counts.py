"""Cut scored rows into cells, and count what the program needs of each."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression

from tvrepair.histogram import Floats
from tvrepair.repair.populations import Indices

_PRIOR_ROWS = 100  # a cell of this many rows trusts its own counts as much as its chain's trend
_TREND = 2  # terms of that trend


@dataclass(frozen=True, eq=False)
class LabelCounts:
    """What the program knows of a table.

    Attributes
    ----------
    scores, sizes : each cell's expected label, on a scale from 0 to 1, and its share of the rows
    order : the cells from the lowest score up
    shares : array (populations, cells), each population's distribution
    families : for each population, a number that it shares with those that it is compared to
    errors : the standard error of each population's rate, where that is a half
    """

    scores: Floats
    sizes: Floats
    order: Indices
    shares: Floats
    families: Indices
    errors: Floats


def attention(scores: Floats, weights: Floats) -> Floats:
    """Weights by which to cut a ranking evenly. Half goes by the labels, mostly by the rarer one,
    since decisions about a rare label are all made among a few rows."""
    mean = np.average(scores, weights=weights).clip(1e-9, 1 - 1e-9)
    return weights * (1 + scores * (1 - mean) / mean + (1 - scores) * mean / (1 - mean))


def calibrated(scores: Floats, labels: Floats, sizes: Floats) -> Floats:
    """Each cell's expected label: a rising curve through the cells' mean `labels`, by their scores.
    A cell's own mean is too noisy, and to even out that noise would change labels for nothing."""
    order = np.argsort(scores, kind="stable")
    fit = isotonic_regression(labels[order], weights=sizes[order])
    starts = fit.blocks[:-1]
    centres = np.add.reduceat((sizes * scores)[order], starts) / fit.weights
    return np.interp(scores, centres, fit.x[starts])


def smoothed(shares: Floats, sizes: Floats, chains: Indices, rows: Floats) -> Floats:
    """The populations' `shares`, drawn toward a trend along each chain of cells. Otherwise the
    program would move the cells whose counts happen to suit it, which no model can learn."""
    smooth = shares.copy()
    for chain in np.unique(chains):
        (cells,) = np.nonzero(chains == chain)
        size = sizes[cells]
        ranks = (np.cumsum(size) - size / 2) / size.sum()
        terms = np.vander(ranks, _TREND) * np.sqrt(size)[:, None]
        density = (shares[:, cells] / np.sqrt(size)).T
        trend = (terms @ np.linalg.lstsq(terms, density)[0]).T * np.sqrt(size)
        smooth[:, cells] += (trend - shares[:, cells]) / (1 + rows[cells].mean() / _PRIOR_ROWS)
    return smooth
