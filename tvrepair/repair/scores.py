"""Bring the groups' rates together at every cut-off of a score, and keep each group's order.

A group's score at the rank `u`, from 0 to 1, is `x_g(u)`. If it is clipped to between
`m(u - rho/2)` and `m(u + rho/2)` of any rising curve `m`, rates differ by at most `rho` at every
cut-off. For a ratio, the share `1 - u` is divided and multiplied by its root instead.

`m` is the groups' barycenter: the mean of their quantile functions, weighted by their sizes, which
at `rho = 0` changes the scores least in squares. One value `m(v)` lowers the scores
`x_g(v - rho/2)` that are above it, and raises the `x_g(v + rho/2)` that are below it. So it is
clipped to between the greatest of the first and the least of the second. That never adds to the
squared change, and nothing moves where the goal is met already. The `m` of least squares would
spread a slightly smaller change over many more people.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial, reduce
from itertools import starmap

import numpy as np
from numpy.typing import NDArray

from tvrepair.blocks import map_threads, threads_for
from tvrepair.histogram import Floats
from tvrepair.weighted import effective_size

NEAR = 0.001  # a rate that is short of the goal by less has met it
_WIDTHS = np.linspace(1, 0, 11).tolist()


@dataclass(frozen=True, eq=False)
class Quantiles:
    """One group's distinct `scores` in rising order, or a selection of them.

    `below` and `through` are the shares of the group under each, and up to and including it.
    `size` is the effective number of its `rows`, and `person` the share of the heaviest.
    """

    scores: Floats
    below: Floats
    through: Floats
    rows: int
    weight: float
    size: float
    person: float

    @classmethod
    def of(cls, scores: Floats, weights: Floats | None, most: int) -> Quantiles:
        """Of over `most` distinct scores it keeps about that many, most densely at the ends."""
        rows, running = len(scores), None
        if weights is None:
            scores, total, size, heaviest = np.sort(scores), float(rows), float(rows), 1.0
        else:
            order = np.argsort(scores)
            scores, running = scores[order], np.append(0, np.cumsum(weights[order]))
            total, heaviest = float(running[-1]), weights.max()
            size = float(effective_size(total, weights @ weights))
        # Where each distinct score starts among the rows, and where the last one ends.
        edges = np.flatnonzero(np.concatenate([[True], scores[1:] != scores[:-1], [True]]))
        before, count = edges if running is None else running.take(edges), len(edges) - 1
        if count > most:
            places = _shares(most) * total
            if count < rows or running is not None:  # or else each score's place is its row
                places = np.interp(places, before[:-1], np.arange(count))
            kept = places.astype(np.intp).clip(max=count - 1)
            kept = kept[np.append(True, kept[1:] != kept[:-1])]
        else:
            kept = np.arange(count)
        below, through = before.take(kept) / total, before[1:].take(kept) / total
        return cls(
            scores.take(edges.take(kept)), below, through, rows, total, size, heaviest / total
        )

    @cached_property
    def ranks(self) -> Floats:
        return (self.below + self.through) / 2

    @property
    def ties(self) -> Floats:
        """The share of the group that has each score."""
        return self.through - self.below

    @property
    def mass(self) -> Floats:
        """Each score's share, with that of any that were left out below it."""
        return np.diff(self.through, prepend=0)

    def at(self, ranks: Floats) -> Floats:
        """The scores at these rising ranks. There is no limit past the ends."""
        scores = np.interp(ranks, self.ranks, self.scores)
        scores[: ranks.searchsorted(0)] = -np.inf
        scores[ranks.searchsorted(1, "right") :] = np.inf
        return scores


@lru_cache(1)
def _shares(count: int) -> Floats:
    """Shares from 0 to 1, most densely at the ends."""
    steps = np.linspace(0, 1, count)
    return steps * steps * (3 - 2 * steps)


