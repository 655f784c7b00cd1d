"""How far the cells and each single column set the groups apart, and how far chance would."""

import operator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tvrepair.blocks import map_blocks
from tvrepair.bounds import certify
from tvrepair.discretize.cells import Cells
from tvrepair.discretize.grid import binned
from tvrepair.discretize.parts import joint_codes
from tvrepair.discretize.tally import Tally
from tvrepair.histogram import check_size, count_codes
from tvrepair.repair.parity import Gaps, Parity
from tvrepair.seeds import generator
from tvrepair.table.adapter import Name
from tvrepair.table.batches import Batch, Source
from tvrepair.table.sample import Sample
from tvrepair.table.values import Codes, Floats, as_series

_BINS = 16
_MOST_CATEGORIES = 2_000
_DEALS = 3, 20  # the fewest and the most
_DEALT_ROWS = 2_000_000
_ROWS_A_STRATUM = 1_000  # comparing the groups in one stratum takes as long as counting these
_BEYOND_CHANCE = 0.9999


@dataclass(frozen=True, eq=False)
class TableGaps:
    """The gaps on the cells and on each column. `noise` is the mean of the largest of them all
    when the groups are dealt to the rows at random, and `column_noise` that of each column's."""

    cells: Gaps
    columns: dict[Name, Gaps]
    noise: float
    column_noise: dict[Name, float]


