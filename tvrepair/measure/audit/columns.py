"""How far a table's columns give the group away."""

from typing import Any

import numpy as np

from tvrepair.discretize.fit import fit_cells, sample_for_cells
from tvrepair.discretize.options import CellOptions
from tvrepair.errors import listing, rows
from tvrepair.measure.audit.adversary import adversary_auc
from tvrepair.measure.audit.proxies import neighbour_gaps, table_gaps
from tvrepair.measure.audit.rates import FEW_ROWS
from tvrepair.repair.parity import Gaps, Parity
from tvrepair.table.adapter import Name
from tvrepair.table.batches import Source
from tvrepair.table.values import Floats

_SHOWN_GROUPS = 6
_MUCH_NOISE = 0.1


def measure_columns(
    source: Source, options: CellOptions, titles: list[str], seed: int
) -> dict[str, Any]:
    """The fields of an `Audit` that are about the columns, for the groups with these `titles`."""
    drawn = sample_for_cells(source, options)
    sample = drawn.merged()
    cells, tally = fit_cells(source, sample, options)
    parity = Parity(options.constraint, options.positive(sample.labels), cells.strata)
    apart = table_gaps(source, sample, cells, tally, parity)
    columns, noise = dict(apart.columns), dict(apart.column_noise)
    for name, gaps in neighbour_gaps(drawn, cells.given, parity).items():
        if name not in columns or gaps.worst > columns[name].worst:
            columns[name], noise[name] = gaps, 0.0  # these gaps are kept only beyond chance
    every_gap, sizes = [apart.cells, *columns.values()], tally.rows.sum(axis=1)
    notes = _size_notes(sample.groups.titles, sizes, every_gap, apart.noise)
    lacking = [group for group, _ in parity.populations(tally.counts).lacking]
    compared = np.delete(sample.groups.titles, lacking + apart.cells.uncompared(len(sizes)))
    uncompared = [title for title in titles if title not in compared]
    if uncompared:
        notes.append(f"The TV leaves out {listing(uncompared)}, which has no rows to compare.")
    return {
        "uncompared": uncompared,
        "promise": parity.promise,
        # Cells can hide what one column shows plainly, and the table's TV is at least either's.
        "tv": max(gaps.worst for gaps in every_gap),
        "noise": apart.noise,
        "cells": len(cells),
        "adversary_auc": adversary_auc(drawn, parity, cells.given, seed),
        "columns": sorted(((n, gaps.worst) for n, gaps in columns.items()), key=lambda c: -c[1]),
        "column_noise": noise,
        "identifiers": cells.hidden,
        "notes": notes + _identifier_notes(cells.hidden, columns),
    }


def _size_notes(titles: list[str], sizes: Floats, every_gap: list[Gaps], noise: float) -> list[str]:
    """Name the smallest groups, if they set the TV or its noise."""
    is_small = sizes < FEW_ROWS
    if noise > _MUCH_NOISE:
        is_small[sizes.argmin()] = True
    worst = max(gaps.worst for gaps in every_gap)
    rest = max(g.tv[~is_small[g.first] & ~is_small[g.second]].max(initial=0) for g in every_gap)
    if not is_small.any() or (rest == worst and noise <= _MUCH_NOISE):
        return []
    small = np.flatnonzero(is_small)
    named = ", ".join(f"{titles[g]!r} ({rows(sizes[g])})" for g in small[:_SHOWN_GROUPS])
    if len(small) > _SHOWN_GROUPS:
        named += f" and {len(small) - _SHOWN_GROUPS:,} more"
    note = f"Chance alone raises the TV of so small a group as {named}."
    if len(titles) > 2:
        note += " Correct a stray value, pool small groups with `groups`, or add rows."
    else:
        note += " Read it beside the figure for random groups, or add rows."
    if np.count_nonzero(~is_small) >= 2:
        note += f" Between the other groups the TV is {rest:.4f}."
    return [note]


def _identifier_notes(identifiers: list[Name], columns: dict[Name, Gaps]) -> list[str]:
    notes = []
    if telling := [name for name in identifiers if name in columns]:
        notes.append(
            f"{listing(telling)}: identifies rows, but rows with like values share a group, so it "
            "counts towards the TV. If no model will read it, leave it out with `columns`."
        )
    if harmless := [name for name in identifiers if name not in columns]:
        notes.append(
            f"{listing(harmless)}: identifies rows, and like values share a group no more often "
            "than by chance."
        )
    return notes
