"""Cells from the leaves of a decision tree."""

from collections.abc import Sequence

import numpy as np

from tvrepair.discretize.options import CellOptions, Discretizer, check_count
from tvrepair.discretize.parts import Part
from tvrepair.discretize.score import add_guide
from tvrepair.discretize.sizing import MOST_ERROR, finest, room
from tvrepair.learn.trees import Tree, binned_inputs
from tvrepair.table.adapter import Name
from tvrepair.table.sample import Sample
from tvrepair.table.values import Codes, Floats
from tvrepair.weighted import mid_quantiles

MAX_LEAVES = 20_000
_MOST_CHOSEN_LEAVES = 256
_MANY_ROWS = 15_000
_MOST_DEPTH = 40
_MANY_DIRECTIONS = 5
_SPREAD_AXES = 12
_SKETCH_AXES = 256
SPREAD_WEIGHT = 0.55
_SHARPNESS = 3
_ERROR = 0.03  # coarser than "auto": it buys a tighter certificate for almost no accuracy


class TreeDiscretizer(Discretizer):
    """The leaves of a decision tree, for wide tables. Each cell has a readable rule.

    The tree is guided by the spread of the columns, and mostly by `y` if there is one. Under
    `objective="accuracy"` it imitates a boosted model, which takes longer and predicts better.

    Parameters
    ----------
    leaves : int, optional
        The most leaves. By default, as many as the smallest group supports.

    Examples
    --------
    >>> from tvrepair import TVRepair
    >>> from tvrepair.datasets import load_adult
    >>> X = load_adult("test")[["sex", "age", "education_num", "income"]]
    >>> TVRepair("sex", discretizer=TreeDiscretizer(8)).fit(X, "income").representatives().shape
    (8, 2)
    """

    kind = "tree"

    def __init__(self, leaves: int | None = None) -> None:
        self.leaves = leaves

    def split(
        self, sample: Sample, names: list[Name], options: CellOptions, forced: Codes | None
    ) -> list[Part]:
        check_count("leaves", self.leaves, MAX_LEAVES)
        return grow(sample, names, options, forced, self.leaves, _ERROR)


def grow(
    sample: Sample,
    names: list[Name],
    options: CellOptions,
    forced: Codes | None,
    leaves: int | None = None,
    error: float = MOST_ERROR,
) -> list[Part]:
    """A tree of this many leaves, or else of the most that stay within the sampling `error`."""
    from sklearn.tree import DecisionTreeRegressor

    names = sample.varying(names)
    if not names or leaves == 1:
        return []
    target = _target(sample, names, options)
    # A spread in many directions takes only a few cuts in each column, and coarse bins sort sooner.
    is_coarse = sample.target is None and leaves is None and _directions(target) >= _MANY_DIRECTIONS
    matrix, as_tree = binned_inputs(sample, names, target, bins=16 if is_coarse else 64)
    # Before 1.8, scikit-learn does not try the split of missing values from the rest by itself.
    gappy = np.flatnonzero([sample.columns[name].has_missing for name in names])
    if len(gappy):
        matrix = np.hstack([matrix, np.isnan(matrix[:, gappy])])
    cap = _MOST_CHOSEN_LEAVES
    if options.for_accuracy:  # more leaves than these gain nothing, and loosen the certificate
        cap //= 2 if len(sample) > _MANY_ROWS else 4
    most = leaves or min(room(error, sample, options), cap)
    grown = DecisionTreeRegressor(
        max_leaf_nodes=most,
        max_depth=_MOST_DEPTH,
        min_weight_fraction_leaf=1 / (16 * most),
        # On a wide table, a split that looks at half of the columns is nearly as good.
        max_features=None if options.for_accuracy or len(names) <= 16 else len(names) // 2,
        random_state=0,
    )
    nodes = grown.fit(matrix, target, sample_weight=sample.weights).tree_
    on_gap = nodes.feature >= len(names)
    tree = as_tree(
        np.r_[: len(names), gappy][nodes.feature.clip(0)],
        np.where(on_gap, np.inf, nodes.threshold),
        np.where(on_gap, False, nodes.missing_go_to_left),
        nodes.children_left,
        nodes.children_right,
    )
    if leaves is not None:
        return [tree]
    reached = grown.apply(matrix)

    def codes_at(size: int) -> list[Codes]:
        return [_ancestors(tree, size)[reached]]

    return [tree.pruned(finest(codes_at, nodes.n_leaves, error, sample, options, forced))]


