"""Decision trees as plain arrays. scikit-learn grows them, but is not needed to apply them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tvrepair.learn.binning import bin_starts, cut, midpoints
from tvrepair.learn.conditions import Columns, listed, ranged
from tvrepair.table.adapter import Name
from tvrepair.table.columns import Encoded
from tvrepair.table.rare import nearest_in, without_extremes
from tvrepair.table.sample import Sample
from tvrepair.table.values import Codes, Floats

_FEWEST_CATEGORY_BINS = 64
_FEW_LEAVES, _LEVELS = 32, 4  # in a tree of more leaves, rows are followed after so many levels
_CACHED_ROWS, _STRIDE = 1 << 15, 5  # so many are followed at once, for so many levels at a time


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
        else:  # a split stores the values on both its sides
            inner = without_extremes(sample.holders(name))
            values, merged = values[inner], nearest_in(inner, len(values)) - inner.start
            mass, ranks = np.bincount(merged, mass), np.append(merged, len(values))[ranks]
        numbers = cut(mass, bins if order is None else max(bins, _FEWEST_CATEGORY_BINS))
        matrix[:, feature] = np.append(numbers, np.nan)[ranks]
        orders.append(order)
        starts = bin_starts(numbers)
        low.append(values[starts[:-1]])
        high.append(values[starts[1:] - 1])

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

    def __getstate__(self) -> dict[str, object]:
        """Without the caches, which are many times larger."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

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
    def _splits(self) -> list[Any]:
        """Each node's split in Python's types, and its number in the narrowest of NumPy's."""
        numbers = np.arange(len(self.left), dtype=np.min_scalar_type(len(self.left)))
        arrays = self.feature, self._thresholds, self.missing_left, self.left, self.right
        return list(zip(*(array.tolist() for array in arrays), numbers, strict=True))

    @cached_property
    def _thresholds(self) -> Floats:
        return midpoints(self.below, self.above)

    @cached_property
    def leaf_numbers(self) -> Codes:
        """For each node that is a leaf, its number among those."""
        numbers = np.zeros(len(self.left), np.min_scalar_type(self.size - 1))
        numbers[[node for node, _ in self.paths]] = np.arange(self.size)
        return numbers

    def ends(self, read: Callable[[int], Floats], size: int) -> Codes:
        """The node at which each of `size` rows ends."""
        is_large = self.size > _FEW_LEAVES
        nodes = self._descend(read, 0, _LEVELS if is_large else _FEW_LEAVES)
        if not nodes.ndim:
            return np.full(size, nodes)
        if is_large:
            self._follow(read, nodes)
        return nodes

    def _descend(self, read: Callable[[int], Floats], node: int, levels: int) -> Any:
        """Each row's node after so many splits that part the rows, or the leaf that all reach.

        Every split looks at all rows, which SIMD makes cheap while the splits are few. A branch
        that no row takes is skipped, so one row reads only a few columns.
        """
        feature, threshold, missing_left, left, right, number = self._splits[node]
        if not (left and levels):
            return number
        values = read(feature)
        passes = values > threshold if missing_left else values <= threshold
        passed, failed = (right, left) if missing_left else (left, right)
        if (count := np.count_nonzero(passes)) in (0, len(values)):
            return self._descend(read, passed if count else failed, levels)
        others = self._descend(read, failed, levels - 1)
        # This is `np.where(passes, reached, others)`, without its branch for each row, which the
        # processor would mispredict. The numbers are unsigned, so XOR stands in for subtraction.
        return others ^ passes.view(np.uint8) * (self._descend(read, passed, levels - 1) ^ others)

    def _follow(self, read: Callable[[int], Floats], nodes: Codes) -> None:
        """Take each row from its entry in `nodes` down to a leaf, all a level at a time."""
        is_split = self.left > 0
        used = np.unique(self.feature[is_split])
        columns = [read(feature) for feature in used.tolist()]
        cached = np.empty((len(used), min(len(nodes), _CACHED_ROWS)))
        # Node `n` has the entries `2 n` and `2 n + 1` in these, for its left and its right.
        starts = used.searchsorted(self.feature * is_split).repeat(2) * cached.shape[1]
        thresholds, missing_right = self._thresholds.repeat(2), ~self.missing_left.repeat(2)
        children = 2 * np.where(is_split, [self.left, self.right], range(len(is_split))).T.ravel()
        for start in range(0, len(nodes), _CACHED_ROWS):
            block = nodes[start : start + _CACHED_ROWS]
            parts = [column[start : start + len(block)] for column in columns]
            has_missing = np.isnan(np.stack(parts, out=cached[:, : len(block)]).max())
            rows, at = np.arange(len(block)), 2 * block.astype(np.intp)
            while len(rows):
                for _ in range(_STRIDE):
                    values = cached.take(starts.take(at, mode="wrap") + rows, mode="wrap")
                    at += values > thresholds.take(at, mode="wrap")
                    if has_missing:
                        at += np.isnan(values) & missing_right.take(at, mode="wrap")
                    at = children.take(at, mode="wrap")
                block[rows] = reached = at >> 1
                going = np.flatnonzero(is_split.take(reached))
                rows, at = rows.take(going), at.take(going)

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
        known: dict[int, Floats] = {}

        def read(feature: int) -> Floats:
            if feature not in known:
                values, ranks = data[self.names[feature]], self.ranks[feature]
                known[feature] = values if ranks is None else ranks.take(values, mode="clip")
            return known[feature]

        return read

    def codes(self, data: Encoded) -> Codes:
        return self.leaf_numbers.take(self.ends(self.inputs(data), data.size))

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
