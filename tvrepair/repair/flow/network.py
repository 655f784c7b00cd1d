"""The arcs of the flow formulation: what they carry and cost, and which are worth adding.

A *node* is a cell of one kernel, numbered `kernel * cells + cell`, and an *arc* leads from a node
to an output other than its home, numbered `node * outputs + target`. Staying is not an arc: it is
what a node does not send. A *slot* is an output of one part of one group, numbered as in
`Network.unmoved.ravel()`. A kernel carries its own group's parts or, if it is blind, those of all
groups.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from tvrepair.blocks import BLOCK
from tvrepair.histogram import Floats
from tvrepair.repair.moves import MOVE_CHARGE, means_by
from tvrepair.repair.plan import RepairPlan
from tvrepair.repair.populations import Indices, Populations, gather, joint_tv, push, stratum_sums
from tvrepair.repair.problem import Problem
from tvrepair.weighted import divide

Arcs = Indices

# A move of typical length costs this share more than one of no length. That settles ties, and is
# too little to be traded against the objective.
TIE_BREAK = 1e-6
# Solvers work to absolute tolerances, so a typical arc's cost is scaled to this.
TYPICAL_COST = 100.0
# In those units, an arc must save this much to be added.
SAVING = 1e-8
# The smallest flows of a kernel are a solver's noise, as long as they add up to less than this.
DUST = 2e-9
# Solvers drop tiny coefficients. A mass that then cannot move would make equalities infeasible, so
# masses this far below the rest of their cell are left out.
NEGLIGIBLE = 1e-8


class Network:
    """Every arc that the options permit, none of them stored.

    Attributes
    ----------
    masses : array (kernels, parts, cells)
        Each part as a distribution within each stratum, so that small strata lose no accuracy.
    unmoved : array (parts of all groups, outputs)
        The `masses`, each in its home.
    mix : sparse array (populations, parts of all groups)
        Each population as an average of the `masses`.
    supply : array (kernels, cells)
        The flow that stands for all of a node's rows; zero where they cannot move.
    order : int array (cells,)
        The cells by stratum, and then along the direction in which moves cost most.
    collapse, seeds : arcs
        Those to one output of each stratum, and a start that includes them. Without `reference` or
        `allowed`, both hold a feasible plan.
    """

    def __init__(self, problem: Problem) -> None:
        histogram, weights, reference, parity, moves = problem
        self.histogram, self.weights, self.reference, self.parity, self.moves = problem
        self.homes = moves.cell_homes(histogram)
        self.cells, self.outputs = histogram.n_cells, int(self.homes.max()) + 1
        self.populations = populations = parity.populations(gather(histogram.counts, self.homes))
        given = np.zeros(self.outputs, np.intp) if parity.strata is None else parity.strata
        parts = parity.on_inputs(self.homes).parts(histogram.counts)
        names, sums = stratum_sums(parts, given[self.homes])
        self.output_strata = np.searchsorted(names, given)
        self.strata = self.output_strata[self.homes]
        self.mix = _mix(populations, parity.members(len(parts)), names, sums)
        masses = divide(parts, sums[self.strata].transpose(1, 2, 0))
        masses = masses.reshape(1 if moves.blind else len(masses), -1, self.cells)

        weighted = weights[:, None] * histogram.distributions
        self.weighted = weighted.sum(axis=0, keepdims=True) if moves.blind else weighted
        self.within = self._within_strata(self.weighted)
        masses[masses < NEGLIGIBLE * np.maximum(masses.max(axis=1), self.within)[:, None]] = 0
        masses[masses < NEGLIGIBLE / self.cells] = 0
        self.masses = self._within_strata(masses.reshape(-1, self.cells)).reshape(masses.shape)
        self.unmoved = gather(self.masses.reshape(-1, self.cells), self.homes)
        self.supply = np.maximum(self.masses.max(axis=1), self.within) * self.masses.any(axis=1)
        if reference is not None:
            self.supply[reference] = 0
        self._carried = divide(self.masses, self.supply[:, None])

        pooled = histogram.shares @ histogram.distributions
        self.outcomes, self._charge = np.empty((self.cells, 0)), 1.0
        if moves.objective == "accuracy":
            self.outcomes = moves.cell_outcomes(histogram)
            spread = _spread(self.outcomes, pooled)
            # If all cells have the same outcomes up to rounding, only the charge is left.
            self._charge = MOVE_CHARGE * spread if spread > 1e-20 else 1.0
        lengths = _tie_breakers(histogram.points, pooled) * np.sqrt(self._charge)
        self._features = np.hstack([self.outcomes, lengths])
        self._features -= pooled @ self._features
        self._output_outcomes = means_by(self.homes, self.outcomes, pooled)
        self._output_features = means_by(self.homes, self._features, pooled)
        along = _principal_axis(self._features, pooled)
        self.order = np.lexsort((along, self.strata))
        self._output_order = np.lexsort((means_by(self.homes, along, pooled), self.output_strata))
        self.collapse = self._collapse()
        self.seeds = np.union1d(self.collapse, self._matchings())
        typical = (self._charge + _spread(self._features, pooled)) / max(self.supply.sum(), 1)
        if len(self.seeds):
            _, source, target = self.ends(self.seeds)
            typical *= np.quantile(moves.prices(self.homes[source], target), 0.1)
        self._rate = divide(self.weighted, self.supply) * TYPICAL_COST / typical

    def _within_strata(self, masses: Floats) -> Floats:
        totals = np.array([np.bincount(self.strata, row) for row in masses], np.float64)
        return divide(masses, totals[:, self.strata])

    def ends(self, arcs: Arcs) -> tuple[Indices, Indices, Indices]:
        """The kernel, source and target of each arc."""
        node, target = np.divmod(arcs, self.outputs)
        return *np.divmod(node, self.cells), target

    def lawful(self, kernel: Indices | np.integer, source: Indices, target: Indices) -> Arcs:
        """The distinct arcs among these that may be used."""
        kernel, source, target = (a.ravel() for a in np.broadcast_arrays(kernel, source, target))
        keep = (self.supply[kernel, source] > 0) & ~self._barred(source, target)
        return np.unique(((kernel * self.cells + source) * self.outputs + target)[keep])

    def _barred(self, source: Indices, target: Indices) -> NDArray[np.bool_]:
        home = self.homes[source]
        barred = (home == target) | (self.strata[source] != self.output_strata[target])
        if self.moves.allowed is not None:
            barred |= ~self.moves.permits(home, target)
        return barred

    def _move_costs(self, source: Indices, target: Indices, steps: Floats) -> Floats:
        squares = (steps**2).sum(axis=1)
        return (self._charge + squares) * self.moves.prices(self.homes[source], target)

    def costs(self, arcs: Arcs) -> Floats:
        """The scaled cost of a unit of flow on each arc."""
        kernel, source, target = self.ends(arcs)
        steps = self._features[source] - self._output_features[target]
        return self._rate[kernel, source] * self._move_costs(source, target, steps)

    def _objective(self, arcs: Arcs, chances: Floats) -> float:
        """The cost of a plan in the user's units, without the tie-break."""
        if not len(arcs):
            return 0.0
        kernel, source, target = self.ends(arcs)
        moved = self.weighted[kernel, source] * chances
        steps = self.outcomes[source] - self._output_outcomes[target]
        return float(moved @ self._move_costs(source, target, steps))

    def effects(self, arcs: Arcs) -> sparse.csc_array:
        """Matrix (slots, arcs): what a unit of flow takes from and brings to each slot."""
        kernel, source, target = self.ends(arcs)
        parts = self.masses.shape[1]
        carried = self._carried[kernel, :, source]
        starts = (kernel[:, None] * parts + np.arange(parts)) * self.outputs
        slots = np.hstack([starts + self.homes[source, None], starts + target[:, None]])
        values = np.hstack([-carried, carried])
        entries = values.ravel(), slots.ravel(), np.arange(len(arcs) + 1) * 2 * parts
        return sparse.csc_array(entries, shape=(self.unmoved.size, len(arcs)))

    def _collapse(self) -> Arcs:
        kernels, strata = np.arange(len(self.supply)), self.output_strata
        by_mass = np.lexsort((np.bincount(self.homes, self.weighted.sum(axis=0)), strata))
        heaviest = by_mass[np.cumsum(np.bincount(strata)) - 1]
        return self.lawful(kernels[:, None], np.arange(self.cells), heaviest[self.strata])

    def _matchings(self) -> Arcs:
        """The arcs of two matchings that are often near the best plan."""
        pooled, found = self.weighted.sum(axis=0), []
        goal = pooled if self.reference is None else self.weighted[self.reference]
        goal = self._within_strata(goal[None])[0]
        for kernel in np.arange(len(self.supply)):
            within = self.within[kernel]
            surplus, deficit = np.maximum(within - goal, 0), np.maximum(goal - within, 0)
            found.append(self.lawful(kernel, *self._matched(within, goal)))
            found.append(self.lawful(kernel, *self._matched(surplus, deficit)))
        return np.concatenate(found)

    def _matched(self, senders: Floats, receivers: Floats) -> tuple[Indices, Indices]:
        """The cells and outputs that meet when each stratum's two masses are matched in order."""
        order, edges = self.order, []
        for masses in self._within_strata(np.array([senders, receivers])):
            empty = np.bincount(self.strata, masses) == 0
            edges.append(np.cumsum(masses[order]) + np.cumsum(empty)[self.strata[order]])
        levels = np.unique(np.concatenate([[0], *edges]))
        middles = (levels[1:] + levels[:-1]) / 2
        source, target = (order[np.searchsorted(edge[:-1], middles)] for edge in edges)
        return source, self.homes[target]

    def _blocks(self) -> Iterator[tuple[Indices, Indices]]:
        """Sources, and the outputs of their strata, in blocks of bounded size."""
        strata = self.output_strata[self._output_order]
        height = max(BLOCK // max(np.bincount(strata).max(), 1024), 16)
        for start in range(0, self.cells, height):
            sources = self.order[start : start + height]
            low, high = np.searchsorted(strata, self.strata[sources[[0, -1]]] + [0, 1])
            yield sources, self._output_order[low:high]

    def improving(self, node_duals: Floats, slot_duals: Floats, free: bool) -> Arcs:
        """The best arc out of each node and into each output, where it has a negative reduced cost.

        With `free`, moves cost nothing.
        """
        potentials = slot_duals.reshape(len(self.supply), -1, self.outputs)
        offsets = (self._carried * potentials[:, :, self.homes]).sum(axis=1)
        offsets -= node_duals.reshape(self.supply.shape)
        offsets[self.supply == 0] = np.inf
        found = []
        for sources, targets in self._blocks():
            costs, barred = self._block_costs(sources, targets)
            for kernel in np.flatnonzero(self.supply[:, sources].any(axis=1)):
                reduced = costs * (0.0 if free else self._rate[kernel, sources, None])
                reduced -= self._carried[kernel][:, sources].T @ potentials[kernel][:, targets]
                reduced += offsets[kernel, sources, None]
                reduced[barred] = np.inf
                rows = np.concatenate([np.arange(len(sources)), reduced.argmin(axis=0)])
                columns = np.concatenate([reduced.argmin(axis=1), np.arange(len(targets))])
                saves = reduced[rows, columns] < -SAVING
                nodes = kernel * self.cells + sources[rows[saves]]
                found.append(nodes * self.outputs + targets[columns[saves]])
        return np.unique(np.concatenate(found))

    def _block_costs(self, sources: Indices, targets: Indices) -> tuple[Floats, NDArray[np.bool_]]:
        source, target = sources[:, None], targets[None, :]
        barred = self._barred(source, target)
        starts, ends = self._features[sources], self._output_features[targets]
        costs = (-2 * starts) @ ends.T
        costs += (starts**2).sum(axis=1, keepdims=True) + self._charge
        costs += (ends**2).sum(axis=1)
        if self.moves.price is not None:
            costs *= self.moves.prices(self.homes[source], target, ~barred)
        return costs, barred

    def chances(self, arcs: Arcs, flows: Floats) -> tuple[Arcs, Floats]:
        """The arcs that carry more than dust, and the chance that a row takes each."""
        order = np.argsort(flows)
        order = order[np.cumsum(np.maximum(flows[order], 0)) > DUST]
        arcs, flows = arcs[order], flows[order]
        nodes, supply = arcs // self.outputs, self.supply.ravel()
        sent = np.bincount(nodes, flows, len(supply))
        emptied = sent > supply - np.minimum(DUST, supply * 1e-7)
        return arcs, flows / np.where(emptied, sent, supply)[nodes]

    def kernels(self, arcs: Arcs, chances: Floats) -> tuple[sparse.csr_array, ...]:
        """One row-stochastic kernel for each group."""
        nodes, targets = np.divmod(arcs, self.outputs)
        stays = 1 - np.bincount(nodes, chances, self.supply.size)
        staying = np.flatnonzero(stays > 1e-12)
        entries = np.concatenate([chances, stays[staying]])
        homes = self.homes[staying % self.cells]
        places = np.concatenate([nodes, staying]), np.concatenate([targets, homes])
        stacked = sparse.csr_array((entries, places), shape=(self.supply.size, self.outputs))
        starts = range(0, self.supply.size, self.cells)
        kernels = tuple(stacked[start : start + self.cells] for start in starts)
        return kernels * self.histogram.n_groups if self.moves.blind else kernels

    def plan(self, rho: float, arcs: Arcs, chances: Floats) -> RepairPlan:
        """The plan in which rows take these arcs, with all its figures."""
        histogram, kernels = self.histogram, self.kernels(arcs, chances)
        leaving = np.bincount(arcs // self.outputs, chances, self.supply.size).clip(0, 1)
        return RepairPlan(
            kernels=kernels,
            repaired=push(histogram.distributions, kernels),
            change=float(self.weights @ joint_tv(histogram, kernels, self.homes)),
            moved=(histogram.distributions * leaving.reshape(self.supply.shape)).sum(axis=1),
            disparity=self.parity.gaps(histogram.counts, kernels).worst,
            rho=float(rho),
            weights=self.weights,
            formulation="flow",
            objective=self._objective(arcs, chances),
        )


def _mix(
    populations: Populations, members: Floats, strata: Indices, sums: Floats
) -> sparse.csr_array:
    """`sums` (strata, groups, parts) turn a weight on each row into one on each distribution."""
    population, group = sparse.csr_array(members)[populations.group].nonzero()
    stratum = np.searchsorted(strata, populations.stratum[population])
    values, parts = populations.mix[population] * sums[stratum, group], sums.shape[2]
    places = np.repeat(population, parts), (group[:, None] * parts + np.arange(parts)).ravel()
    return sparse.csr_array((values.ravel(), places), shape=(len(populations.mix), sums[0].size))


def _spread(values: Floats, masses: Floats) -> float:
    """The mean squared distance between two random rows."""
    return float(2 * masses @ ((values - masses @ values) ** 2).sum(axis=1))


def _tie_breakers(points: Floats | None, masses: Floats) -> Floats:
    """The points, scaled so that two random rows are `TIE_BREAK` apart in squared distance."""
    if points is None:
        return np.empty((len(masses), 0))
    centred = points - masses @ points
    centred /= np.abs(centred).max() or 1
    return centred * np.sqrt(TIE_BREAK / (_spread(centred, masses) or 1))


def _principal_axis(features: Floats, masses: Floats) -> Floats:
    """Each cell's position along the direction in which the centred `features` vary most."""
    if not features.shape[1]:
        return np.zeros(len(features))
    return features @ np.linalg.eigh((features.T * masses) @ features)[1][:, -1]