def _directions(points: Floats) -> float:
    """In about how many directions the points vary: the participation ratio of their covariance."""
    matrix = covariance(points)
    return float(matrix.trace() ** 2 / ((matrix**2).sum() or 1))


def _ancestors(tree: Tree, leaves: int) -> Codes:
    """For each node, the one that held its rows when the tree had this many leaves."""
    holder, splits = np.arange(len(tree.left)), np.flatnonzero(tree.left)
    holder[tree.left[splits]] = holder[tree.right[splits]] = splits
    holder[: 2 * leaves - 1] = np.arange(2 * leaves - 1)
    for _ in range(int(_MOST_DEPTH).bit_length()):
        holder = holder[holder]
    return holder


def _target(sample: Sample, names: Sequence[Name], options: CellOptions) -> Floats:
    if sample.target is None or np.ptp(sample.target) == 0:
        return spread_points(sample, names)
    if not options.for_accuracy:
        # Some weight on the spread costs the target nothing, and keeps the table of use for others.
        outcomes, spread = (
            unit_variance(values, sample)
            for values in (sample.outcomes, spread_points(sample, names))
        )
        return np.column_stack([outcomes, SPREAD_WEIGHT * spread])
    scores = add_guide(sample, options)
    if not options.by_label and not options.roles.blind and scores.shape[1] == 1:
        scores = _common_scale(scores[:, 0], sample)[:, None]
    if sample.labels is not None and sample.labels.classes is not None:
        scores = _sharpened(scores)
    return scores


def covariance(points: Floats, weights: Floats | None = None) -> Floats:
    """Array (dimensions, dimensions), even for one dimension."""
    return np.atleast_2d(np.cov(points.T, aweights=weights, ddof=0))


def unit_variance(values: Floats, sample: Sample) -> Floats:
    """The values, scaled to a total variance of one."""
    return values / (np.sqrt(covariance(values, sample.weights).trace()) or 1)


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
    for group in np.unique(sample.group_codes):
        rows = np.flatnonzero(sample.group_codes == group)
        values, ranks = np.unique(scores[rows], return_inverse=True)
        mass = np.bincount(ranks, sample.weights[rows])
        levels = mid_quantiles(mass)
        quantiles[rows] = levels[ranks]
        curves.append((mass.sum() / sample.weights.sum(), levels, values))
    grid = np.linspace(0, 1, 1001)
    common = sum(share * np.interp(grid, levels, values) for share, levels, values in curves)
    return np.interp(quantiles, grid, common)


def spread_points(sample: Sample, names: Sequence[Name]) -> Floats:
    """The rows' points, on their main axes. Outliers are clipped, or they would get every leaf."""
    points, random = np.empty((0, len(sample))), np.random.RandomState(0)
    pending: list[Floats] = []  # like `points`, with a row for each axis, which is quick to join
    for name in names:
        values = sample.data[name]
        axes = sample.columns[name].coordinates(values, values).T
        pending.append(axes.clip(-3, 3, out=axes))
        if sum(map(len, pending)) > _SKETCH_AXES:
            # Many categories make too many axes to hold, and a random mix of them keeps distances.
            block, pending = np.vstack(pending), []
            mixed = random.normal(0, _SKETCH_AXES**-0.5, (len(block), _SKETCH_AXES)).T @ block
            points = points + mixed if points.size else mixed
    points = np.vstack([points, *pending]).T
    if points.shape[1] <= _SPREAD_AXES:
        return points
    points -= sample.weights @ points / sample.weights.sum()
    axes = np.linalg.eigh(points.T @ (points * sample.weights[:, None]))[1]
    return points @ axes[:, -_SPREAD_AXES:]
