"""Decision trees as plain arrays. scikit-learn grows them, but is not needed to apply them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tvrepair.discretize.parts import Columns, cut, listed, midpoints, ranged
from tvrepair.table.adapter import Name
from tvrepair.table.columns import Encoded
from tvrepair.table.sample import Sample
from tvrepair.table.values import Codes, Floats

_LEVELS, _FEW_LEAVES = 3, 24  # a branch this deep, with more leaves, goes on by itself


def binned_inputs(
    sample: Sample, names: Sequence[Name], target: Floats, bins: int
) -> tuple[Floats, Callable[..., Tree]]:
    """The sample as a library gets it, and a function that turns the nodes it grew into a `Tree`.

    Values are small bin numbers, so that none is too large or too fine for the library.
    """
    matrix = np.empty((len(sample), len(names)), np.float32, order="F")
    orders, low, high = [], [], []
    for feature, name in enumerate(names):
        values, mass, ranks = sample.distinct(name)
        order = None
        if sample.columns[name].is_category:
            order = category_order(sample, name, target)
            ranks = order[sample.data[name]].astype(np.intp)
            mass = np.bincount(ranks, sample.weights)
            values = np.arange(len(mass), dtype=np.float64)
        numbers = cut(mass, bins)
        matrix[:, feature] = np.r_[numbers, np.nan][ranks]
        orders.append(order)
        low.append(values[np.diff(numbers, prepend=-1) > 0])
        high.append(values[np.diff(numbers, append=len(numbers)) > 0])

    def as_tree(
        feature: Codes, threshold: Floats, missing_left: Codes, left: Codes, right: Codes
    ) -> Tree:
        """Thresholds go back into the columns' own terms. Leaves have `left <= 0`."""
        left, right = np.array([left, right], np.intp).clip(0)
        below, above = np.full((2, len(left)), np.inf)
        for node in np.flatnonzero(left).tolist():
            starts, ends = low[feature[node]], high[feature[node]]
            if threshold[node] < len(starts) - 1:  # otherwise it parts missing from present
                last = int(threshold[node])
                below[node], above[node] = ends[last], starts[last + 1]
        splits = feature.astype(np.intp), below, above, missing_left.astype(bool)
        return Tree(list(names), orders, *splits, left, right)

    return matrix, as_tree


def category_order(sample: Sample, name: Name, target: Floats) -> Floats:
    """Rank categories along the direction in which their mean targets differ most. The last
    rank is for values that are rare or were never seen."""
    codes, count = sample.data[name], len(sample.columns[name].categories) + 1
    weights = sample.weights / sample.weights.mean()
    centered = (target - np.average(target, axis=0, weights=weights)) * weights[:, None]
    mass = np.bincount(codes, weights, count)
    sums = np.column_stack([np.bincount(codes, values, count) for values in centered.T])
    means = sums / (mass[:, None] + 10)  # a rare category stays near the overall mean
    axis = np.linalg.eigh(means.T @ (means * mass[:, None]))[1][:, -1]
    along = means @ (axis * np.sign(axis[np.argmax(abs(axis))]))
    return np.argsort(np.argsort(along, kind="stable")).astype(np.float64)


