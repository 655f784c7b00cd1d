"""A fitted swap: the scales and the score, and a deal of its own for each table."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import chdtrc, rel_entr

from tvrepair.errors import InputError, rows
from tvrepair.fitted.base import Fitted
from tvrepair.fitted.swap.census import Census, Witnesses, take_census
from tvrepair.fitted.swap.exchange import Exchange
from tvrepair.fitted.swap.lazy import delivered_lazily, shared_file
from tvrepair.fitted.swap.metric import Metric
from tvrepair.fitted.swap.records import Records
from tvrepair.fitted.swap.score import Score
from tvrepair.io.spool import Spool
from tvrepair.repair.swap.deal import Deal, deal, members, sitting_out
from tvrepair.repair.swap.match import match
from tvrepair.seeds import generator
from tvrepair.table.adapter import Name, Native, Table
from tvrepair.table.batches import Source
from tvrepair.table.rare import check_unseen
from tvrepair.table.values import Codes

FEWEST_ROWS = 64
MOST_SHIFT = 0.15  # the TV between a table's group shares and the fitted ones
_CHANCE = 1e-4  # of refusing a table that comes from the fitted population
_BLOCK_ROWS = 1 << 19
_BLOCK_VALUES = 1 << 24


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
        if source.in_memory:
            _, made, blocks, key = self._deal(source, seed, measure)
            records = source.X.subset(self.records.moving)
            donors = np.arange(records.n_rows)
            for block, own in members(blocks):
                table = records.subset(records.names, own)
                donors[own] = own[self._match(made, key, block, own, table)]
            yield self.records.write(source.X, records.native, donors)
        else:
            with closing(Spool()) as spool:
                yield from self._exchange(source, seed, measure, spool).delivered(source, spool)

    def repaired_lazily(self, source: Source, seed: int | None) -> Native:
        path = shared_file()
        with closing(Spool(path.open("w+b"))) as spool:
            return delivered_lazily(source, self._exchange(source, seed, False, spool), path)

    def _exchange(self, source: Source, seed: int | None, measure: bool, spool: Spool) -> Exchange:
        witnesses, made, blocks, key = self._deal(source, seed, measure)
        return Exchange.made(
            source, self.records, witnesses, blocks, partial(self._match, made, key), spool
        )

    def _deal(
        self, source: Source, seed: int | None, measure: bool
    ) -> tuple[Witnesses, Deal, Codes, int]:
        """One deal over the whole table, each row's block, and a seed for the blocks' matches."""
        census = take_census(source, self.records, self.groups, with_keys=self.rho > 0)
        sizes = Sizes.of(census, self.rho)
        found = sizes.rows.sum(axis=0)
        if not np.array_equal(found, self.group_rows):  # it is not the fitted table
            self._check_whole(found, census.groups.names)
            columns = [self.records.columns[name] for name in self.records.moving]
            for batch in source.batches():
                check_unseen(columns, batch.table)
        if measure:
            self.sizes = sizes
        seed = int(self.stream.integers(1 << 63)) if seed is None else seed
        random = generator("deal", seed, census.fingerprint)
        made = deal(census.strata, census.codes, sizes.sitting, random)
        blocks = made.blocks(min(_BLOCK_ROWS, _BLOCK_VALUES // len(self.records.moving)), random)
        return census.witnesses, made, blocks, int(random.integers(1 << 63))

    def _match(self, made: Deal, key: int, block: int, rows: Codes, table: Table) -> Codes:
        """Which of a block's records, which are in `table`, each of its `rows` gets."""
        data = self.records.encoded(table)
        points, scores = self.metric.points(data), None
        if self.score is not None:
            scores = self.score.coordinates(data) / np.float32(self.metric.unit**0.5)
        return match(made.take(rows), points, scores, generator("match", key, block))

    def _check_whole(self, found: Codes, names: list[Hashable]) -> None:
        """Refuse what looks like a part of a table. The promise holds within one deal, so women in
        one call and men in the next would come back as they were."""
        fitted = np.pad(self.group_rows, (0, len(found) - len(self.group_rows)))
        if found.sum() < FEWEST_ROWS:
            raise InputError(
                f"A swap trades records within the table that it is given, and {rows(found.sum())} "
                f"are too few: it needs {FEWEST_ROWS}. Pass whole batches.",
                python="To repair a few rows at a time, use `TVRepair`.",
                shell="To repair a few rows at a time, fit with method='cells'.",
            )
        shares, before = found / found.sum(), fitted / fitted.sum()
        both = np.array([found, fitted])
        expected = np.outer(both.sum(axis=1), both.sum(axis=0)) / both.sum()
        chance = chdtrc(len(found) - 1, 2 * rel_entr(both, expected).sum())  # the G-test
        if abs(shares - before).sum() / 2 > MOST_SHIFT and chance < _CHANCE:
            group = int(np.argmax(abs(shares - before)))
            raise InputError(
                f"The group {names[group]!r} is {shares[group]:.0%} of these rows, but was "
                f"{before[group]:.0%} at fit. A swap evens out the groups only within the table "
                "that it is given. Pass all the groups' rows together, or if this is a new "
                "population, fit again on it.",
                python="To repair any part by itself, use `TVRepair`.",
                shell="To repair any part by itself, fit with method='cells'.",
            )
