"""A table's rows, added up by group and cell."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from tvrepair.blocks import BLOCK, map_blocks
from tvrepair.discretize.cells import Cells
from tvrepair.histogram import check_size, count_codes
from tvrepair.table.batches import Batch, Source
from tvrepair.table.groups import Groups
from tvrepair.table.labels import Labels
from tvrepair.table.values import Codes, Floats
from tvrepair.weighted import effective_size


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

    def __add__(self, other: Tally) -> Tally:
        return Tally(
            self.rows + other.rows,
            self.counts + other.counts,
            None if self.squares is None else self.squares + other.squares,
            None if self.moments is None else self.moments + other.moments,
            self.outside + other.outside,
        )

    def _changed(self, change: Callable[[Floats], Floats], outside: Floats) -> Tally:
        """The tally with `change` made to each of its sums by group and cell."""
        squares = None if self.squares is None else change(self.squares)
        moments = None if self.moments is None else change(self.moments)
        return Tally(change(self.rows), change(self.counts), squares, moments, outside)

    def through(self, kernels: Sequence[sparse.csr_array]) -> Tally:
        """The expected tally after each group's rows pass through its kernel."""

        def push(sums: Floats) -> Floats:
            return np.stack([kernel.T @ each for kernel, each in zip(kernels, sums, strict=True)])

        return self._changed(push, self.outside)

    def pooled(self, members: Floats) -> Tally:
        """The tally of unions of the groups. `members` (unions, groups) has 1 for a member."""
        return self._changed(lambda sums: np.tensordot(members, sums, 1), members @ self.outside)

    def scaled_means(self) -> Floats | None:
        """Each cell's mean of a real-valued target, in standard deviations from the overall one."""
        if self.moments is None:
            return None
        mass, sums = self.counts.sum(axis=0), self.moments.sum(axis=0)
        mean, square = sums.sum(axis=0) / mass.sum()
        means = np.divide(sums[:, 0], mass, out=np.full(len(mass), mean), where=mass > 0)
        return (means - mean) / (np.sqrt(max(square - mean**2, 0)) or 1)

    @property
    def cell_counts(self) -> Floats:
        return self.counts.sum(axis=2) if self.counts.ndim == 3 else self.counts

    @property
    def sizes(self) -> Floats:
        """Each group's effective number of rows (Kish's, under survey weights)."""
        sizes = self.cell_counts.sum(axis=1)
        if self.squares is None:
            return sizes
        return effective_size(sizes, self.squares.reshape(len(sizes), -1).sum(axis=1))


def count_table(
    source: Source, cells: Cells, groups: Groups, labels: Labels | None, survey_weights: bool
) -> Tally:
    """The tally of a source that names its rows' groups."""

    def count(batch: Batch) -> Tally:
        codes, outside = batch.once(cells.place_inputs)
        return count_rows(batch, codes, outside, len(cells.homes), groups, labels, survey_weights)

    return source.fold(count, Tally.__add__)


def count_rows(
    batch: Batch,
    cells: Codes,
    outside: Codes,
    n_cells: int,
    groups: Groups,
    labels: Labels | None,
    survey_weights: bool,
) -> Tally:
    """The tally of a batch whose rows lie in `cells`. Those in `outside` only joined theirs."""
    weights, group_codes = batch.weights, batch.group_codes(groups)
    axes = [(len(groups.names), group_codes), (n_cells, cells)]

    def total(axes: list[tuple[int, Codes]], values: Floats | None) -> Floats:
        shape = tuple(size for size, _ in axes)
        check_size(*shape)

        def work(block: slice) -> Floats:
            codes = [axis[block] for _, axis in axes]
            return count_codes(shape, codes, None if values is None else values[block])

        return np.sum(map_blocks(work, len(cells), max(BLOCK, 8 * math.prod(shape))), axis=0)

    by_label, moments = axes, None
    if labels is not None and batch.target is not None:
        target = labels.encode(batch.target)
        if labels.classes is None:
            weighted = target if weights is None else target * weights
            moments = np.dstack([total(axes, weighted), total(axes, weighted * target)])
        else:
            by_label = [*axes, (len(labels.classes), target)]
    counts = total(by_label, weights)
    if weights is None:
        rows = counts.reshape(len(groups.names), n_cells, -1).sum(axis=2)
        squares, far_weights = None, None
    else:
        rows, far_weights = total(axes, None), weights[outside]
        squares = total(by_label, weights**2) if survey_weights else None
    far = count_codes((len(groups.names),), [group_codes[outside]], far_weights)
    return Tally(rows, counts, squares, moments, far)
