"""Change as few labels as will take each cell's mean label to its target."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from tvrepair.histogram import Floats
from tvrepair.repair.draws import Codes, Sampler

_LEAST_SHARE = 0.25  # of a row. A smaller one would put most rows in the table twice.


def turned(scores: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """For each cell, the share of its unfavourable labels to turn, and that of its favourable ones.
    No smaller shares give the targets."""
    up = (targets - scores).clip(0) / (1 - scores).clip(1e-12)
    down = (scores - targets).clip(0) / scores.clip(1e-12)
    return up, down


@dataclass(frozen=True, eq=False)
class ClassChanges:
    """`up` and `down` are as `turned` gives them. A label that is turned down becomes one of the
    other classes, by their `counts` (cells, classes) in its cell."""

    up: Floats
    down: Floats
    counts: Floats
    positive: int

    @cached_property
    def _sampler(self) -> Sampler:
        cells, classes = self.counts.shape
        is_positive = np.arange(classes) == self.positive
        others = (self.counts + self.counts.mean(axis=0) / self.counts.mean() / 100) * ~is_positive
        falls = sparse.csr_array(others * (self.down / others.sum(axis=1))[:, None])
        rises = sparse.csr_array(np.outer(self.up, is_positive))
        kernels = [falls if is_favourable else rises for is_favourable in is_positive]
        return Sampler(kernels, np.arange(classes).repeat(cells))

    def apply(self, cells: Codes, labels: Codes, random: np.random.Generator) -> Codes:
        """The new labels. Each cell's count of changes is within one row of the plan's."""
        slots = labels.astype(np.intp) * len(self.up) + cells
        rows, classes = self._sampler.at(slots, _even_numbers(slots, self.counts.size, random))
        changed = labels.copy()
        changed[rows] = classes
        for lost in np.setdiff1d(
            labels[rows], np.bincount(changed).nonzero()
        ):  # a rare class stays
            changed[(labels == lost).argmax()] = lost
        return changed

    def in_part(
        self, cells: Codes, labels: Codes, random: np.random.Generator
    ) -> tuple[Codes, Floats]:
        """New labels, and the share of each row that has its new one.

        More labels are turned than by `apply`, each in part, which gives the same rates with far
        less noise.
        """
        up, down = self.up.clip(_LEAST_SHARE), self.down.clip(_LEAST_SHARE)
        wider = replace(self, up=self.up / up, down=self.down / down)
        changed = wider.apply(cells, labels, random)
        shares = np.where(labels == self.positive, down[cells], up[cells])
        return changed, shares * (changed != labels)


@dataclass(frozen=True, eq=False)
class NumberChanges:
    """A real label goes the share `up` of its way to `high`, or `down` of its way to `low`.

    That moves its cell's mean as adding one amount would, but never out of the labels' range: no
    income or count turns negative. Labels that `are_whole` stay so.
    """

    up: Floats
    down: Floats
    low: float
    high: float
    are_whole: bool

    def apply(self, cells: Codes, labels: Floats, random: np.random.Generator) -> Floats:
        steps = self.up[cells] * (self.high - labels).clip(0)
        steps -= self.down[cells] * (labels - self.low).clip(0)
        return labels + (np.floor(steps + random.random(len(steps))) if self.are_whole else steps)


def _even_numbers(slots: Codes, size: int, random: np.random.Generator) -> Floats:
    """A uniform number for each row, evenly spread within its slot. The numbers owe nothing to the
    plan, so a slightly different plan changes nearly the same labels, and a correction for one
    model's chance errors still fits the next."""
    order = random.permutation(len(slots))
    order = order[slots[order].astype(np.min_scalar_type(size)).argsort(kind="stable")]
    counts, numbers = np.bincount(slots, minlength=size), np.empty(len(slots))
    firsts = np.cumsum(counts) - counts - random.random(size)
    numbers[order] = (np.arange(len(slots)) - firsts.repeat(counts)) / counts.repeat(counts)
    return numbers
