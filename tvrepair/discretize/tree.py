"""Cells from the leaves of a decision tree."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tvrepair.discretize.base import Discretizer, Request, Split, check_count
from tvrepair.discretize.boosting import boost, boost_groups
from tvrepair.discretize.decision import Leaves, Training
from tvrepair.discretize.sample import Sample
from tvrepair.discretize.sizing import MOST_ERROR
from tvrepair.table.adapter import Name
from tvrepair.table.values import Codes, Floats

MAX_LEAVES = 20_000
_MOST_CHOSEN_LEAVES = 256
_MOST_DEPTH = 40
_SPREAD_AXES = 12
_SKETCH_AXES = 256
_SPREAD_WEIGHT = 0.55
_TEACHER_ROUNDS = 50
_SHARPNESS = 3
_LIKENESS_WEIGHT = 0.5
_ERROR = 0.03  # coarser than "auto": it buys a tighter certificate for almost no accuracy


class TreeDiscretizer(Discretizer):
    """The leaves of a decision tree, for wide tables. Each cell has a readable rule.

    The tree is guided by the spread of the columns, and mostly by `y` if there is one. Under
    `objective="accuracy"` it imitates a boosted model, which takes longer and predicts better.

    Parameters
    ----------
    leaves : int, optional
        The most leaves. By default, as many as the smallest group supports.
    """

    def __init__(self, leaves: int | None = None) -> None:
        self.leaves = leaves

    def split(self, request: Request) -> Split:
        check_count("leaves", self.leaves, MAX_LEAVES)
        return grow(request, self.leaves, _ERROR)


def grow(request: Request, leaves: int | None = None, error: float = MOST_ERROR) -> Split:
    """A tree of this many leaves, or else of the most that stay within the sampling `error`."""
    from sklearn.tree import DecisionTreeRegressor

    sample, names = request.sample, request.sample.varying(request.free)
    if not names or leaves == 1:
        return Split("tree", [])
    target = _target(request, names)
    training = Training.of(sample, names, target, bins=64)
    # For accuracy, more leaves than half of that gain nothing and loosen the certificate.
    cap = _MOST_CHOSEN_LEAVES // (2 if request.for_accuracy else 1)
    most = leaves or min(request.sizer.room(error), cap, request.sizer.most_cells)
    grown = DecisionTreeRegressor(
        max_leaf_nodes=most,
        max_depth=_MOST_DEPTH,
        min_weight_fraction_leaf=1 / (16 * most),
        # On a wide table, a split that looks at half of the columns is nearly as good.
        max_features=None if request.for_accuracy or len(names) <= 16 else len(names) // 2,
        random_state=0,
    )
    nodes = grown.fit(training.matrix, target, sample_weight=sample.weights).tree_
    tree = training.tree(
        nodes.feature,
        nodes.threshold,
        nodes.missing_go_to_left,
        nodes.children_left,
        nodes.children_right,
    )
    if leaves is None:
        reached = grown.apply(training.matrix)
        size = request.sizer.finest(
            lambda size: [_ancestors(nodes, size)[reached]], nodes.n_leaves, error
        )
        tree = tree.pruned(size)
    return Split("tree", [Leaves(training.inputs, tree)])


def _ancestors(nodes: Any, leaves: int) -> Codes:
    """For each node, the one that held its rows when the tree had this many leaves."""
    holder, splits = np.arange(nodes.node_count), np.flatnonzero(nodes.children_left > 0)
    holder[nodes.children_left[splits]] = holder[nodes.children_right[splits]] = splits
    holder[: 2 * leaves - 1] = np.arange(2 * leaves - 1)
    for _ in range(int(_MOST_DEPTH).bit_length()):
        holder = holder[holder]
    return holder


def _target(request: Request, names: Sequence[Name]) -> Floats:
    sample = request.sample
    if sample.target is None or np.ptp(sample.target) == 0:
        return _spread(sample, names)
    if not request.for_accuracy:
        # Some weight on the spread costs the target nothing, and keeps the table of use for others.
        outcomes, spread = (_unit(own, sample) for own in (sample.outcomes, _spread(sample, names)))
        return np.column_stack([outcomes, _SPREAD_WEIGHT * spread])
    readable = sample.varying(request.features)
    scores = boost(sample, readable, _TEACHER_ROUNDS).predict(sample.data)
    if request.for_parity and not request.blind and scores.shape[1] == 1:
        scores = _common_scale(scores[:, 0], sample)[:, None]
    if sample.labels is not None and sample.labels.classes is not None:
        scores = _sharpened(scores)
    if request.blind:
        groups = boost_groups(sample, readable, _TEACHER_ROUNDS).predict(sample.data)
        return np.column_stack(
            [scores / (scores.std() or 1), _LIKENESS_WEIGHT * groups / (groups.std() or 1)]
        )
    return scores


def _unit(values: Floats, sample: Sample) -> Floats:
    """The values, scaled to a total variance of one."""
    covariance = np.atleast_2d(np.cov(values.T, aweights=sample.weights, ddof=0))
    return values / (np.sqrt(covariance.trace()) or 1)


def _sharpened(chances: Floats) -> Floats:
    """Push chances towards 0 and 1, so that more splits fall where the likeliest class changes."""
    powers = chances**_SHARPNESS
    rest = (1 - chances) ** _SHARPNESS if chances.shape[1] == 1 else 0
    return powers / (powers.sum(axis=1, keepdims=True) + rest)


def _common_scale(scores: Floats, sample: Sample) -> Floats:
    """Replace each score by the mean, over groups, of the scores at its within-group quantile.

    That is what the repair will make of it, so the tree spends its splits where they will matter.
    """
    quantiles, curves = np.empty(len(scores)), []
    for group in np.unique(sample.groups):
        rows = np.flatnonzero(sample.groups == group)
        values, ranks = np.unique(scores[rows], return_inverse=True)
        mass = np.bincount(ranks, sample.weights[rows])
        levels = (np.cumsum(mass) - mass / 2) / mass.sum()
        quantiles[rows] = levels[ranks]
        curves.append((mass.sum() / sample.weights.sum(), levels, values))
    grid = np.linspace(0, 1, 1001)
    common = sum(share * np.interp(grid, levels, values) for share, levels, values in curves)
    return np.interp(quantiles, grid, common)


def _spread(sample: Sample, names: Sequence[Name]) -> Floats:
    """The rows' points, on their main axes. Outliers are clipped, or they would get every leaf."""
    points, random = np.empty((len(sample), 0)), np.random.RandomState(0)
    pending: list[Floats] = []
    for name in names:
        values = sample.data[name]
        pending.append(sample.columns[name].coordinates(values, values).clip(-3, 3))
        if sum(part.shape[1] for part in pending) > _SKETCH_AXES:
            # Many categories make too many axes to hold, and a random mix of them keeps distances.
            block, pending = np.hstack(pending), []
            mixed = block @ random.normal(0, _SKETCH_AXES**-0.5, (block.shape[1], _SKETCH_AXES))
            points = points + mixed if points.size else mixed
    points = np.hstack([points, *pending])
    if points.shape[1] <= _SPREAD_AXES:
        return points
    points -= np.average(points, axis=0, weights=sample.weights)
    axes = np.linalg.eigh(points.T @ (points * sample.weights[:, None]))[1]
    return points @ axes[:, -_SPREAD_AXES:]
