"""Refuse what looks like a part of a table.

The promise holds within one deal, so women in one call and men in the next would come back as they
were. Batches of `b` rows drawn at random from one population are within `rho + 1 / b` overall.
"""

from __future__ import annotations

import numpy as np
from scipy.special import chdtrc, rel_entr

from tvrepair.errors import InputError, rows
from tvrepair.table.groups import Groups
from tvrepair.table.values import Codes

FEWEST_ROWS = 64
MOST_SHIFT = 0.15  # the TV between a table's group shares and the fitted ones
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
    is_shifted = abs(shares - before).sum() / 2 > MOST_SHIFT or np.count_nonzero(found) == 1
    if is_shifted and _chance(counts) < _CHANCE:
        group = int(np.argmax(abs(shares - before)))
        raise InputError(
            f"The group {groups.names[group]!r} is {shares[group]:.0%} of these rows, but was "
            f"{before[group]:.0%} at fit. A swap evens out the groups only within the table that "
            "it is given. Pass all the groups' rows together, or if this is a new population, fit "
            "again on it.",
            python="To repair any part by itself, use `TVRepair`.",
            shell="To repair any part by itself, fit with method='cells'.",
        )


def _chance(counts: Codes) -> float:
    """The G-test's p-value that both rows of counts come from one population."""
    counts = counts[:, counts.any(axis=0)]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return float(chdtrc(counts.shape[1] - 1, 2 * rel_entr(counts, expected).sum()))
