"""One table's deal, cut into blocks that are matched each by itself."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from tvrepair.blocks import map_threads
from tvrepair.fitted.swap.census import Witnesses
from tvrepair.fitted.swap.metric import Metric
from tvrepair.fitted.swap.records import Records
from tvrepair.learn.score import Score
from tvrepair.repair.swap.deal import Deal, members
from tvrepair.repair.swap.match import match
from tvrepair.seeds import generator
from tvrepair.table.adapter import Native, Table
from tvrepair.table.values import Codes

Block = TypeVar("Block")
Result = TypeVar("Result")

_BLOCK_ROWS = 1 << 19
_FEWEST_BLOCK_ROWS = 1 << 14  # however wide the table, since a small block has no close matches
_BLOCK_VALUES = 1 << 22
_SCORE_WEIGHT = 2.5  # the distance that one standard deviation of the label counts for
_BLOCKS_AT_ONCE = 2  # each holds a few hundred megabytes while it is matched


def block_rows(records: Records) -> int:
    return min(_BLOCK_ROWS, max(_BLOCK_VALUES // len(records.moving), _FEWEST_BLOCK_ROWS))


def map_over_blocks(work: Callable[[Block], Result], blocks: Sequence[Block]) -> list[Result]:
    return map_threads(work, blocks, _BLOCKS_AT_ONCE)


@dataclass(frozen=True, eq=False)
class Trade:
    """`blocks` has each row's block, or -1 if it keeps its record. `seed` is for the matches."""

    records: Records
    metric: Metric
    score: Score | None
    witnesses: Witnesses
    deal: Deal
    blocks: Codes
    seed: int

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
        share = len(rows) / np.count_nonzero(self.blocks >= 0)
        return match(self.deal.take(rows), points, scores, random, share)

    def in_memory(self, people: Table) -> Native:
        """The whole table, with its people's new records."""
        pool, donors = people.subset(self.records.moving), np.arange(people.n_rows)

        def settle(rows: Codes) -> None:
            donors[rows] = rows[self.donors(rows, pool.subset(pool.names, rows))]

        map_over_blocks(settle, [rows for _, rows in members(self.blocks)])
        return self.records.write(people, pool.native, donors)
