"""The original table in brief, measured on the sample: what the cells alone would not show.

A fitted repair keeps it, so that its summary and report can start from the table as it was. It
holds counts, and no text that fewer than five rows share.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tvrepair.discretize.cells import Cells
from tvrepair.histogram import count_codes
from tvrepair.plot.bars import Bars, Lost
from tvrepair.table.adapter import Name
from tvrepair.table.columns import Column
from tvrepair.table.sample import Sample
from tvrepair.table.values import Codes, Floats


@dataclass(frozen=True, eq=False)
class Spread:
    """How one column's values are spread over its `Bars`, whose `ends` and `more` it keeps.

    `counts` is an array (groups, bars, labels), with one label if the promise needs none.
    `outputs` has the bar of each cell's representative, if the repair writes this column.
    """

    ends: Floats
    more: int
    counts: Floats
    outputs: Codes | None

    @classmethod
    def on_cells(cls, column: Column, encoded: Floats, counts: Floats, rows: Floats) -> Spread:
        """That of the representatives, from `counts` (groups, cells, labels) and cells' rows."""
        values, ranks = np.unique(encoded, return_inverse=True)
        mass = np.bincount(ranks, counts.sum(axis=(0, 2)))
        bars = Bars.of(column, values, mass, np.bincount(ranks, rows))
        outputs = bars.codes[ranks]
        return cls(bars.ends, bars.more, on_bars(counts, outputs, len(bars)), outputs)


def on_bars(counts: Floats, bars: Codes, size: int) -> Floats:
    """Counts (groups, cells, labels) as counts (groups, bars, labels), from each cell's bar."""
    sums = np.zeros((size, len(counts), counts.shape[2]))
    np.add.at(sums, bars, counts.swapaxes(0, 1))
    return sums.swapaxes(0, 1)


@dataclass(frozen=True, eq=False)
class OriginalTable:
    """Each column's spread, and the values that no representative has. `sampled` counts each
    group's rows in the sample, unless that is the whole table."""

    spreads: dict[Name, Spread]
    lost: dict[Name, Lost]
    sampled: Floats | None


def measure_original(sample: Sample, cells: Cells, by_label: bool) -> tuple[OriginalTable, float]:
    """The table in brief, and the share of its rows that differ from their cell's representative.
    `by_label` splits the spreads by the classes of `y`."""
    n_groups, weights = len(sample.groups.names), sample.weights
    n_labels, populations = 1, sample.group_codes.astype(np.intp)
    if by_label and sample.labels is not None and sample.labels.classes is not None:
        n_labels = len(sample.labels.classes)
        populations = populations * n_labels + np.asarray(sample.target, np.intp)
    homes = cells.find(sample.data).clip(0, len(cells) - 1).astype(np.intp)
    spreads, lost = {}, {}
    differs = np.full(len(sample), bool(cells.hidden) or cells.kind == "score")
    for name in (name for name in sample.features if name not in cells.hidden):
        column, (values, _, ranks) = sample.columns[name], sample.distinct(name)
        mass, rows = np.bincount(ranks, weights), np.bincount(ranks, sample.copies)
        if len(mass) > len(values):
            values = np.append(values, np.nan)
        bars, outputs = Bars.of(column, values, mass, rows), None
        if name in cells.encoded:
            chosen = np.searchsorted(values, cells.encoded[name]).clip(0, len(values) - 1)
            outputs, is_written = bars.codes[chosen], np.bincount(chosen, None, len(values)) > 0
            lost[name] = Lost.of(column, values, mass, rows, is_written)
            differs |= ranks != chosen[homes]
        shape = n_groups * n_labels, len(bars)
        counts = count_codes(shape, [populations, bars.codes[ranks]], weights)
        counts = counts.reshape(n_groups, n_labels, -1).transpose(0, 2, 1)
        spreads[name] = Spread(bars.ends, bars.more, counts, outputs)
    sampled = np.bincount(sample.group_codes, sample.copies, n_groups)
    original = OriginalTable(spreads, lost, sampled if (sample.stands_for > 1).any() else None)
    return original, float(np.average(differs, weights=weights))
