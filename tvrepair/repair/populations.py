"""The distributions that a promise compares, and the total variation between each two."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product
from math import comb

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from tvrepair.blocks import members
from tvrepair.errors import InputError, LimitError
from tvrepair.histogram import Floats, Histogram, pairwise_tv

Indices = NDArray[np.intp]
Kernels = Sequence[sparse.csr_array]

MAX_SHIFT_LABELS = 12
MAX_PAIRS = 20_000_000


@dataclass(frozen=True, eq=False)
class Gaps:
    """The total variation `tv` of each constrained pair, as parallel arrays.

    `first` and `second` are compared groups; `stratum` and `label` are -1 where the pair has none.
    Under `label_shift` two groups have one entry for each two corners. `absent` lists each
    (group, stratum) that was skipped for having no rows.
    """

    first: Indices
    second: Indices
    stratum: Indices
    label: Indices
    tv: Floats
    absent: list[tuple[int, int]]

    @property
    def worst(self) -> float:
        return float(self.tv.max(initial=0.0))

    def uncompared(self, groups: int) -> list[int]:
        """Those of so many groups that are in no pair, under some label. `worst` says nothing of
        them, so no check may pass on it."""
        labels = np.unique(self.label) if len(self.label) else [-1]
        pairs = np.array([self.first, self.second])
        return [
            group
            for group in range(groups)
            if not all((pairs[:, self.label == label] == group).any() for label in labels)
        ]


@dataclass(frozen=True, eq=False)
class Populations:
    """Population `p` is `mix[p] @ parts[group[p]]` on the cells of its stratum, and sums to one.

    `parts` (groups, parts, cells) holds the counts, split by label as far as the promise needs.
    Populations with the same stratum, label and attribute are adjacent; those of different groups
    are compared. `lacking` lists each (group, label) that the promise needs and that has no rows
    at all, with label -1 for a whole group.
    """

    parts: Floats
    strata: Indices | None
    group: Indices
    stratum: Indices
    label: Indices
    attribute: Indices
    mix: Floats
    absent: list[tuple[int, int]]
    lacking: list[tuple[int, int]]

    @cached_property
    def families(self) -> list[slice]:
        """The runs of populations that share a stratum, a label and an attribute."""
        changes = np.diff([self.stratum, self.label, self.attribute]).any(axis=0)
        edges = [0, *(np.flatnonzero(changes) + 1).tolist(), len(self.group)]
        return [slice(a, b) for a, b in pairwise(edges) if b > a]

    @cached_property
    def pairs(self) -> tuple[Indices, Indices]:
        """The two populations of each constrained pair."""
        count = sum(comb(run.stop - run.start, 2) for run in self.families)
        if count > MAX_PAIRS:
            raise LimitError(
                f"The promise compares about {count:,} pairs of populations, past the limit of "
                f"{MAX_PAIRS:,}. Use fewer groups, labels or values of `given`."
            )
        found = [np.empty((2, 0), np.intp)]
        found += [np.array(np.nonzero(self._compared(run))) + run.start for run in self.families]
        first, second = np.hstack(found)
        return first, second

    def _compared(self, family: slice) -> NDArray[np.bool_]:
        return self.group[family, None] < self.group[family]

    @cached_property
    def _members(self) -> dict[int, Indices]:
        if self.strata is None:
            return {-1: np.arange(self.parts.shape[2])}
        return dict(members(self.strata))

    def cells(self, population: int) -> Indices:
        """The cells of a population's stratum."""
        return self._members[int(self.stratum[population])]

    def gaps(self) -> Gaps:
        """Each pair's total variation."""
        (first, second), parts = self.pairs, self.parts
        tv = [np.empty(0)]
        for run in self.families:
            local = parts if self.strata is None else parts[:, :, self.cells(run.start)]
            mixes = zip(self.group[run], self.mix[run], strict=True)
            distributions = np.array([mix @ local[group] for group, mix in mixes])
            tv.append(pairwise_tv(distributions)[self._compared(run)])
        return Gaps(
            self.group[first],
            self.group[second],
            self.stratum[first],
            self.label[first],
            np.minimum(np.concatenate(tv), 1.0),
            self.absent,
        )


def push(counts: Floats, kernels: Kernels) -> Floats:
    """Counts (groups, cells[, labels]) after each group passes exactly through its kernel."""
    groups, cells = counts.shape[:2]
    if len(kernels) != groups or any(k.shape != (cells, kernels[0].shape[1]) for k in kernels):
        raise InputError(
            f"The counts have {groups:,} groups and {cells:,} cells, so they need {groups:,} "
            f"kernels of shape ({cells}, outputs). Count over the fitted groups and cells."
        )
    return np.array([(each.T @ kernel).T for each, kernel in zip(counts, kernels, strict=True)])


def kernel_to(targets: Indices, outputs: int) -> sparse.csr_array:
    """The kernel that sends all of each cell to its one target."""
    cells = len(targets)
    return sparse.csr_array((np.ones(cells), targets, np.arange(cells + 1)), shape=(cells, outputs))


def gather(counts: Floats, targets: Indices) -> Floats:
    """Counts (groups, cells[, labels]) with the cells that share a target added up."""
    return push(counts, [kernel_to(targets, int(targets.max()) + 1)] * len(counts))


def joint_shift(histogram: Histogram, kernels: Kernels, homes: Indices | None = None) -> Floats:
    """Each group's joint distribution over outputs and labels after, less that before."""
    counts = histogram.counts.reshape(histogram.n_groups, histogram.n_cells, -1)
    before, after = counts if homes is None else gather(counts, homes), push(counts, kernels)
    if before.shape != after.shape:
        raise InputError("Kernels with fewer outputs than cells need `homes`: each cell's output.")
    return (after - before) / np.where(histogram.sizes > 0, histogram.sizes, 1)[:, None, None]


def joint_tv(histogram: Histogram, kernels: Kernels, homes: Indices | None = None) -> Floats:
    """Each group's total variation from its own original, over outputs and labels."""
    return np.abs(joint_shift(histogram, kernels, homes)).sum(axis=(1, 2)) / 2


def stratum_sums(parts: Floats, strata: Indices | None) -> tuple[Indices, Floats]:
    """The distinct strata, and the sums (strata, groups, parts) of `parts` over their cells."""
    if strata is None:
        return np.array([-1]), parts.sum(axis=2)[None]
    order = np.argsort(strata, kind="stable")
    values, starts = np.unique(strata[order], return_index=True)
    return values, np.add.reduceat(parts[:, :, order], starts, axis=2).transpose(2, 0, 1)


def shift_corners(base_rates: Floats, shift: float) -> Floats:
    """Array (corners, labels): the extreme distributions within `shift` of each base rate."""
    labels = len(base_rates)
    if labels > MAX_SHIFT_LABELS:
        raise LimitError(
            f"`label_shift` takes up to {MAX_SHIFT_LABELS} classes; got {labels:,}. Pool the "
            "rare classes."
        )
    low, high = np.maximum(base_rates - shift, 0), np.minimum(base_rates + shift, 1)
    box = np.where(list(product([False, True], repeat=labels)), high, low)
    # At a corner every rate but one is at a bound, and that one takes what is left.
    left = 1 - box.sum(axis=1)
    corners = (box[:, None] + np.eye(labels) * left[:, None, None]).reshape(-1, labels)
    corners = corners[((corners > low - 1e-12) & (corners < high + 1e-12)).all(axis=1)]
    corners[corners < 1e-12] = 0
    close = np.round(corners, 10)
    return corners[np.unique(close, axis=0, return_index=True)[1]]
