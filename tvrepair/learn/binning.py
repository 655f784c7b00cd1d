"""Cut a column's sorted values into bins."""

import numpy as np

from tvrepair.table.values import Codes, Floats


def midpoints(below: Floats, above: Floats) -> Floats:
    """For each pair, an edge with `below <= edge < above`, even beside an infinity."""
    with np.errstate(invalid="ignore"):
        middle = below / 2 + above / 2
    return np.where((below <= middle) & (middle < above), middle, below)


def count_below(edges: Floats, values: Floats) -> Codes:
    """How many of the sorted edges lie below each value."""
    if len(edges) > 200 or len(values) < 100 * len(edges):
        return edges.searchsorted(values)
    # Comparisons run in SIMD; a binary search mispredicts a branch at every step.
    counts = np.zeros(len(values), np.uint8)
    for edge in edges.tolist():
        counts += (values > edge).view(np.uint8)
    return counts


def cut(mass: Floats, bins: int) -> Codes:
    """A rising bin number for each sorted value, for at most `bins` bins of near equal mass.

    A value that fills a bin gets one to itself, and the other values share the rest.
    """
    if len(mass) <= bins:
        return np.arange(len(mass))
    heavy, light = np.empty(0, np.intp), mass.astype(np.float64)
    while True:
        level = light.sum() / (bins - len(heavy))
        (more,) = (light >= level).nonzero()
        if not len(more) or len(heavy) + len(more) >= bins:
            break
        heavy, light[more] = np.append(heavy, more), 0
    middles = (light.cumsum() - light / 2) / (level or 1)
    starts = np.unique(
        np.concatenate([middles.searchsorted(np.arange(bins + 1)), heavy, heavy + 1])
    )
    starts = starts[starts < len(mass)]
    while len(starts) > bins:  # a heavy value can split a bin of light ones in two
        sizes = np.add.reduceat(mass, starts)
        starts = np.delete(starts, np.argmin(sizes[1:] + sizes[:-1]) + 1)
    return np.repeat(np.arange(len(starts)), np.append(starts[1:], len(mass)) - starts)


def bin_starts(numbers: Codes) -> Codes:
    """Where each bin starts among rising bin numbers, and then where the last one ends."""
    return numbers.searchsorted(np.arange(numbers[-1] + 2 if len(numbers) else 1))