@dataclass(frozen=True, eq=False)
class Stratum:
    """The groups that are compared with each other: their positions among all `groups`, their
    `quantiles`, and the `outputs` that those scores become. High scores are selected."""

    groups: list[int]
    quantiles: list[Quantiles]
    outputs: list[Floats]

    @classmethod
    def solved(
        cls, groups: list[int], quantiles: list[Quantiles], rho: float, ratio: float
    ) -> Stratum:
        """One of `rho` and `ratio` is the goal, and the other is 0 or 1.

        A tie moves as one, and can overshoot the band by half its share. So the band is narrowed
        until the goal is met, or as nearly met as it can be.
        """
        has_ties = any(group.ties.max() > max(1.5 * group.person, NEAR) for group in quantiles)
        threads = threads_for(len(quantiles) * sum(len(group.scores) for group in quantiles))
        tried = []
        for width in _WIDTHS if rho or ratio < 1 else [1]:
            repair = partial(_repaired, groups=quantiles, rho=rho * width, ratio=ratio**width)
            stratum = cls(groups, quantiles, map_threads(repair, quantiles, threads))
            if not has_ties or (miss := stratum.miss(rho, ratio)) <= NEAR:
                return stratum
            tried.append((miss, stratum))
        least = min(miss for miss, _ in tried)
        return next(stratum for miss, stratum in tried if miss <= least + NEAR)

    @property
    def inputs(self) -> list[Floats]:
        return [group.scores for group in self.quantiles]

    def lines(self) -> Iterator[tuple[Floats, Floats]]:
        """Each group's knots and outputs, drawn out to the least and the greatest of all scores.
        So a new score within that range, such as a probability, stays within it."""
        least, most = min(x[0] for x in self.inputs), max(x[-1] for x in self.inputs)
        for knots, outputs in zip(self.inputs, self.outputs, strict=True):
            start = [least] if least < min(knots[0], outputs[0]) else []
            end = [most] if most > max(knots[-1], outputs[-1]) else []
            yield np.concatenate([start, knots, end]), np.concatenate([start, outputs, end])

    def rates(self, scores: Sequence[Floats], cutoffs: Floats) -> Iterator[Floats]:
        """Each group's shares at or above the cut-offs, with the `inputs` or the `outputs`."""
        for group, values in zip(self.quantiles, scores, strict=True):
            yield np.append(1, 1 - group.through)[values.searchsorted(cutoffs)]

    def _extremes(self, scores: Sequence[Floats], people: int) -> tuple[Floats, Floats]:
        """The lowest and the highest rate at every cut-off, each so many people nearer."""
        cutoffs = np.sort(np.concatenate(scores))
        lowest, highest = np.full(len(cutoffs), np.inf), np.full(len(cutoffs), -np.inf)
        for group, rates in zip(self.quantiles, self.rates(scores, cutoffs), strict=True):
            np.minimum(lowest, rates + people * group.person, out=lowest)
            np.maximum(highest, rates - people * group.person, out=highest)
        return lowest, highest

    def gap(self, scores: Sequence[Floats]) -> float:
        """The largest difference between two groups' rates, over all cut-offs."""
        lowest, highest = self._extremes(scores, 0)
        return float((highest - lowest).max())

    def miss(self, rho: float, ratio: float) -> float:
        """The most by which a rate falls short of the goal, beyond one person in each group."""
        lowest, highest = self._extremes(self.outputs, 1)
        return float((ratio * highest - rho - lowest).max())


def _repaired(group: Quantiles, groups: Sequence[Quantiles], rho: float, ratio: float) -> Floats:
    """What the scores of one of the groups become."""
    weights = np.array([other.weight for other in groups])

    @cache
    def scores_at(shift: float, scale: float) -> list[Floats]:
        """All groups' scores at this group's ranks, moved."""
        if shift == 0 and scale == 1:
            return [other.scores if other is group else other.at(group.ranks) for other in groups]
        ranks = group.ranks + shift + (1 - group.ranks) * (1 - scale)
        return [other.at(ranks) for other in groups]

    @cache
    def curve(*moves: tuple[float, float]) -> Floats:
        lows, middle, highs = starmap(scores_at, moves)
        ends = reduce(np.maximum, lows), reduce(np.minimum, highs)
        barycenter = reduce(np.add, map(np.multiply, weights / weights.sum(), middle))
        return np.minimum(np.maximum(barycenter, np.minimum(*ends)), np.maximum(*ends))

    moves = [(step * rho, ratio**step) for step in (-1, -0.5, 0, 0.5, 1)]
    return _rising(np.minimum(np.maximum(group.scores, curve(*moves[:3])), curve(*moves[2:])))


def _rising(values: Floats) -> Floats:
    """Values that rise but for rounding, parted by the least steps that floats have."""
    if (np.diff(values) > 0).all():
        return values
    bits = values.view(np.int64)
    steps, places = np.where(bits < 0, -(bits & (2**63 - 1)), bits), np.arange(len(values))
    steps = np.maximum.accumulate(steps - places) + places
    return np.copysign(abs(steps).view(np.float64), steps)


def mapped(scores: Floats, knots: Floats, outputs: Floats) -> Floats:
    """Any scores, by straight lines between the knots and a shift past the ends. Between two knots
    that stay, a score comes back exactly."""
    order = _rough_order(scores)  # a search beside the last one is several times quicker
    ordered = scores.take(order)
    found = np.interp(ordered, knots, outputs)
    # Most scores are in the longest run of knots that move, and need nothing more.
    fixed = np.concatenate([[0], np.flatnonzero(knots == outputs), [len(knots) - 1]])
    low, high = knots[fixed[np.diff(fixed).argmax() :][:2]]
    rest = np.flatnonzero(~((ordered > low) & (ordered < high)))
    found[rest] = _finished(ordered.take(rest), found.take(rest), knots, outputs)
    result = np.empty_like(found)
    result[order] = found
    return result


def _finished(scores: Floats, found: Floats, knots: Floats, outputs: Floats) -> Floats:
    """What was `found` on the lines, shifted past the ends and exact where the knots stay."""
    moves = knots != outputs
    turns = np.flatnonzero(moves[1:] != moves[:-1])
    ends = np.unique(np.concatenate([[0], turns, turns + 1]))  # of the runs that move or stay
    shifted = found + (scores - scores.clip(knots[0], knots[-1]))
    return np.where(np.interp(scores, knots[ends], moves[ends]) == 0, scores, shifted)


def _rough_order(scores: Floats) -> NDArray[np.int64]:
    """An order that puts close scores side by side. Each score's last bits give way to its row,
    and those integers sort several times faster than `argsort` would."""
    row_bits = (1 << len(scores).bit_length()) - 1
    keys = scores.view(np.int64) & ~row_bits
    keys |= np.arange(len(scores))
    keys.sort()
    keys &= row_bits
    return keys
