"""Choose the row that stands for each cell.

Values are picked from the cell's own rows, so they keep their types and lie in the cell. A measured
column takes its median. Categories, flags and other columns of few values all come from the one
most typical row, so that they fit together: no one-hot row is impossible.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from tvrepair.blocks import ranked
from tvrepair.discretize.rules import ForcedSplit
from tvrepair.table.adapter import Name
from tvrepair.table.rare import nearest_in, without_extremes
from tvrepair.table.sample import Sample
from tvrepair.table.values import Codes, Floats

_FEW_VALUES = 32


def choose_rows(
    sample: Sample,
    cells: Codes,
    names: Sequence[Name],
    forced: Mapping[Name, ForcedSplit],
    kind: str,
) -> dict[Name, Codes]:
    """For each column, the sampled row that gives each cell its value."""
    boxes, is_tree = kind != "custom", kind == "tree"  # any mix of a box's values lies in the box
    first = np.unique(cells, return_index=True)[1]
    chosen = dict.fromkeys(names, first)
    weights = sample.weights + 1e-9 * sample.weights.max()  # a cell may hold only unweighted rows
    open_names = [
        n for n in sample.varying(names) if n not in forced or forced[n].edges is not None
    ]
    measured = [name for name in open_names if not sample.columns[name].is_category]
    chosen.update(zip(measured, _medians(cells, map(sample.ranks, measured), weights), strict=True))

    together = [
        name
        for name in open_names
        if name not in forced
        and (
            not boxes or sample.columns[name].is_category or len(sample.values(name)) <= _FEW_VALUES
        )
    ]
    if together:
        oddness = sum(_oddness(sample, name, cells, chosen[name], weights) for name in open_names)
        chosen.update(dict.fromkeys(together, _least(cells, np.asarray(oddness))))

    for name in (name for name in measured if is_tree and name not in [*together, *forced]):
        # The median of a small leaf may be the top salary. No split parts that from its neighbours.
        holders, ranks = sample.holders(name), sample.ranks(name)
        inner = np.append(nearest_in(without_extremes(holders), len(holders)), -1)
        examples = np.empty(ranks.max() + 1, np.intp)
        examples[ranks] = np.arange(len(ranks))
        chosen[name] = examples[inner[ranks[chosen[name]]]]

    for name, split in forced.items():
        # Even a row that stays takes its cell's value, so under a one-way rule that is the end
        # towards which the rule lets it go.
        if name in open_names and split.rule and 0 in (split.rule.low, split.rule.high):
            ranks = sample.ranks(name)
            bins = split.part(sample).codes(sample.data)
            _, bins = np.unique(bins, return_inverse=True)
            chosen[name] = _least(bins, -ranks if split.rule.low == 0 else ranks)[bins[first]]
    return chosen


def typical_row(sample: Sample, name: Name) -> Codes:
    """A row with the column's median, or its commonest category, among those that have a value."""
    column, (values, mass, ranks) = sample.columns[name], sample.distinct(name)
    if column.is_category:
        rank = np.argmax(mass * (values != column.position(None)))
    else:
        rank = mass.cumsum().searchsorted(mass.sum() / 2)
    return np.argmax(ranks == rank, keepdims=True)


def _least(cells: Codes, values: Floats | Codes) -> Codes:
    """The first row with the least value in each cell."""
    order = np.lexsort((values, cells))
    return order[np.flatnonzero(np.diff(cells[order], prepend=-1))]


def _medians(cells: Codes, columns: Iterable[Codes], weights: Floats) -> Iterator[Codes]:
    """For each column's ranks, the row with the weighted median of each cell."""
    mass, counts = np.bincount(cells, weights), np.bincount(cells)
    halves, ends = np.cumsum(mass) - mass * (0.5 + 1e-9), np.cumsum(counts)
    narrow = cells.astype(np.min_scalar_type(len(mass)))
    for ranks in columns:  # NumPy sorts keys of up to 16 bits by radix, five times as fast
        order = np.lexsort((ranks.astype(np.uint16), (ranks >> 16).astype(np.uint16), narrow))
        yield order[weights[order].cumsum().searchsorted(halves).clip(ends - counts, ends - 1)]


def _oddness(sample: Sample, name: Name, cells: Codes, median: Codes, weights: Floats) -> Floats:
    """How far each row's value is from what is typical of its cell."""
    column, values = sample.columns[name], sample.data[name]
    if column.is_category:
        _, pairs = ranked(cells * (len(column.categories) + 1) + values)
        is_rare = values == len(column.categories)  # such a value cannot be written
        shares = np.bincount(pairs, weights)[pairs] / np.bincount(cells, weights)[cells]
        return 1 - shares + is_rare * len(sample.columns)
    points = column.coordinates(values, values)
    return abs(points - points[median][cells]).sum(axis=1).clip(0, 1)
