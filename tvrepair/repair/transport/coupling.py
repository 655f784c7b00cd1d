"""Couplings of senders to receivers, in whole units so that no mass is lost to rounding."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from tvrepair.errors import SolverError
from tvrepair.histogram import Floats
from tvrepair.repair.populations import Indices
from tvrepair.repair.transport.pot import load_emd

Units = NDArray[np.int64]

# Every sum of these units is exact in a float too.
TOTAL = 1 << 52
_NO_LIMIT = 1 << 62

# Each arc's sender and receiver, and the units that it carries.
Coupling = tuple[Indices, Indices, Units]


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
    return senders, steps - senders, units[steps]


def staircase_by(supply: Units, demand: Units, source: NDArray, target: NDArray) -> Coupling:
    """The staircase with senders sorted by the keys `source`, and receivers by `target`."""
    senders, receivers = np.argsort(source, kind="stable"), np.argsort(target, kind="stable")
    starts, ends, units = staircase(supply[senders], demand[receivers])
    return senders[starts], receivers[ends], units


def share_out(
    coupling: Coupling, supply: Units, demand: Units, source: Indices, target: Indices
) -> Coupling:
    """A coupling of pools as one of their members, who are in the pools `source` and `target`.

    Each member's total is met exactly, even where the pools' totals are slightly off.
    """
    starts, ends, units = coupling
    senders, arcs, sent = staircase_by(supply, units, source, starts)
    pieces, receivers, got = staircase_by(sent, demand, ends[arcs], target)
    return senders[pieces], receivers, got


def network_simplex(
    supply: Units, demand: Units, costs: Floats | sparse.coo_array
) -> tuple[Coupling, Floats, Floats]:
    """The least-cost coupling, and the potentials of senders and receivers.

    `costs` (senders, receivers) are not negative. If they are sparse, only their entries are arcs.
    """
    masses = supply / TOTAL, demand / TOTAL
    flows, log = load_emd()(
        *masses, costs, _NO_LIMIT, log=True, center_dual=False, check_marginals=False
    )
    if log["warning"] is not None:
        raise SolverError(f"POT's network simplex failed: {log['warning']} Try solver='highs'.")
    arcs = sparse.coo_array(flows)
    coupling = arcs.row.astype(np.intp), arcs.col.astype(np.intp), in_units(arcs.data)
    return coupling, log["u"], log["v"]
