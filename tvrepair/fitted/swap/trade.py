"""One table's deal, cut into blocks that are matched each by itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tvrepair.blocks import map_threads, members, one_blas_thread
from tvrepair.fitted.swap.census import Witnesses
from tvrepair.fitted.swap.metric import Metric
from tvrepair.fitted.swap.records import Records
from tvrepair.learn.score import Score
from tvrepair.repair.swap.deal import Deal, deal
from tvrepair.repair.swap.match import match
from tvrepair.seeds import generator
from tvrepair.table.adapter import Native, Table
from tvrepair.table.values import Codes, Floats

_BLOCK_ROWS = 1 << 19
_FEWEST_BLOCK_ROWS = 1 << 14  # however wide the table, since a small block has no close matches
_BLOCK_VALUES = 1 << 22
_SCORE_WEIGHT = 2.5  # the distance that one standard deviation of the label counts for
_BLOCKS_AT_ONCE = 2  # each holds a few hundred megabytes while it is matched


def block_rows(records: Records) -> int:
    return min(_BLOCK_ROWS, max(_BLOCK_VALUES // len(records.moving), _FEWEST_BLOCK_ROWS))


def map_over_blocks(work: Callable[..., None], blocks: Sequence[object]) -> None:
    map_threads(work, blocks, _BLOCKS_AT_ONCE)


@dataclass(eq=False)
class Trade:
    """The deal follows from the rows' `strata` and `groups`, the `seed` and the `fingerprint`.

    `sitting` and `factors` are arrays (strata, groups): the rows that sit out, and what the weights
    that arrive are multiplied by, if anything.
    """

    records: Records
    metric: Metric
    score: Score | None
    witnesses: Witnesses
    strata: Codes
    groups: Codes
    sitting: Codes
    block_rows: int
    seed: int
    fingerprint: int
    factors: Floats | None = None

    @cached_property
    def _made(self) -> tuple[Deal, Codes, int]:
        random = generator("deal", self.seed, self.fingerprint)
        made = deal(self.strata, self.groups, self.sitting, random)
        blocks = made.blocks(self.block_rows, random)
        return made, blocks, int(np.count_nonzero(blocks >= 0))

    @property
    def deal(self) -> Deal:
        return self._made[0]

    @property
    def blocks(self) -> Codes:
        """Each row's block, or -1 if it keeps its record."""
        return self._made[1]

    def donors(self, rows: Codes, table: Table) -> Codes:
        """For the `rows` of one block, whose records are in `table`: which of those each gets."""
        data = self.records.encoded(table)
        points, scores = self.metric.points(data), None
        if self.score is not None:
            scores = self.score.predict(data).astype(np.float32)
            scores *= np.float32(_SCORE_WEIGHT / self.score.spread)
            scores /= np.float32(self.metric.unit**0.5)
        del data  # it is larger than all that the match holds
        random = generator("match", self.seed, int(self.blocks[rows[0]]))
        with one_blas_thread():
            return match(self.deal.take(rows), points, scores, random, len(rows) / self._made[2])

    def write(self, people: Table, start: int, pool: Native, donors: Codes) -> Native:
        """As `Records.write`, for the run of rows from `start` on."""
        written, rows = self.records.write(people, pool, donors), slice(start, start + len(donors))
        if self.factors is None:
            return written
        return self.records.reweighted(written, self.factors[self.strata[rows], self.groups[rows]])

    def in_memory(self, people: Table) -> Native:
        """The whole table, with its people's new records."""
        pool, donors = people.subset(self.records.moving), np.arange(people.n_rows)

        def settle(rows: Codes) -> None:
            donors[rows] = rows[self.donors(rows, pool.subset(pool.names, rows))]

        map_over_blocks(settle, [rows for _, rows in members(self.blocks)])
        return self.write(people, 0, pool.native, donors)
