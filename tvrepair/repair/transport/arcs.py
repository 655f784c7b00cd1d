"""Solve a transportation problem on a given set of arcs, by POT or by a named solver."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from tvrepair.histogram import Floats
from tvrepair.lp import Program, Solver, solve
from tvrepair.lp.interrupt import interruptible
from tvrepair.repair.populations import Indices
from tvrepair.repair.problem import MASS
from tvrepair.repair.transport.coupling import TOTAL, Coupling, Units, in_units, network_simplex


class CostedArcs(NamedTuple):
    senders: Indices
    receivers: Indices
    costs: Floats


class Solution(NamedTuple):
    """A coupling and its duals. An arc's reduced cost is its cost less the potentials of its ends.

    Reduced costs are known only to within `noise`.
    """

    coupling: Coupling
    sender_potentials: Floats
    receiver_potentials: Floats
    noise: float

    def count_cheaper(self, arcs: CostedArcs) -> int:
        """How many of `arcs` have a negative reduced cost."""
        paid = self.sender_potentials[arcs.senders] + self.receiver_potentials[arcs.receivers]
        return int(np.count_nonzero(arcs.costs - paid < -self.noise))


def solve_arcs(
    supply: Units, demand: Units, arcs: CostedArcs, solver: Solver, guess: Floats
) -> Solution:
    """The least-cost coupling on `arcs`. `guess` holds the receivers' potentials, or near them."""
    if not solver.is_auto:
        return _by_program(supply, demand, arcs, solver)
    # POT takes no starting potentials for sparse costs. Taking them off the costs leaves the best
    # coupling as it is, and leads the simplex to the right arcs almost as soon.
    reduced = arcs.costs - guess[arcs.receivers]
    least = np.full(len(supply), np.inf)
    np.minimum.at(least, arcs.senders, reduced)
    reduced -= least[arcs.senders]
    costs = sparse.coo_array((reduced, (arcs.senders, arcs.receivers)), (len(supply), len(demand)))
    solver.seconds_left()
    coupling, u, v = interruptible(lambda: network_simplex(supply, demand, costs), costs.nnz)
    # POT's potentials can carry a large offset, which has cost them their last digits.
    noise = 64 * np.spacing(max(np.abs(part).max() for part in (u, v, guess, arcs.costs)))
    offset = np.median(v + guess)
    return Solution(coupling, u + least + offset, v + guess - offset, noise)


def _by_program(supply: Units, demand: Units, arcs: CostedArcs, solver: Solver) -> Solution:
    count, masses = len(arcs.costs), np.concatenate([supply, demand]) * (MASS / TOTAL)
    ends = np.column_stack([arcs.senders, len(supply) + arcs.receivers])
    matrix = sparse.csc_array(
        (np.ones(2 * count), ends.ravel(), 2 * np.arange(count + 1)), shape=(len(masses), count)
    )
    # Any one row follows from the others, and a dependent row costs some solvers their accuracy.
    slack = np.where(np.arange(len(masses)) == masses.argmax(), np.inf, 0)
    result = solve(Program(arcs.costs, matrix, masses - slack, masses + slack), solver)
    # An interior-point method leaves a trace on every arc.
    used = result.primal > 1e-8 * masses[ends].min(axis=1)
    coupling = arcs.senders[used], arcs.receivers[used], in_units(result.primal[used])
    u, v = np.split(result.duals, [len(supply)])
    offset = np.median(v)
    return Solution(coupling, u + offset, v - offset, 1e-9)
