"""A grid whose bins follow the label: the default cells of a narrow table that comes with `y`."""

import math
from collections.abc import Iterator

import numpy as np

from tvrepair.discretize.options import CellOptions
from tvrepair.discretize.parts import Part, Pools, open_ended
from tvrepair.discretize.sizing import MOST_ERROR, finest, most_cells
from tvrepair.discretize.tree import SPREAD_WEIGHT, unit_variance
from tvrepair.learn.binning import cut
from tvrepair.learn.trees import category_order
from tvrepair.table.adapter import Name
from tvrepair.table.sample import Sample
from tvrepair.table.values import Codes, Floats
from tvrepair.weighted import mid_quantiles

_FINE_BINS = 256  # a column is cut only between these
_SPARSENESS = 4  # a grid may have this many times more combinations than cells that rows occupy


def guided_grid(
    sample: Sample, names: list[Name], options: CellOptions, forced: Codes | None
) -> list[Part]:
    """Each step cuts the column where that explains most of the label, for the cells it adds. As in
    a tree, a column's own spread counts for a little too."""
    names = sample.varying(names)
    if not names:
        return []
    outcomes = unit_variance(sample.outcomes, sample)
    fine = {name: _fine_bins(sample, name, outcomes) for name in names}
    searches = {
        name: _best_cuts(_sums(sample, name, fine[name], outcomes, len(names))) for name in names
    }
    offers = {name: offer for name in names if (offer := next(searches[name], None))}
    steps: list[tuple[Name, int]] = []
    bins = dict.fromkeys(names, 1)
    room = _SPARSENESS * most_cells(options, len(sample.groups.names))
    while offers and math.prod(bins.values()) < room:
        name = max(offers, key=lambda name: offers[name][0] / math.log1p(1 / bins[name]))
        steps.append((name, offers.pop(name)[1]))
        bins[name] += 1
        if offer := next(searches[name], None):
            offers[name] = offer

    def bins_at(name: Name, size: int) -> Codes:
        """The bin of each of the column's values, after so many steps."""
        starts = sorted(start for column, start in steps[:size] if column == name)
        return np.searchsorted(starts, fine[name], "right")

    def codes_at(size: int) -> list[Codes]:
        return [np.r_[bins_at(name, size), size + 1][sample.ranks(name)] for name in names]

    size = finest(codes_at, len(steps), MOST_ERROR, sample, options, forced)
    return [_part(sample, name, bins_at(name, size)) for name in names]


def _fine_bins(sample: Sample, name: Name, outcomes: Floats) -> Codes:
    """A bin for each of the column's values. Categories are put in the order of their outcomes."""
    values, mass, _ = sample.distinct(name)
    if not sample.columns[name].is_category:
        return cut(mass, _FINE_BINS)
    order = np.argsort(category_order(sample, name, outcomes)[values])
    return cut(mass[order], _FINE_BINS)[np.argsort(order)]


def _sums(sample: Sample, name: Name, fine: Codes, outcomes: Floats, columns: int) -> Floats:
    """Array (fine bins, 2 + outcomes): each bin's mass, and its sums of the quantile and of each
    outcome. Missing values always have a bin of their own, and are left out."""
    count = int(fine.max()) + 1
    rows = np.r_[fine, count][sample.ranks(name)]
    mass, *sums = (
        np.bincount(rows, sample.weights * values, count + 1)[:count] for values in (1, *outcomes.T)
    )
    quantiles = mid_quantiles(mass)
    spread = SPREAD_WEIGHT * quantiles * np.sqrt(12 / columns)  # a quantile's variance is 1 / 12
    return np.column_stack([mass, mass * spread, *sums])


def _best_cuts(sums: Floats) -> Iterator[tuple[float, int]]:
    """The fall in squared error and the first fine bin above it, of the best cut each time."""
    running = np.cumsum(np.vstack([np.zeros_like(sums[:1]), sums]), axis=0)

    def explained(parts: Floats) -> Floats:
        return (parts[..., 1:] ** 2).sum(axis=-1) / parts[..., 0].clip(1e-300)

    def best(start: int, stop: int) -> list[tuple[float, int, int, int]]:
        if stop - start < 2:
            return []
        inner, first, last = running[start + 1 : stop], running[start], running[stop]
        gains = explained(inner - first) + explained(last - inner) - explained(last - first)
        return [(float(gains.max()), start + 1 + int(gains.argmax()), start, stop)]

    offers = best(0, len(sums))
    while offers:
        offers.sort()
        gain, at, start, stop = offers.pop()
        yield gain, at
        offers += best(start, at) + best(at, stop)


def _part(sample: Sample, name: Name, bins: Codes) -> Part:
    column = sample.columns[name]
    if not column.is_category:
        return open_ended(sample, name, bins)
    pools = np.full(len(column.categories) + 1, bins.max() + 1)
    pools[sample.values(name)] = bins
    return Pools(name, pools)