@dataclass(frozen=True, eq=False)
class Tree:
    """The part that is a tree's leaf. Leaves are numbered from left to right.

    Input `i` is the column `names[i]`. `ranks[i]` puts its categories in an order that suits the
    target, with a last entry for values never seen; it is None if the column has its own order.
    Node 0 is the root, and a leaf has `left == 0`. At a split on the input `feature`, fitted values
    up to `below` went left and those from `above` went right.
    """

    names: list[Name]
    ranks: list[Floats | None]
    feature: Codes
    below: Floats
    above: Floats
    missing_left: NDArray[np.bool_]
    left: Codes
    right: Codes

    @cached_property
    def paths(self) -> list[tuple[int, tuple[tuple[int, bool], ...]]]:
        """Each leaf's node, and the splits above it with whether it lies to their right."""
        found, left, right = [], self.left.tolist(), self.right.tolist()
        stack: list[tuple[int, tuple[tuple[int, bool], ...]]] = [(0, ())]
        while stack:
            node, path = stack.pop()
            if left[node]:
                stack += [
                    (right[node], (*path, (node, True))),
                    (left[node], (*path, (node, False))),
                ]
            else:
                found.append((node, path))
        return found

    @cached_property
    def _nodes(self) -> list[Any]:
        """Each node's split, the number of the first leaf below it, and how many there are."""
        first, count = np.zeros((2, len(self.left)), np.intp)
        for leaf, (node, path) in reversed(list(enumerate(self.paths))):
            above = [node, *(split for split, _ in path)]
            first[above] = leaf
            count[above] += 1
        thresholds = midpoints(self.below, self.above)
        fields = self.feature, thresholds, self.missing_left, self.left, self.right, count
        first = first.astype(np.min_scalar_type(self.size - 1))
        return list(zip(*(field.tolist() for field in fields), first, strict=True))

    def leaves(self, read: Callable[[int], Floats], size: int, root: int = 0) -> Codes:
        """Each row's leaf. For a few levels every split looks at all rows, which SIMD makes cheaper
        than sorting them into branches. Each large branch then goes on with its own rows."""
        nodes, branches = self._nodes, []

        def descend(index: int, levels: int) -> Any:
            feature, threshold, missing_left, left, right, count, first = nodes[index]
            if not left:
                return first
            if levels <= 0 and count > _FEW_LEAVES:
                branches.append((index, first))
                return first
            values = read(feature)
            goes_right = values > threshold if missing_left else ~(values <= threshold)
            going = np.count_nonzero(goes_right)
            if going in (0, size):
                return descend(right if going else left, levels)
            low = descend(left, levels - 1)
            return low + goes_right.view(np.uint8) * (descend(right, levels - 1) - low)

        found = descend(root, _LEVELS)
        found = found if found.ndim else np.full(size, found)
        for branch, first in branches:
            rows = np.flatnonzero(found == first)
            found[rows] = self.leaves(cache(partial(_some, read, rows)), len(rows), branch)
        return found

    def pruned(self, leaves: int) -> Tree:
        """The tree as it was at this many leaves, if it was grown best split first."""
        kept = slice(2 * leaves - 1)
        is_split = self.right[kept] < 2 * leaves - 1
        return replace(
            self,
            feature=self.feature[kept],
            below=self.below[kept],
            above=self.above[kept],
            missing_left=self.missing_left[kept],
            left=np.where(is_split, self.left[kept], 0),
            right=np.where(is_split, self.right[kept], 0),
        )

    @property
    def size(self) -> int:
        return len(self.paths)

    def inputs(self, data: Encoded) -> Callable[[int], Floats]:
        """A function that gives one input for all the rows, and computes it once."""

        @cache
        def read(feature: int) -> Floats:
            values, ranks = data[self.names[feature]], self.ranks[feature]
            return values if ranks is None else ranks.take(values, mode="clip")

        return read

    def codes(self, data: Encoded) -> Codes:
        return self.leaves(self.inputs(data), data.size)

    def describe(self, code: int, columns: Columns) -> list[str]:
        ranges: dict[int, tuple[float, float, bool]] = {}
        for node, right in self.paths[code][1]:
            low, high, missing = ranges.get(self.feature[node], (-np.inf, np.inf, True))
            low = max(low, self.above[node]) if right else low
            high = high if right else min(high, self.below[node])
            ranges[self.feature[node]] = low, high, missing and self.missing_left[node] != right
        conditions = []
        for feature, (low, high, missing) in ranges.items():
            column, ranks = columns[self.names[feature]], self.ranks[feature]
            if ranks is not None:
                inside = (low <= ranks[:-1]) & (ranks[:-1] <= high)
                few = inside.sum() <= max(len(inside) // 2, 3)
                shown = [column.show(c) for c in np.flatnonzero(inside == few).tolist()]
                conditions.append(listed(column.name, shown, few))
            elif low == np.inf and missing and column.has_missing:
                conditions.append(f"{column.name} is missing")
            else:
                text = ranged(column, low, high)
                conditions.append(
                    f"({text} or missing)" if missing and column.has_missing else text
                )
        return conditions


def _some(read: Callable[[int], Floats], rows: Codes, feature: int) -> Floats:
    return read(feature).take(rows, mode="wrap")
