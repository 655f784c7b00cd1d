"""From a sample to cells, and to the whole table's counts on them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from tvrepair.blocks import take
from tvrepair.discretize.base import SCORE
from tvrepair.discretize.cells import Cells
from tvrepair.discretize.learn import Blueprint, design
from tvrepair.discretize.rules import check_listed, same
from tvrepair.discretize.sample import Sample
from tvrepair.discretize.sizing import FEWEST_CELLS, MOST_ERROR, sampling_error
from tvrepair.fitted.options import Options
from tvrepair.fitted.sampling import Sampled
from tvrepair.fitted.tally import NO_ROWS, Placed, Tally, locate
from tvrepair.table.adapter import as_table
from tvrepair.table.batches import Batch, Source
from tvrepair.table.groups import Groups
from tvrepair.table.labels import Labels
from tvrepair.table.roles import Layout
from tvrepair.table.values import Codes


@dataclass(frozen=True, eq=False)
class Counted:
    """A table reduced to counts on cells. `rewritten` is the share of its rows that differ from
    their cell's representative."""

    layout: Layout
    groups: Groups
    labels: Labels | None
    cells: Cells
    tally: Tally
    rewritten: float

    @property
    def error(self) -> float:
        """The expected TV between a group's histogram and its population, at worst."""
        return sampling_error(self.tally.cell_counts, self.tally.sizes)

    @property
    def n_strata(self) -> int:
        return 1 if self.cells.strata is None else int(self.cells.strata.max()) + 1

    def strata_and_groups(self, batch: Batch) -> tuple[Codes, Codes]:
        """Those of each row in a batch of the counted table. Without `given`, all are in stratum
        0."""
        placed = batch.memo.get("placed") or Placed.of(batch, self.cells, self.groups)
        strata = self.cells.strata
        return np.zeros_like(placed.groups) if strata is None else strata[
            placed.cells
        ], placed.groups


def count_on_cells(source: Source, options: Options, sampled: Sampled) -> Counted:
    """Learn cells from the sample, and count all the table's rows on them."""
    groups, labels, request = sampled.groups, sampled.labels, sampled.request
    most_exact = options.most_exact_cells(len(groups.names))
    while True:
        blueprint = design(options.discretizer, request, options.given, options.allowed, most_exact)
        guessed = blueprint.split.kind == "exact" and options.discretizer != "exact"
        cells = _covering(source, blueprint, most_exact if guessed else None)
        if cells is not None:
            for name, wish in options.allowed.items():
                check_listed(cells.columns[name], wish)
            tally = _tally(source, cells, groups, labels, options.survey_weights)
            rewritten = _rewritten(request.sample, cells)
            counted = Counted(options.layout, groups, labels, cells, tally, rewritten)
            if not guessed or counted.error <= MOST_ERROR or len(cells) <= FEWEST_CELLS:
                return counted
        most_exact = 0  # the whole table has more distinct rows than its sample let on


def _covering(source: Source, blueprint: Blueprint, most: int | None) -> Cells | None:
    """Cells in which every row of the table lies, where that is needed; None past `most` cells."""
    cells = blueprint.cells()
    if not blueprint.must_cover:
        return cells
    names = [name for name in cells.columns if name not in cells.derived]
    compared = [name for name in names if name not in cells.hidden]

    def distinct(native: Any) -> Any:
        table = as_table(native).renamed(names)
        return table.select(names, table.distinct_rows(compared)[:most])

    def outside(batch: Batch) -> list[Any]:
        _, rows = batch.memo["located", cells] = locate(batch.table, cells)
        return [distinct(batch.table.select(names, rows))] if len(rows) else []

    def merge(first: list[Any], second: list[Any]) -> list[Any]:
        both = first + second
        return [distinct(as_table(both[0]).stack(both))] if len(both) == 2 else both

    if not (extra := source.fold(outside, merge)):
        return cells
    covering = blueprint.cells(as_table(extra[0]).renamed(names))
    if most and len(covering) > most:
        return None
    if source.in_memory:  # its rows need not all be located again
        renumbered = np.zeros(len(cells) + 1, np.min_scalar_type(len(covering)))
        renumbered[cells.find(blueprint.sample.data)] = covering.find(blueprint.sample.data)
        (batch,) = source.batches()
        if located := batch.memo.pop(("located", cells), None):
            codes, rows = take(renumbered, located[0]), located[1]
            codes[rows] = covering.locate(batch.table, rows)
            batch.memo["located", covering] = codes, NO_ROWS
    return covering


def _tally(
    source: Source, cells: Cells, groups: Groups, labels: Labels | None, survey: bool
) -> Tally:
    def count(batch: Batch) -> Tally:
        placed = batch.memo["placed"] = Placed.of(batch, cells, groups)
        return Tally.of(batch, placed, labels, survey)

    return source.fold(count, Tally.__add__)


def _rewritten(sample: Sample, cells: Cells) -> float:
    if cells.kind == "exact" and not cells.hidden:
        return 0.0
    if cells.hidden or SCORE in cells.values:
        return 1.0
    own = cells.find(sample.data).clip(0, len(cells) - 1)
    kept = np.ones(len(sample), bool)
    for name, values in cells.encoded.items():
        kept &= same(sample.data[name], values[own])
        if not kept.any():
            break
    return float(np.average(~kept, weights=sample.weights))
