"""A fitted repair, as data: the counted table and the plan, and how a batch passes through them."""

from __future__ import annotations

import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tvrepair.fitted.fitting import Counted
from tvrepair.fitted.options import price_of
from tvrepair.fitted.tally import NO_ROWS, Placed, Tally
from tvrepair.histogram import Histogram, count_codes
from tvrepair.repair.draws import Moved, Sampler, generator
from tvrepair.repair.moves import Moves
from tvrepair.repair.parity import Parity
from tvrepair.repair.plan import RepairPlan
from tvrepair.table.adapter import Name
from tvrepair.table.batches import Batch, Source
from tvrepair.table.values import ALL, Codes, Floats, Rows

# Equal batches smaller than this are usually different people, so they must not get equal draws.
REPEATABLE_ROWS = 64


@dataclass(frozen=True, eq=False)
class Problem:
    """All that a solve needs but `rho`."""

    counted: Counted
    parity: Parity
    objective: str
    cost: dict[Name, float]
    survey_weights: bool

    @cached_property
    def histogram(self) -> Histogram:
        return Histogram(self.counted.tally.counts, self.counted.cells.points)

    @cached_property
    def moves(self) -> Moves:
        cells = self.counted.cells
        cost = {name: price for name, price in self.cost.items() if name not in cells.hidden}
        return Moves(
            self.objective,
            self.counted.layout.blind,
            self._scaled_means() if self.objective == "accuracy" else None,
            cells.allows if cells.restricts_moves else None,
            price_of(cells, cost) if cost else None,
        )

    def _scaled_means(self) -> Floats | None:
        tally = self.counted.tally
        if tally.moments is None:
            return None
        mass, sums = tally.counts.sum(axis=0), tally.moments.sum(axis=0)
        mean, square = sums.sum(axis=0) / mass.sum()
        means = np.divide(sums[:, 0], mass, out=np.full(len(mass), mean), where=mass > 0)
        return (means - mean) / (np.sqrt(max(square - mean**2, 0)) or 1)

    @property
    def base_rates(self) -> Floats | None:
        """Array (groups, labels): where the box of `label_shift` is centred."""
        if self.parity.label_shift is None:
            return None
        return self.histogram.counts.sum(axis=1) / self.histogram.sizes[:, None]


@dataclass(frozen=True, eq=False)
class Model:
    """`key` is what makes the draws for `row_ids` this model's own."""

    problem: Problem
    plan: RepairPlan
    key: int

    @cached_property
    def sampler(self) -> Sampler:
        return Sampler(self.plan.kernels)

    def place(self, batch: Batch, grouped: bool = False) -> Placed:
        """The batch's codes. A blind repair reads the groups only if `grouped`."""
        counted = self.problem.counted
        groups = None if counted.layout.blind and not grouped else counted.groups
        return Placed.of(batch, counted.cells, groups)

    def held(self, batch: Batch, placed: Placed) -> Codes:
        """The rows that must stay in the cell they joined, since a move from it could break a rule
        for their own values."""
        cells = self.problem.counted.cells
        if not len(placed.outside) or not cells.restricts_moves:
            return NO_ROWS
        owners, arcs = self.sampler.arcs(placed.slots[placed.outside])
        targets = self.sampler.targets[arcs]
        lawful = cells.permits(cells.encode(batch.table, placed.outside), owners, targets)
        return placed.outside[np.unique(owners[~lawful])]

    def slots(self, batch: Batch, placed: Placed) -> Codes:
        """Each row's slot in the sampler."""
        slots = placed.slots
        if len(held := self.held(batch, placed)):
            slots = slots.astype(np.int64)
            slots[held] = self.sampler.still
        return slots

    def draw(
        self,
        batch: Batch,
        placed: Placed,
        state: Any,
        stream: np.random.Generator,
        counts: Any = None,
    ) -> Moved:
        """The rows that move. `state` is the estimator's `random_state`, and `counts` are the rows
        in each group and cell, if they are known."""
        slots = self.slots(batch, placed)
        if batch.row_ids is not None:
            return self.sampler.keyed(slots, batch.ids, self.key)  # type: ignore[arg-type]
        seed = state if batch.seed is None else batch.seed
        if isinstance(seed, int | np.integer) and (len(slots) >= REPEATABLE_ROWS or batch.number):
            stream = generator("batch", int(seed), batch.number, len(slots), zlib.crc32(slots.data))
        if self.problem.parity.needs_labels and batch.y is not None:
            # The label changes no row's law. It only lets each compared population follow the plan.
            labels = batch.labelled(self.problem.counted.labels)
            parts = [np.flatnonzero(labels == label) for label in range(labels.max(initial=0) + 1)]
            drawn = [self.sampler.balanced(slots[rows], stream) for rows in parts]
            drawn = [
                moved._replace(rows=own[moved.rows])
                for own, moved in zip(parts, drawn, strict=True)
            ]
            return Moved(*map(np.concatenate, zip(*drawn, strict=True)))
        if counts is not None:
            counts = np.r_[counts.ravel(), 0].astype(np.intp) if slots is placed.slots else None
        return self.sampler.balanced(slots, stream, counts)

    def written(self, batch: Batch, placed: Placed, before: Tally, moved: Moved) -> Floats:
        """The counts of the rows as they are written, from their tally before they moved. They are
        split by label only if the promise is."""
        by_label = self.problem.parity.needs_labels
        counts = before.counts if by_label else before.cell_counts
        labels = [batch.labelled(self.problem.counted.labels)[moved.rows]] if by_label else []
        weights = None if batch.weights is None else batch.weights[moved.rows]
        cells = placed.shape[1]
        left, arrived = (
            count_codes((placed.shape[0] * cells, *counts.shape[2:]), [slots, *labels], weights)
            for slots in (moved.slots, moved.slots // cells * cells + moved.targets)
        )
        return (counts + (arrived - left).reshape(counts.shape)).clip(0)

    def tally(self, batch: Batch, placed: Placed, rows: Rows = ALL) -> Tally:
        return Tally.of(
            batch, placed, self.problem.counted.labels, self.problem.survey_weights, rows
        )

    def count(self, source: Source) -> tuple[Tally, Tally]:
        """A table on the fitted cells: all its rows, and those of them that are `held`."""

        def work(batch: Batch) -> tuple[Tally, Tally]:
            placed = self.place(batch, grouped=True)
            return self.tally(batch, placed), self.tally(batch, placed, self.held(batch, placed))

        source.laid_out(self.problem.counted.layout)
        return source.fold(work, lambda a, b: (a[0] + b[0], a[1] + b[1]))

    def expected(self, source: Source) -> tuple[Tally, Tally]:
        """A table on the fitted cells, before the repair and in expectation after it."""
        before, held = self.count(source)
        return before, before.through(self.plan.kernels, held)
