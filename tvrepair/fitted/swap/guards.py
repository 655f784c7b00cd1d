"""Refuse what looks like a part of a table.

The promise holds within one deal, so women in one call and men in the next would come back as they
were. Batches of `b` rows drawn at random from one population are within `rho + 1 / b` overall.
"""

import numpy as np
from scipy.special import chdtrc, rel_entr

from tvrepair.errors import InputError, rows
from tvrepair.table.groups import Groups
from tvrepair.table.values import Codes, Floats

FEWEST_ROWS = 64
MOST_SHIFT = 0.15  # the TV between a table's group shares and the fitted ones
MOST_CHANGE = 0.25  # in one group's share, as a part of its fitted share
_CHANCE = 1e-4  # of refusing a table that comes from the fitted population


def check_whole(groups: Groups, found: Codes, fitted: Codes) -> None:
    """`found` and `fitted` count each group's rows. Groups that the fit did not see come last."""
    if found.sum() < FEWEST_ROWS:
        raise InputError(
            f"A swap trades records within the table that it is given, and needs at least "
            f"{FEWEST_ROWS} rows; this one has {rows(found.sum())}. Pass whole batches.",
            python="To repair a few rows at a time, use `TVRepair`.",
            shell="To repair a few rows at a time, fit with method='cells'.",
        )
    counts = np.array([found, np.pad(fitted, (0, len(found) - len(fitted)))])
    shares, before = counts / counts.sum(axis=1, keepdims=True)
    # A group that the fit did not see has no size to be judged against.
    changes = abs(shares - before) / np.where(before > 0, before, np.inf)
    each = np.stack([counts.T, (counts.sum(axis=1, keepdims=True) - counts).T], axis=2)
    is_off = (changes > MOST_CHANGE) & (_chances(each) < _CHANCE / len(found))
    is_shifted = abs(shares - before).sum() / 2 > MOST_SHIFT or np.count_nonzero(found) == 1
    if is_off.any() or (is_shifted and _chances(counts[:, counts.any(axis=0)]) < _CHANCE):
        group = int(np.argmax(changes * is_off if is_off.any() else abs(shares - before)))
        raise InputError(
            f"The group {groups.names[group]!r} is {shares[group]:.1%} of these rows, but was "
            f"{before[group]:.1%} at fit. A swap evens out the groups only within the table that "
            "it is given. Pass all the groups' rows together, or if this is a new population, fit "
            "again on it.",
            python="To repair any part by itself, use `TVRepair`.",
            shell="To repair any part by itself, fit with method='cells'.",
        )


def _chances(counts: Codes) -> Floats:
    """For arrays (..., 2, groups): the G-test's p-value that both rows are of one population."""
    expected = counts.sum(-1, keepdims=True) * counts.sum(-2, keepdims=True)
    expected = expected / counts.sum((-2, -1), keepdims=True)
    return chdtrc(counts.shape[-1] - 1, 2 * rel_entr(counts, expected).sum((-2, -1)))
