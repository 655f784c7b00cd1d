"""Couplings of senders to receivers, in whole units so that no mass is lost to rounding."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tvrepair.histogram import Floats

Units = NDArray[np.int64]
Indices = NDArray[np.intp]

# Every sum of these units is exact in a float too.
TOTAL = 1 << 52


class Coupling(NamedTuple):
    """Arcs from senders to receivers, and the units that each carries."""

    senders: Indices
    receivers: Indices
    units: Units


def in_units(masses: Floats) -> Units:
    """Positive `masses` as positive integers that sum to `TOTAL`."""
    units = np.rint(masses / masses.sum() * TOTAL).astype(np.int64)
    np.maximum(units, 1, out=units)
    units[units.argmax()] += TOTAL - units.sum()
    return units


def staircase(supply: Units, demand: Units) -> Coupling:
    """Serve the receivers in order from the senders in order, in linear time."""
    ends = np.concatenate([np.cumsum(supply), np.cumsum(demand)])
    order = np.argsort(ends, kind="stable")  # one merge, as both halves are sorted
    units = np.diff(ends[order], prepend=0)
    steps = np.flatnonzero(units)
    # A step ends at the end of one party. The other is the next of its own side to end.
    party, is_sender = order[steps], order[steps] < len(supply)
    senders = np.where(is_sender, party, steps - (party - len(supply)))
    return Coupling(senders, steps - senders, units[steps])


def staircase_by(supply: Units, demand: Units, source: NDArray, target: NDArray) -> Coupling:
    """The staircase with senders sorted by the keys `source`, and receivers by `target`."""
    senders, receivers = np.argsort(source, kind="stable"), np.argsort(target, kind="stable")
    steps = staircase(supply[senders], demand[receivers])
    return Coupling(senders[steps.senders], receivers[steps.receivers], steps.units)


def share_out(
    coupling: Coupling, supply: Units, demand: Units, source: Indices, target: Indices
) -> Coupling:
    """A coupling of pools as one of their members, who are in the pools `source` and `target`.

    Each member's total is met exactly, even where the pools' totals are slightly off.
    """
    sent = staircase_by(supply, coupling.units, source, coupling.senders)
    got = staircase_by(sent.units, demand, coupling.receivers[sent.receivers], target)
    return Coupling(sent.senders[got.senders], got.receivers, got.units)