def table_gaps(
    source: Source, sample: Sample, cells: Cells, tally: Tally, parity: Parity
) -> TableGaps:
    """Count the whole table on its cells, and on each column's categories or 16 bins, with its
    own groups and with dealt ones. One deal serves every column, since their noise is not
    independent."""
    names = sample.varying([name for name in sample.features if name not in cells.given])
    widths = [
        int(np.clip(len(sample.columns[name].categories), _BINS, _MOST_CATEGORIES)) + 2
        for name in names
    ]
    parts = [binned(sample, name, width - 2) for name, width in zip(names, widths, strict=True)]
    labels = sample.labels if parity.needs_labels else None
    n_groups, n_labels = len(sample.groups.names), len(labels.classes or ()) if labels else 1
    work = tally.rows.sum() + _ROWS_A_STRATUM * cells.n_strata * n_groups
    deals = int(np.clip(_DEALT_ROWS // work, *_DEALS))
    sizes = [len(cells), *(cells.n_strata * width for width in widths)]
    check_size(n_groups, sum(sizes), n_labels * (1 + deals))
    shares = _group_shares(tally, cells, n_labels)

    def count(batch: Batch) -> Floats:
        strata, placed = cells.strata_of(batch).astype(np.intp), batch.once(cells.place)[0]
        label = np.zeros_like(strata)
        if labels and batch.target is not None:
            label = labels.encode(batch.target)
        dealt = _dealt(strata * n_labels + label, shares, deals, generator("deal", 0, batch.number))
        groupings = [batch.group_codes(sample.groups), *dealt]

        def of_block(block: slice) -> Floats:
            data = cells.encode(batch.table, block)
            weights = None if batch.weights is None else batch.weights[block]
            views = [placed[block]]
            for part, width in zip(parts, widths, strict=True):
                views.append(strata[block] * width + part.codes(data))
            counts = [
                [
                    count_codes(
                        (n_groups, size, n_labels), [grouping[block], view, label[block]], weights
                    )
                    for grouping in groupings
                ]
                for size, view in zip(sizes, views, strict=True)
            ]
            return np.concatenate(counts, axis=2)

        return np.sum(map_blocks(of_block, batch.table.n_rows), axis=0)

    counts = np.split(source.fold(count, operator.add), np.cumsum(sizes)[:-1], axis=2)
    parities = [parity, *(_on_bins(parity, cells.n_strata, width) for width in widths)]
    gaps = [
        [promise.gaps(deal) for deal in view]
        for promise, view in zip(parities, counts, strict=True)
    ]
    noise = np.array([[deal.worst for deal in view[1:]] for view in gaps])
    if tally.squares is None:
        # A row that stands for several was dealt whole, which is noisier than dealing each.
        noise *= np.sqrt(min(1, tally.counts.sum() / source.fold(_squared_weight, operator.add)))
    columns = {name: view[0] for name, view in zip(names, gaps[1:], strict=True)}
    column_noise = dict(zip(names, noise[1:].mean(axis=1).tolist(), strict=True))
    return TableGaps(gaps[0][0], columns, float(noise.max(axis=0).mean()), column_noise)


def _squared_weight(batch: Batch) -> float:
    return batch.table.n_rows if batch.weights is None else float(batch.weights @ batch.weights)


def _on_bins(parity: Parity, n_strata: int, bins: int) -> Parity:
    """The same promise, on cells that are the `bins` of each stratum in turn."""
    strata = None if parity.strata is None else np.repeat(np.arange(n_strata), bins)
    return replace(parity, strata=strata)


def _group_shares(tally: Tally, cells: Cells, n_labels: int) -> Floats:
    """Array (strata * labels, groups): each group's share of those rows."""
    rows = tally.rows[..., None]
    if n_labels > 1:
        rows = rows * tally.counts / tally.cell_counts[..., None].clip(1e-300)
    sums = np.zeros((cells.n_strata, n_labels, len(rows)))
    strata = np.zeros_like(cells.homes) if cells.strata is None else cells.strata[cells.homes]
    np.add.at(sums, strata, rows.transpose(1, 2, 0))
    return (sums / sums.sum(axis=2, keepdims=True).clip(1e-300)).reshape(-1, len(rows))


def _dealt(kinds: Codes, shares: Floats, deals: int, random: np.random.Generator) -> Codes:
    """Array (deals, rows): groups at random, in the whole table's shares for each kind of row.
    Shuffling a batch's own groups would do nothing in a table that is sorted by them."""
    dealt = np.empty((deals, len(kinds)), np.int16)
    for kind, rows in pd.Series(kinds).groupby(kinds).indices.items():
        edges = np.cumsum(shares[kind])[:-1] * len(rows)
        for deal in dealt:
            deal[rows] = np.searchsorted(edges, random.permutation(len(rows)) + random.random())
    return dealt


def neighbour_gaps(sample: Sample, given: list[Name], parity: Parity) -> dict[Name, Gaps]:
    """The gaps that bins would miss, in identifiers and in columns of many categories.

    With the rows sorted by such a column, each row's guess is the group of the row before it. That
    finds repeated names, prefixes and ranges, and with the text reversed, endings. No row sees its
    own group, so values that only tell rows apart give nothing. Only gaps beyond chance are kept.
    """
    groups, n_groups = sample.group_codes, len(sample.groups.names)
    strata = joint_codes((sample.data[name] for name in given), len(sample)).astype(np.intp)
    labels = np.zeros(len(sample), np.intp)
    if parity.needs_labels:
        labels = np.asarray(sample.target, np.intp)
    n_labels = len(sample.labels.classes or ()) if sample.labels and parity.needs_labels else 1
    shape = n_groups, (int(strata.max()) + 1) * n_groups, n_labels
    guessing = _on_bins(parity, int(strata.max()) + 1, n_groups)
    shuffled = generator("neighbours", 0).random(len(sample))

    def gaps_in_order(keys: pd.Series) -> Gaps:
        check_size(*shape)
        order = np.lexsort((shuffled, pd.factorize(keys, sort=True)[0], labels, strata))
        rows, guesses = order[1:], groups[order[:-1]]
        codes = [groups[rows], strata[rows] * n_groups + guesses, labels[rows]]
        counts = count_codes(shape, codes, sample.weights[rows])
        squares = count_codes(shape, codes, sample.weights[rows] ** 2)
        found = certify(counts, None, parity=guessing, squares=squares, confidence=_BEYOND_CHANCE)
        return replace(found.gaps, tv=np.where(found.gaps.tv > found.margins, found.gaps.tv, 0))

    found = {}
    for name in sample.features:
        column = sample.columns[name]
        has_many = column.is_category and len(column.categories) > _BINS
        if name in given or not (column.kind == "identifier" or has_many):
            continue
        values = as_series(sample.raw(name, np.arange(len(sample))))
        text = values.map(str)
        orders = [text if values.dtype == object else values, text.str[::-1]]
        found[name] = max(map(gaps_in_order, orders), key=lambda gaps: gaps.worst)
    return {name: gaps for name, gaps in found.items() if gaps.worst}
