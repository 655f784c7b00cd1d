"""The flow formulation: the least-cost repair under any promise and any rules for moves.

Its variables are the kernels' entries. Few of them are positive at the optimum and, with many
groups, few pairs bind, so both arcs and pairs join the program only when they are needed.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence

import numpy as np

from tvrepair.errors import InfeasibleError, InputError, LimitError, RepairWarning, SolverError
from tvrepair.histogram import Floats, Histogram
from tvrepair.lp import Program, Solver, SolverLike
from tvrepair.repair.flow.network import Arcs, Network
from tvrepair.repair.flow.program import FlowProgram, Goal
from tvrepair.repair.moves import Moves
from tvrepair.repair.parity import LackingLabelError, Parity
from tvrepair.repair.plan import RepairPlan
from tvrepair.repair.populations import Indices, Populations, joint_tv, push

MAX_ARCS = 10_000_000_000
MAX_ROWS = 5_000_000

# A pair this little above `rho` meets it. A plan further above than `ACCURACY` is refused.
SLACK = 1e-8
ACCURACY = 1e-6
# On the very edge of feasibility a solver may see no plan at all. This much more `rho` is enough.
ROOM = 1e-7
# A program with no more rows than this holds every pair from the start.
FEW_ROWS = 3_000


def solve_flow(
    histogram: Histogram,
    rhos: Sequence[float],
    *,
    weights: Floats,
    reference: int | None = None,
    solver: SolverLike = "auto",
    parity: Parity = Parity(),  # noqa: B008 (it is frozen)
    moves: Moves = Moves(),  # noqa: B008
) -> list[RepairPlan]:
    """The optimal plan for each of `rhos`, in their order. `weights` sum to one."""
    network = _network(histogram, min(rhos, default=1.0), weights, reference, parity, moves)
    search = _Search(network, weights, Solver.start(solver))

    unrepaired = search.before.max(initial=0)
    needed = sorted({rho for rho in rhos if rho < unrepaired - 1e-12}, reverse=True)
    if needed and (reference is not None or moves.allowed is not None):
        floor = search.least_rho(needed[-1])
        if floor > needed[-1] + SLACK:
            raise _infeasible(needed[-1], floor, reference, parity, moves)
    solved = {rho: search.solve(rho) for rho in needed}
    identity = np.empty(0, np.intp), np.empty(0)
    return [_plan(histogram, network, weights, rho, *solved.get(rho, identity)) for rho in rhos]


def final_program(
    histogram: Histogram,
    rho: float,
    weights: Floats,
    reference: int | None,
    parity: Parity,
    moves: Moves,
) -> Program:
    """The program with the arcs and pairs that its optimum needed."""
    search = _Search(_network(histogram, rho, weights, reference, parity, moves), weights, Solver())
    if (floor := search.least_rho(rho)) > rho + SLACK:
        raise _infeasible(rho, floor, reference, parity, moves)
    search.solve(rho)
    assert search.program is not None
    return search.program.session.program


def _network(
    histogram: Histogram,
    rho: float,
    weights: Floats,
    reference: int | None,
    parity: Parity,
    moves: Moves,
) -> Network:
    _check_options(rho, reference, parity, moves)
    populations = parity.populations(histogram.counts)
    _check_populations(populations, parity)
    return Network(histogram, populations, moves, weights, reference)


class _Search:
    """The arcs and pairs found so far, and their program. Each solve starts from the last."""

    def __init__(self, network: Network, weights: Floats, solver: Solver) -> None:
        self.network, self.solver = network, solver
        populations = network.populations
        self.before = populations.gaps().tv
        self.pairs = first, second = populations.pairs
        cells = np.array([len(populations.cells(each)) for each in range(len(populations.group))])
        self.sizes = cells[first]

        # At rho = 0 it is enough that each population equals one common population of its family.
        rank = weights + (np.arange(len(weights)) == network.reference)
        is_hub = np.zeros(len(populations.group), bool)
        for run in populations.families:
            is_hub[run.start + rank[populations.group[run]].argmax()] = True
        self.spokes = np.flatnonzero(is_hub[first] | is_hub[second])
        self.chosen = np.empty(0, np.intp)
        self.program: FlowProgram | None = None
        self.arcs = network.seeds

    def least_rho(self, rho: float) -> float:
        """`rho` if it can be met, and else the least that can."""
        self.chosen = self.spokes
        least = self._optimize("least_rho", rho)[2]
        self.chosen = np.empty(0, np.intp)
        return least

    def solve(self, rho: float) -> tuple[Arcs, Floats]:
        """The arcs of an optimal plan, and the chance of each."""
        if rho == 0:
            self.chosen = self.spokes
        elif self.sizes.sum() <= FEW_ROWS:
            self.chosen = np.arange(len(self.sizes))
        elif not len(self.chosen):
            self.chosen = self._worst(self.before, rho)
        try:
            return self._optimize("bounded" if rho else "equal", rho)[:2]
        except InfeasibleError:  # the seeds or `least_rho` have shown a plan, up to rounding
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

    def _optimize(self, goal: Goal, rho: float) -> tuple[Arcs, Floats, float]:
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
            tv = network.populations.gaps(network.kernels(arcs, chances)).tv
            if not (np.delete(tv, self.chosen) > reached + SLACK).any():
                return arcs, chances, reached
            self.chosen, self.program = np.union1d(self.chosen, self._worst(tv, reached)), None

    def _build(self, goal: Goal) -> FlowProgram:
        rows = self.sizes[self.chosen].sum() + self.network.supply.size
        if rows > MAX_ROWS:
            raise LimitError(
                f"These options need a program of {rows:,} rows, past the limit of {MAX_ROWS:,}. "
                "Use fewer cells, groups or labels."
            )
        first, second = (side[self.chosen] for side in self.pairs)
        return FlowProgram(self.network, (first, second), self.arcs, goal, self.solver)


def _plan(
    histogram: Histogram,
    network: Network,
    weights: Floats,
    rho: float,
    arcs: Arcs,
    chances: Floats,
) -> RepairPlan:
    kernels = network.kernels(arcs, chances)
    disparity = network.populations.gaps(kernels).worst
    if disparity > rho + ACCURACY:
        raise SolverError(
            f"The solver's plan leaves a total variation of {disparity:.9g}, above rho={rho:g}. "
            "Try another `solver`."
        )
    leaving = np.array([1 - kernel.diagonal() for kernel in kernels])
    return RepairPlan(
        kernels=kernels,
        repaired=push(histogram.distributions, kernels),
        change=float(weights @ joint_tv(histogram, kernels)),
        moved=(histogram.distributions * leaving).sum(axis=1),
        disparity=disparity,
        rho=float(rho),
        weights=weights,
        formulation="flow",
        objective=network.objective(arcs, chances),
    )


def _check_options(rho: float, reference: int | None, parity: Parity, moves: Moves) -> None:
    if moves.blind and reference is not None:
        raise InputError(
            "`blind` conflicts with `reference`: a blind repair moves all groups alike, so it "
            "cannot leave one of them unmoved. Drop one of the two."
        )
    shift = parity.label_shift
    if shift and rho == 0:
        raise InputError(
            f"rho=0 conflicts with label_shift={shift:g}: parity at every base rate would make the "
            f"classes look the same, and erase all signal. Use a rho of about {shift:g} or more."
        )
    if shift and rho < shift:
        warnings.warn(
            f"With rho={rho:g} below label_shift={shift:g}, a group's two classes can differ by at "
            f"most {rho / shift:.3g} in total variation, so no model's balanced accuracy there is "
            f"above {(1 + rho / shift) / 2:.1%}. Raise `rho` or lower `label_shift` to keep more.",
            RepairWarning,
            stacklevel=3,
        )


def _check_populations(populations: Populations, parity: Parity) -> None:
    for group, label in populations.lacking:
        if label >= 0:  # a group with no rows at all is the histogram's to report
            raise LackingLabelError(
                f"Group {group} has no row with label {label}, which {parity.label_option} needs. "
                "Pool that group with another, or compare whole groups.",
                group,
                label,
            )
    groups, _, cells = populations.parts.shape
    sizes = [cells] if parity.strata is None else np.unique_counts(parity.strata).counts.tolist()
    arcs = groups * sum(size**2 for size in sizes)
    if arcs > MAX_ARCS:
        raise LimitError(
            f"These options weigh every move between {cells:,} cells for {groups:,} groups: "
            f"{arcs:,} moves, past the limit of {MAX_ARCS:,}. Use coarser cells."
        )


def _infeasible(
    rho: float, smallest: float, reference: int | None, parity: Parity, moves: Moves
) -> InfeasibleError:
    rules = {"`allowed`": moves.allowed is not None, "`reference`": reference is not None}
    strict = [name for name, is_set in rules.items() if is_set]
    options = strict + ["`blind`"] * moves.blind + parity.options
    shown = math.ceil(smallest * 1e4 - 1e-5) / 1e4  # rounded up, so that it can be typed back
    return InfeasibleError(
        f"No repair reaches rho={rho:g} under {' and '.join(options)}. The smallest rho that can "
        f"be met is {shown:g}. Raise `rho`, or relax {' or '.join(strict)}.",
        min(smallest + ROOM, 1.0),
    )
