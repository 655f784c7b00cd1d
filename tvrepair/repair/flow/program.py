"""The flow formulation as a linear program that grows by arcs.

    minimize    sum of cost * flow
    subject to  flow out of a node <= its supply
                first(x) - second(x) <= excess(x)      for each pair and each output of its stratum
                sum_x excess(x) <= rho                 for each pair

`first` and `second` are the repaired populations: the originals plus the effects of the flows. At
`rho = 0` the excess goes, and the rows are equalities.
"""

from typing import Literal

import numpy as np
from scipy import sparse

from tvrepair.histogram import Floats
from tvrepair.lp import Program, Session, SolverLike
from tvrepair.repair.flow.network import Arcs, Network
from tvrepair.repair.populations import Indices

# Solvers' tolerances are absolute, so a population is this many units of flow.
SCALE = 1e5

Phase = Literal["bounded", "equal", "least_rho"]


class FlowProgram:
    """The program for some `pairs` of populations, over the arcs generated so far.

    The goal "bounded" is the program above and "equal" is its form at `rho = 0`. "least_rho" makes
    moves free, and minimizes how far the pairs are above `rho`.
    """

    def __init__(
        self,
        network: Network,
        pairs: tuple[Indices, Indices],
        arcs: Arcs,
        goal: Phase,
        solver: SolverLike,
    ) -> None:
        self.network, self.goal = network, goal
        compare, owner = _comparisons(network, *pairs)
        rows, slots = compare.shape
        gap = -SCALE * (compare @ network.unmoved.ravel())

        # Rows: comparisons, budgets, slots, nodes. Columns: the overrun, excesses, slots, arcs.
        if goal == "equal":
            matrix = sparse.csc_array((rows, 1))
            lower, upper = gap, gap
        else:
            budgets = sparse.csr_array((np.ones(rows), (owner, np.arange(rows))))
            overrun = np.full((budgets.shape[0], 1), -1.0 if goal == "least_rho" else 0.0)
            matrix = sparse.block_array([[None, -sparse.eye_array(rows)], [overrun, budgets]])
            upper = np.concatenate([gap, np.zeros(budgets.shape[0])])
            lower = np.full(len(upper), -np.inf)
        self._budgets = slice(rows, len(upper))
        link = sparse.vstack([compare, sparse.csr_array((len(upper) - rows, slots))])
        least = np.zeros(matrix.shape[1])
        if compare.nnz > 4 * slots:
            # An arc would have entries for many pairs, so a variable for each slot takes them.
            identity = sparse.eye_array(slots)
            matrix = sparse.block_array([[matrix, link], [None, -identity]])
            link = sparse.vstack([sparse.csr_array(link.shape), identity])
            lower, upper = (np.concatenate([side, np.zeros(slots)]) for side in (lower, upper))
            least = np.concatenate([least, np.full(slots, -np.inf)])
        self._link = sparse.csc_array(link)

        nodes = network.supply.size
        cost = np.zeros(len(least))
        cost[0] = 1.0
        program = Program(
            cost,
            sparse.vstack([matrix, sparse.csr_array((nodes, len(cost)))]),
            np.concatenate([lower, np.full(nodes, -np.inf)]),
            np.concatenate([upper, SCALE * network.supply.ravel()]),
            least,
        )
        self.session = Session(program, solver, presolve=False)
        self._first_arc = len(cost)
        self.arcs: Arcs = np.empty(0, np.intp)
        self._add(arcs)

    def _add(self, arcs: Arcs) -> None:
        if not len(arcs):
            return
        network, count = self.network, len(arcs)
        sending = sparse.csc_array(
            (np.ones(count), arcs // network.outputs, np.arange(count + 1)),
            shape=(network.supply.size, count),
        )
        columns = sparse.vstack([self._link @ network.effects(arcs), sending], format="csc")
        self.session.add_columns(0.0 if self.goal == "least_rho" else network.costs(arcs), columns)
        self.arcs = np.concatenate([self.arcs, arcs])

    def solve(self, rho: float) -> tuple[Floats, float]:
        """The optimal flow on each of `arcs`, and how far the pairs remain above `rho`."""
        self.session.set_row_bounds(self._budgets, -np.inf, SCALE * rho)
        free = self.goal == "least_rho"
        while True:
            result = self.session.solve()
            flows, overrun = result.primal[self._first_arc :] / SCALE, result.primal[0] / SCALE
            if free and overrun < 1e-12:
                return flows, 0.0
            link_duals, node_duals = np.split(result.duals, [self._link.shape[0]])
            better = self.network.improving(node_duals, link_duals @ self._link, free)
            # An arc that is already there can look better only by the solver's tolerance.
            new = np.setdiff1d(better, self.arcs, assume_unique=True)
            if not len(new):
                return flows, float(overrun)
            self._add(new)


def _comparisons(
    network: Network, first: Indices, second: Indices
) -> tuple[sparse.csr_array, Indices]:
    """Matrix (rows, slots) of `first - second` in each pair's cells, and each row's pair."""
    members = [network.populations.cells(population) for population in first]
    owner = np.repeat(np.arange(len(first)), [len(outputs) for outputs in members])
    entries = (network.mix[first] - network.mix[second])[owner].tocoo()
    slots = entries.col.astype(np.intp) * network.outputs + np.concatenate(members)[entries.row]
    shape = len(owner), network.unmoved.size
    return sparse.csr_array((entries.data, (entries.row, slots)), shape=shape), owner
