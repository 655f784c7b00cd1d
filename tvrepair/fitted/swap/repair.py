"""A fitted swap: the scales and the score, and a deal of its own for each table."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tvrepair.blocks import BLOCK
from tvrepair.errors import InputError
from tvrepair.fitted.base import Fitted
from tvrepair.fitted.swap.beside import ORDER
from tvrepair.fitted.swap.census import Census, take_census
from tvrepair.fitted.swap.guards import check_whole
from tvrepair.fitted.swap.lazy import swapped_lazily
from tvrepair.fitted.swap.metric import Metric
from tvrepair.fitted.swap.on_disk import swapped_on_disk
from tvrepair.fitted.swap.records import Records
from tvrepair.fitted.swap.trade import Trade, block_rows
from tvrepair.learn.score import Score
from tvrepair.repair.swap.deal import sitting_out
from tvrepair.table.adapter import Name, Native
from tvrepair.table.batches import Source
from tvrepair.table.columns import Column
from tvrepair.table.rare import check_unseen
from tvrepair.table.sample import stacked
from tvrepair.table.values import Codes, Floats
from tvrepair.weighted import effective_size


@dataclass(frozen=True, eq=False)
class Sizes:
    """What a deal's margin depends on. `rows` and `sitting` are arrays (strata, groups), and
    `design_effect` is how many times survey weights raise a mean's variance in each stratum.
    `giveaways` are those of `Beside`, if they were measured."""

    titles: list[str]
    rows: Codes
    sitting: Codes
    design_effect: Floats | float
    giveaways: dict[str, float] | None = None

    @classmethod
    def of(cls, census: Census, rho: float) -> Sizes:
        rows, weights = census.rows, census.weights
        sitting = np.zeros_like(rows)
        if census.keys is not None:
            sitting = sitting_out(
                census.strata, census.codes, census.keys, weights, rho, rows.shape[1]
            )
        effects = np.ones((len(rows), 1))
        if weights is not None:
            effective = effective_size(*(np.bincount(census.strata, weights**p) for p in (1, 2)))
            np.divide(rows.sum(axis=1), effective, out=effects[:, 0], where=effective > 0)
        return cls(census.groups.titles, rows, sitting, effects)

    @property
    def alone(self) -> int:
        """The rows whose stratum has no other group."""
        return int(self.rows[np.count_nonzero(self.rows, axis=1) < 2].sum())


@dataclass(eq=False)
class FittedSwap(Fitted):
    """All that `SwapRepair` learns. It holds no row.

    Attributes
    ----------
    group_rows : each group's rows in the fitted table
    sizes : those of the fitted table, or of the last one that was measured
    revision : 1 if it was saved by 0.2.0, whose deals and unscaled weights it then repeats
    next_census : that of the table which the next call swaps, if the fit has just taken it
    """

    records: Records
    metric: Metric
    score: Score | None
    rho: float
    group_rows: Codes
    sizes: Sizes
    revision: int = 2

    is_per_table = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.next_census: Census | None = None

    @property
    def columns(self) -> dict[Name, Column]:
        return self.records.columns

    @property
    def written_weight(self) -> Name | None:
        return self.records.weight

    @property
    def outputs(self) -> list[Name]:
        return self.records.outputs

    def forget_order(self) -> None:
        (self.sizes.giveaways or {}).pop(ORDER, None)

    def matched(self, source: Source, measure: bool = False) -> Source:
        label, weight, ids = (source.sides[what] for what in ("y", "sample_weight", "row_ids"))
        if ids is not None:
            raise InputError(
                "A swap takes no `row_ids`, since a row's outcome depends on the whole table. Set "
                "`random_state` to repeat an output.",
                python="To serve rows by id, use `TVRepair`.",
            )
        if weight is not None and not (isinstance(weight, str) and weight == self.records.weight):
            raise InputError("`sample_weight` must name the column that it named in the fit.")
        # A record of no weight changes hands like any other, so the weights are read as a column.
        return super().matched(Source(source.X, label if isinstance(label, str) else None))

    def repaired(self, source: Source, seed: int | None, measure: bool = False) -> Iterator[Native]:
        trade = self._trade(source, seed, measure)[0]
        if source.in_memory:
            yield trade.in_memory(source.X)
        else:
            _ = trade.blocks  # before several threads ask for them
            yield from swapped_on_disk(source, trade)

    def repaired_lazily(self, source: Source, seed: int | None) -> Native:
        counted = source if self.next_census else source.held()
        return swapped_lazily(source, *self._trade(counted, seed, measure=False))

    def _trade(self, source: Source, seed: int | None, measure: bool) -> tuple[Trade, Census]:
        """One deal over the whole table, and the census that it rests on."""
        records, sizes, census = self.records, self.sizes, self.next_census
        if census is None:
            census = take_census(source, records, self.groups, with_keys=self.rho > 0)
            sizes = Sizes.of(census, self.rho)
            self._check(source, census)
            if measure:
                self.sizes = replace(sizes, giveaways=census.beside.giveaways())
        self.next_census = None
        trade = Trade(
            records,
            self.metric,
            self.score,
            census.witnesses,
            census.strata,
            census.codes,
            sizes.sitting,
            block_rows(records),
            int(self.stream.integers(1 << 63)) if seed is None else seed,
            census.fingerprint(self.revision),
        )
        if census.weights is not None and self.revision > 1:
            trade.factors = trade.deal.weight_factors(census.weights)
        return trade, census

    def _check(self, source: Source, census: Census) -> None:
        records, found = self.records, np.bincount(census.codes, minlength=len(self.group_rows))
        census.beside.check(records)
        if np.array_equal(found, self.group_rows):  # as in the fitted table
            return
        check_whole(census.groups, found, self.group_rows)
        step = int(found.sum()) // BLOCK + 1
        parts = source.fold(
            lambda batch: [batch.table.subset(records.moving, slice(0, None, step))], operator.add
        )
        check_unseen((records.columns[name] for name in records.moving), stacked(parts), step)
