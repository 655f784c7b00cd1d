"""A fitted swap: the scales and the score, and a deal of its own for each table."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from tvrepair.errors import InputError
from tvrepair.fitted.base import Fitted
from tvrepair.fitted.swap.census import Census, take_census
from tvrepair.fitted.swap.exchange import Exchange
from tvrepair.fitted.swap.guards import check_whole
from tvrepair.fitted.swap.lazy import swapped_lazily
from tvrepair.fitted.swap.metric import Metric
from tvrepair.fitted.swap.records import Records
from tvrepair.fitted.swap.trade import Trade, block_rows
from tvrepair.io.spool import Spool
from tvrepair.learn.score import Score
from tvrepair.repair.swap.deal import deal, sitting_out
from tvrepair.seeds import generator
from tvrepair.table.adapter import Name, Native
from tvrepair.table.batches import Source
from tvrepair.table.columns import Column
from tvrepair.table.rare import check_unseen
from tvrepair.table.values import Codes


@dataclass(frozen=True, eq=False)
class Sizes:
    """What a deal's margin depends on. `rows` and `sitting` are arrays (strata, groups), and
    `design_effect` is how many times survey weights raise a mean's variance."""

    titles: list[str]
    rows: Codes
    sitting: Codes
    design_effect: float

    @classmethod
    def of(cls, census: Census, rho: float) -> Sizes:
        rows, weights = census.rows, census.weights
        sitting = np.zeros_like(rows)
        if census.keys is not None:
            sitting = sitting_out(
                census.strata, census.codes, census.keys, weights, rho, rows.shape[1]
            )
        effect = 1.0
        if weights is not None and weights.any():
            effect += float(np.var(weights / weights.mean()))
        return cls(census.groups.titles, rows, sitting, effect)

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
    """

    records: Records
    metric: Metric
    score: Score | None
    rho: float
    group_rows: Codes
    sizes: Sizes

    is_per_table = True

    @property
    def columns(self) -> dict[Name, Column]:
        return self.records.columns

    @property
    def written_weight(self) -> Name | None:
        return self.records.weight

    @property
    def outputs(self) -> list[Name]:
        return self.records.outputs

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
        trade = self._trade(source, seed, measure)
        if source.in_memory:
            yield trade.in_memory(source.X)
        else:
            with closing(Spool()) as spool:
                yield from Exchange.made(source, trade, spool).delivered(source, spool)

    def repaired_lazily(self, source: Source, seed: int | None) -> Native:
        return swapped_lazily(source, self._trade(source, seed, measure=False))

    def _trade(self, source: Source, seed: int | None, measure: bool) -> Trade:
        """One deal over the whole table."""
        records = self.records
        census = take_census(source, records, self.groups, with_keys=self.rho > 0)
        sizes = Sizes.of(census, self.rho)
        found = sizes.rows.sum(axis=0)
        if not np.array_equal(found, self.group_rows):  # so this is not the fitted table
            check_whole(census.groups, found, self.group_rows)
            for batch in source.batches():
                check_unseen((records.columns[name] for name in records.moving), batch.table)
        if measure:
            self.sizes = sizes
        seed = int(self.stream.integers(1 << 63)) if seed is None else seed
        random = generator("deal", seed, census.fingerprint)
        made = deal(census.strata, census.codes, sizes.sitting, random)
        blocks = made.blocks(block_rows(records), random)
        return Trade(records, self.metric, self.score, census.witnesses, made, blocks, seed)
