"""The flow formulation: the least-cost repair under any promise and any rules for moves.

Its variables are the kernels' entries. Few of them are positive at the optimum and, with many
groups, few pairs bind, so both arcs and pairs join the program only when they are needed.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tvrepair.errors import InfeasibleError, InputError, LimitError, SolverError, warn
from tvrepair.histogram import Floats, Histogram
from tvrepair.lp import Program, Solver
from tvrepair.repair.flow.network import Arcs, Network
from tvrepair.repair.flow.program import FlowProgram, Phase
from tvrepair.repair.moves import means_by
from tvrepair.repair.parity import LackingLabelError
from tvrepair.repair.plan import RepairPlan
from tvrepair.repair.populations import Indices, gather
from tvrepair.repair.problem import Problem

MAX_ARCS = 10_000_000_000
MAX_ROWS = 5_000_000

# A pair this little above `rho` meets it. A plan further above than `ACCURACY` is refused.
SLACK = 1e-8
ACCURACY = 1e-6
# On the very edge of feasibility a solver may see no plan at all. This much more `rho` is enough.
ROOM = 1e-7
# A program with no more rows than this holds every pair from the start.
FEW_ROWS = 3_000
# Past this many cells, a search starts from the plan for half as many.
FEW_CELLS = 200
# One kernel for many groups stalls the simplex method. With this many rows of comparisons and up to
# this many arcs, the interior-point method solves the whole program several times sooner.
_CROWDED_ROWS, _FEW_ARCS = range(500, 30_000), 50_000


def solve_flow(problem: Problem, rhos: Sequence[float], solver: Solver) -> list[RepairPlan]:
    """The optimal plan for each of `rhos`, in their order."""
    network = _checked_network(problem, min(rhos))
    search = _Search(network, solver)
    unrepaired = search.before.max(initial=0)
    needed = sorted({rho for rho in rhos if rho < unrepaired - 1e-12}, reverse=True)
    if needed and (network.reference is not None or network.moves.allowed is not None):
        search.check_feasible(needed[-1])
    solved = {rho: search.solve(rho) for rho in needed}
    identity = np.empty(0, np.intp), np.empty(0)
    return [_checked(network.plan(rho, *solved.get(rho, identity))) for rho in rhos]


def final_program(problem: Problem, rho: float) -> Program:
    """The program with the arcs and pairs that its optimum needed."""
    search = _Search(_checked_network(problem, rho), Solver())
    search.check_feasible(rho)
    search.solve(rho)
    assert search.program is not None
    return search.program.session.program


class _Search:
    """The arcs and pairs found so far, and their program. Each solve starts from the last."""

    def __init__(self, network: Network, solver: Solver) -> None:
        self.network, self.solver = network, solver
        populations = network.populations
        self.before = populations.gaps().tv
        self.pairs = first, second = populations.pairs
        cells = np.array([len(populations.cells(each)) for each in range(len(populations.group))])
        self.sizes = cells[first]

        # At rho = 0 it is enough that each population equals one common population of its family.
        is_reference = np.arange(len(network.weights)) == network.reference
        rank = network.parity.pooled(network.weights + is_reference)
        is_hub = np.zeros(len(populations.group), bool)
        for run in populations.families:
            is_hub[run.start + rank[populations.group[run]].argmax()] = True
        self.spokes = np.flatnonzero(is_hub[first] | is_hub[second])
        self.chosen = np.empty(0, np.intp)
        self.program: FlowProgram | None = None
        self.arcs = network.seeds

    @property
    def _is_crowded(self) -> bool:
        network = self.network
        is_small = network.cells * network.outputs <= _FEW_ARCS
        is_crowded = network.moves.blind and self.sizes.sum() in _CROWDED_ROWS
        return bool(self.solver.is_auto and is_small and is_crowded and len(network.weights) > 4)

    def check_feasible(self, rho: float) -> None:
        """Refuse a `rho` that cannot be met, and name the least that can."""
        self.chosen = self.spokes
        least = self._optimize("least_rho", rho)[2]
        self.chosen = np.empty(0, np.intp)
        if least > rho + SLACK:
            raise _infeasible(self.network, rho, least)

    def solve(self, rho: float) -> tuple[Arcs, Floats]:
        """The arcs of an optimal plan, and the chance of each."""
        if self.program is None and _halves_well(self.network):
            self.arcs = _start_from_halved(self.network, self.solver, rho)
        if rho == 0:
            self.chosen = self.spokes
        elif self.sizes.sum() <= FEW_ROWS or self._is_crowded:
            self.chosen = np.arange(len(self.sizes))
        elif not len(self.chosen):
            self.chosen = self._worst(self.before, rho)
        try:
            return self._optimize("bounded" if rho else "equal", rho)[:2]
        except InfeasibleError:  # the seeds or `check_feasible` have shown a plan, up to rounding
            return self._optimize("bounded", rho + ROOM)[:2]

    def _worst(self, tv: Floats, rho: float) -> Indices:
        """The pairs to add next: each population's worst few that are above `rho` or near it.

        New pairs mean a new program and a cold solve, so those that may soon bind come too.
        """
        broken = np.setdiff1d(np.flatnonzero(tv > 0.9 * rho), self.chosen)
        pairs = np.tile(broken, 2)
        owners = np.concatenate([side[broken] for side in self.pairs])
        order = np.lexsort((-tv[pairs], owners))
        place = np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
        return np.unique(pairs[order[place < 3]])

    def _optimize(self, goal: Phase, rho: float) -> tuple[Arcs, Floats, float]:
        network = self.network
        while True:
            if self.program is None or self.program.goal != goal:
                self.program = self._build(goal)
            flows, overrun = self.program.solve(rho)
            self.arcs = self.program.arcs
            arcs, chances = network.chances(self.arcs, flows)
            reached = rho + overrun
            if goal == "equal" or len(self.chosen) == len(self.sizes):
                return arcs, chances, reached
            tv = network.parity.gaps(network.histogram.counts, network.kernels(arcs, chances)).tv
            if not (np.delete(tv, self.chosen) > reached + SLACK).any():
                return arcs, chances, reached
            self.chosen, self.program = np.union1d(self.chosen, self._worst(tv, reached)), None

    def _build(self, goal: Phase) -> FlowProgram:
        rows = self.sizes[self.chosen].sum() + self.network.supply.size
        if rows > MAX_ROWS:
            raise LimitError(
                f"These options need a program of {rows:,} rows, past the limit of {MAX_ROWS:,}. "
                "Use fewer cells, groups or labels."
            )
        first, second = (side[self.chosen] for side in self.pairs)
        network, arcs, solver = self.network, self.arcs, self.solver
        if goal == "bounded" and self._is_crowded:
            arcs = network.lawful(np.intp(0), *np.indices((network.cells, network.outputs)))
            solver = replace(solver, backend="highs:ipm")
        return FlowProgram(network, (first, second), arcs, goal, solver)


def _halves_well(network: Network) -> bool:
    """Whether there are many cells, and neighbours in their order are alike in what moves cost."""
    moves, sizes = network.moves, np.bincount(network.strata)
    ruled = moves.allowed is not None or moves.price is not None or network.reference is not None
    # One number, or the chances of two classes, put the cells on a line.
    on_a_line = network.outcomes.shape[1] in (1, 2)
    return on_a_line and not ruled and network.outputs == network.cells and sizes.max() > FEW_CELLS


def _start_from_halved(network: Network, solver: Solver, rho: float) -> Arcs:
    """The arcs that refine the optimal plan for pairs of neighbouring cells.

    They hold nearly all of the optimum's, which saves about three pivots in four.
    """
    order, histogram = network.order, network.histogram
    strata = network.strata[order]
    opens = (np.arange(len(order)) - strata.searchsorted(strata)) % 2 == 0
    pairs = (np.cumsum(opens) - 1)[np.argsort(order)]
    members = np.column_stack([order[opens], order[np.roll(opens, -1)]])

    masses = histogram.cell_counts.sum(axis=0)
    points = None if histogram.points is None else means_by(pairs, histogram.points, masses)
    coarse = Histogram(gather(histogram.counts, pairs), points)
    parity = network.parity.on_inputs(network.homes[members[:, 0]])
    moves = replace(network.moves, outcomes=means_by(pairs, network.outcomes, masses), homes=None)
    halved = Network(Problem(coarse, network.weights, None, parity, moves))
    kernel, source, target = halved.ends(_Search(halved, solver).solve(rho)[0])
    targets = network.homes[members[target, None]]
    refined = network.lawful(kernel[:, None, None], members[source, :, None], targets)
    return np.union1d(network.collapse, refined)


def _checked(plan: RepairPlan) -> RepairPlan:
    if plan.disparity > plan.rho + ACCURACY:
        raise SolverError(
            f"The solver's plan leaves a total variation of {plan.disparity:.9g}, above "
            f"rho={plan.rho:g}. Try another `solver`."
        )
    return plan


def _check_options(problem: Problem, rho: float) -> None:
    if problem.moves.blind and problem.reference is not None:
        raise InputError(
            "`blind` conflicts with `reference`: a blind repair moves all groups alike, so it "
            "cannot leave one of them unmoved. Drop one of the two."
        )
    shift = problem.parity.label_shift
    if shift and rho == 0:
        raise InputError(
            f"rho=0 conflicts with label_shift={shift:g}: parity at every base rate would make the "
            f"classes look the same, and erase all signal. Use a rho of about {shift:g} or more."
        )
    if shift and rho < shift:
        warn(
            f"With rho={rho:g} below label_shift={shift:g}, a group's two classes can differ by at "
            f"most {rho / shift:.3g} in total variation, so no model's balanced accuracy there is "
            f"above {(1 + rho / shift) / 2:.1%}. Raise `rho` or lower `label_shift` to keep more."
        )


def _checked_network(problem: Problem, rho: float) -> Network:
    """The problem's arcs, if its options suit each other at the least `rho` that is wanted."""
    _check_options(problem, rho)
    network = Network(problem)
    for group, label in network.populations.lacking:
        if label >= 0:  # a group with no rows at all is the histogram's to report
            raise LackingLabelError(
                f"Group {group} has no row with label {label}, which {network.parity.label_option} "
                "needs. Pool that group with another, or compare whole groups.",
                group,
                label,
            )
    groups, cells = network.histogram.n_groups, network.cells
    arcs = groups * int(np.bincount(network.strata) @ np.bincount(network.output_strata))
    if arcs > MAX_ARCS:
        raise LimitError(
            f"These options weigh every move between {cells:,} cells for {groups:,} groups: "
            f"{arcs:,} moves, past the limit of {MAX_ARCS:,}. Use coarser cells."
        )
    return network


def _infeasible(network: Network, rho: float, smallest: float) -> InfeasibleError:
    reference, parity, moves = network.reference, network.parity, network.moves
    rules = {"`allowed`": moves.allowed is not None, "`reference`": reference is not None}
    strict = [name for name, is_set in rules.items() if is_set]
    options = [*strict, "`blind`", *parity.options] if moves.blind else strict + parity.options
    shown = math.ceil(smallest * 1e4 - 1e-5) / 1e4  # rounded up, so that it can be typed back
    return InfeasibleError(
        f"No repair reaches rho={rho:g} under {' and '.join(options)}. The smallest rho that can "
        f"be met is {shown:g}. Raise `rho`, or relax {' or '.join(strict)}.",
        min(smallest + ROOM, 1.0),
    )
