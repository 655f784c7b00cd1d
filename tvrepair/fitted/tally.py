"""The counting pass: put a table's rows in their cells and add them up."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from tvrepair.blocks import BLOCK, map_blocks
from tvrepair.discretize.cells import Cells
from tvrepair.histogram import Histogram, check_size, count_codes
from tvrepair.table.adapter import Table
from tvrepair.table.batches import Batch
from tvrepair.table.groups import Groups
from tvrepair.table.labels import Labels
from tvrepair.table.values import ALL, Codes, Floats, Rows

NO_ROWS = np.empty(0, np.intp)


def locate(table: Table, cells: Cells) -> tuple[Codes, Codes]:
    """Each row's cell, and the rows that lie outside every cell."""
    if table.n_rows <= BLOCK:
        codes = cells.locate(table)
        return codes, (codes == len(cells)).nonzero()[0]
    codes = np.empty(table.n_rows, np.min_scalar_type(len(cells)))

    def work(block: slice) -> Codes:
        codes[block] = cells.locate(table, block)
        return np.flatnonzero(codes[block] == len(cells)) + block.start

    return codes, np.concatenate(map_blocks(work, table.n_rows))


@dataclass(frozen=True, eq=False)
class Placed:
    """A batch's rows as codes. `outside` are the rows that were put in their nearest cell."""

    groups: Codes
    cells: Codes
    outside: Codes
    shape: tuple[int, int]

    @classmethod
    def of(cls, batch: Batch, cells: Cells, groups: Groups | None) -> Placed:
        """Without `groups`, as for a blind repair, every row is in group 0."""
        if groups is None:
            group_codes = np.zeros(batch.table.n_rows, np.int8)
        else:
            group_codes = groups.codes(batch.group_names(groups))
        codes, outside = batch.memo.pop(("located", cells), None) or locate(batch.table, cells)
        if len(outside):
            codes[outside] = cells.nearest(batch.table, outside)
        return cls(group_codes, codes, outside, (len(groups.names) if groups else 1, len(cells)))

    @cached_property
    def slots(self) -> Codes:
        """`group * cells + cell`, in a type that also holds one slot more."""
        groups, cells = self.shape
        kind: Any = np.uint16 if groups * cells < 1 << 16 else np.int64
        return self.groups.astype(kind) * kind(cells) + self.cells.astype(kind, copy=False)


@dataclass(frozen=True, eq=False)
class Tally:
    """Sums over rows, by group and cell.

    Attributes
    ----------
    rows : array (groups, cells) of rows, whatever their weights
    counts : the weights, with a last axis for the labels if they are classes
    squares : like `counts`, for squared survey weights; None if there are none
    moments : array (groups, cells, 2), the weighted sums of `y` and its square, if it is a number
    outside : array (groups,), the weight of the rows that lay in no cell and joined the nearest
    """

    rows: Floats
    counts: Floats
    squares: Floats | None
    moments: Floats | None
    outside: Floats

    @classmethod
    def of(
        cls,
        batch: Batch,
        placed: Placed,
        labels: Labels | None,
        survey: bool,
        rows: Rows = ALL,
    ) -> Tally:
        """Count the batch, or only its `rows`."""
        shape, size = placed.shape, placed.shape[0] * placed.shape[1]
        slots = placed.slots[rows]
        weights = None if batch.weights is None else batch.weights[rows]
        target: Any = None
        if labels is not None and batch.target is not None:
            target = batch.labelled(labels)[rows]
        classes = 0 if target is None or labels is None else len(labels.classes or ())
        check_size(*shape, classes or 1)

        def total(values: Floats | None, by_class: bool) -> Floats:
            axes = (size, classes) if by_class and classes else (size,)

            def work(block: slice) -> Floats:
                codes = [own[block] for own in (slots, target)[: len(axes)]]
                return count_codes(axes, codes, None if values is None else values[block])

            blocks = map_blocks(work, len(slots), max(BLOCK, 8 * int(np.prod(axes))))
            return np.sum(blocks, axis=0).reshape(*shape, *axes[1:])

        counts = total(weights, True)
        moments = None
        if target is not None and not classes:
            weighted = target if weights is None else target * weights
            moments = np.dstack([total(weighted, False), total(weighted * target, False)])
        far = placed.outside if isinstance(rows, slice) else NO_ROWS
        return cls(
            Histogram(counts).cell_counts if weights is None else total(None, False),
            counts,
            total(weights**2, True) if survey and weights is not None else None,
            moments,
            np.bincount(
                placed.groups[far], None if weights is None else weights[far], shape[0]
            ).astype(float),
        )

    def _with(self, other: Tally, sign: int) -> Tally:
        pairs = ((getattr(self, f.name), getattr(other, f.name)) for f in fields(self))
        sums: list[Any] = [None if a is None else a + sign * b for a, b in pairs]
        for weights in sums[:3]:
            if weights is not None:
                weights.clip(0, out=weights)  # rounding must not leave a negative count
        return Tally(*sums)

    def __add__(self, other: Tally) -> Tally:
        return self._with(other, 1)

    def __sub__(self, other: Tally) -> Tally:
        return self._with(other, -1)

    def through(self, kernels: Sequence[Any], held: Tally | None = None) -> Tally:
        """The expected tally after each group's rows, less any `held`, pass through its kernel."""
        if held is not None and held.rows.any():
            return (self - held).through(kernels) + held

        def push(sums: Floats | None) -> Any:
            return (
                None
                if sums is None
                else np.stack([k.T @ s for k, s in zip(kernels, sums, strict=True)])
            )

        return Tally(*map(push, (self.rows, self.counts, self.squares, self.moments)), self.outside)  # type: ignore[call-arg]

    @property
    def cell_counts(self) -> Floats:
        return self.counts.sum(axis=2) if self.counts.ndim == 3 else self.counts

    @property
    def sizes(self) -> Floats:
        """Each group's effective number of rows (Kish's, under survey weights)."""
        sizes = self.cell_counts.sum(axis=1)
        if self.squares is None:
            return sizes
        squares = self.squares.reshape(len(sizes), -1).sum(axis=1)
        return sizes**2 / np.where(squares > 0, squares, 1)
