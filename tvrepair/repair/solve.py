"""From a histogram to a plan."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from tvrepair.errors import InputError, check_choice
from tvrepair.histogram import Floats, Histogram
from tvrepair.lp import Program, Solver, SolverLike
from tvrepair.repair.barycenter import barycenter
from tvrepair.repair.flow.search import final_program, solve_flow
from tvrepair.repair.formulations.layers import MASK_GROUPS
from tvrepair.repair.formulations.optimum import FORMULATIONS, optimum
from tvrepair.repair.kernels import frontier_kernels
from tvrepair.repair.moves import Moves
from tvrepair.repair.parity import Parity
from tvrepair.repair.plan import RepairPlan
from tvrepair.repair.problem import (
    Problem,
    checked_problem,
    checked_rho,
    is_within,
    moved_shares,
    two_groups,
    worst_tv,
)

_WHOLE_GROUPS, _ANY_MOVE = Parity(), Moves()


def solve_repair(
    histogram: Histogram,
    rho: float = 0.0,
    *,
    weights: str | ArrayLike = "size",
    reference: int | None = None,
    solver: SolverLike = "auto",
    formulation: str = "auto",
    parity: Parity = _WHOLE_GROUPS,
    moves: Moves = _ANY_MOVE,
) -> RepairPlan:
    """The least change to a histogram that brings all its groups within `rho` of each other.

        minimize  sum_s w_s TV(P~_s, P_s)   subject to  TV(Q~_s, Q~_t) <= rho  for all s < t

    `P_s` is group s's distribution over cells and labels, and `Q_s` that over cells. A tilde marks
    what they become under the group's kernel, which never reads the label. If the histogram has
    points, the moved rows travel the least squared distance.

    Parameters
    ----------
    histogram : Histogram
    rho : float
        The largest total variation allowed between two groups, from 0 to 1.
    weights : "size", "equal" or array (groups,)
        The `w_s`. Of two groups only the lighter moves, and equal weights split the move evenly.
    reference : int, optional
        The index of a group that never moves.
    solver : str, Backend or Solver
        `"auto"`, `"highs"`, `"highs:ipm"`, `"scipy"`, `"cvxpy"`, `"cvxpy:NAME"` or your own back
        end. `tvrepair.lp.Solver(name, time_limit=seconds)` adds a time limit.
    formulation : "auto", "kernel", "marginal", "layer" or "flow"
        All give the same `change`. The default picks the fastest.
    parity, moves : Parity, Moves
        Other populations to compare, and other costs or rules for moves. These need "flow".

    Raises
    ------
    SolverError
        If the solver fails, runs out of time or is inaccurate. There is never a partial plan.

    Examples
    --------
    >>> plan = solve_repair(Histogram([[60, 30, 10], [2, 3, 5]]), rho=0.1)
    >>> round(plan.disparity, 6), plan.moved.round(6).tolist()
    (0.1, [0.0, 0.3])
    """
    problem = checked_problem(histogram, weights, reference, parity, moves)
    return solve_problem(problem, [rho], solver, formulation)[0]


def solve_frontier(
    histogram: Histogram,
    rhos: Iterable[float],
    *,
    weights: str | ArrayLike = "size",
    reference: int | None = None,
    solver: SolverLike = "auto",
    formulation: str = "auto",
    parity: Parity = _WHOLE_GROUPS,
    moves: Moves = _ANY_MOVE,
) -> list[RepairPlan]:
    """`solve_repair` at each of `rhos`, in their order.

    The layers, the program, its columns and its basis are shared, and so is the transport of a
    group whose move only changes in length.
    """
    problem = checked_problem(histogram, weights, reference, parity, moves)
    return solve_problem(problem, rhos, solver, formulation)


def solve_problem(
    problem: Problem, rhos: Iterable[float], solver: SolverLike, formulation: str
) -> list[RepairPlan]:
    if isinstance(rhos, str) or not np.iterable(rhos):
        raise InputError(f"`rhos` must be a sequence of numbers; got {rhos!r}.")
    rhos = [checked_rho(rho) for rho in rhos]
    solver = Solver.start(solver)
    if _needs_flow(formulation, problem) and rhos:
        return solve_flow(problem, rhos, solver)

    histogram, weights = problem.histogram, problem.weights
    distinct = sorted(set(rhos))  # each solve starts from its neighbour's
    optima = _optima(problem, distinct, formulation, solver)
    kernels = frontier_kernels(histogram, optima, solver)
    solver.seconds_left()
    plans = {}
    for rho, repaired, solved in zip(distinct, optima, kernels, strict=True):
        moved = moved_shares(histogram.distributions, repaired)
        change = float(weights @ moved)
        plans[rho] = RepairPlan(
            kernels=solved,
            repaired=repaired,
            change=change,
            moved=moved,
            disparity=worst_tv(repaired),
            rho=rho,
            weights=weights,
            formulation=_method(formulation, histogram, rho, solver),
            objective=change,
        )
    return [plans[rho] for rho in rhos]


def repair_program(
    histogram: Histogram,
    rho: float = 0.0,
    *,
    formulation: str = "marginal",
    weights: str | ArrayLike = "size",
    reference: int | None = None,
    parity: Parity = _WHOLE_GROUPS,
    moves: Moves = _ANY_MOVE,
) -> Program:
    """The linear program of the "kernel", "marginal", "layer" or "flow" formulation.

    Each group's mass is scaled to a million, so the optimum is a million times the plan's `change`.
    The first `groups * cells` variables of the kernel and marginal programs are the repaired
    masses. Past four groups, the layer program holds the columns that its optimum needed.
    So does the flow program, whose costs have a scale of their own.
    """
    check_choice("formulation", formulation, [*FORMULATIONS, "flow"])
    problem, rho = checked_problem(histogram, weights, reference, parity, moves), checked_rho(rho)
    if _needs_flow(formulation, problem):
        return final_program(problem, rho)
    return FORMULATIONS[formulation](problem, Solver()).program(rho)


def _needs_flow(formulation: str, problem: Problem) -> bool:
    check_choice("formulation", formulation, ["auto", *FORMULATIONS, "flow"])
    if problem.parity.is_plain and problem.moves.is_plain:
        return formulation == "flow"
    if formulation in FORMULATIONS:
        raise InputError(
            f"formulation={formulation!r} covers only demographic parity between whole groups, "
            "with objective='tv' and every move allowed. Use formulation='auto' or 'flow'."
        )
    return True


def _method(formulation: str, histogram: Histogram, rho: float, solver: Solver) -> str:
    """The fastest method. A named solver is given a program unless that would be huge."""
    groups = histogram.n_groups
    if formulation != "auto":
        return formulation
    if rho == 0 and (solver.is_auto or groups > MASK_GROUPS):
        return "barycenter"
    if groups == 2 and solver.is_auto:
        return "two-group"
    # With far fewer cells than groups, so many pairs tie that generating layers stalls.
    if groups <= MASK_GROUPS or (solver.is_auto and 2 * histogram.n_cells >= groups):
        return "layer"
    return "marginal"


def _optima(problem: Problem, rhos: list[float], formulation: str, solver: Solver) -> list[Floats]:
    """The repaired distributions at each of `rhos`. Those that need a program share one."""
    histogram, weights, reference = problem.histogram, problem.weights, problem.reference
    before, groups = histogram.distributions, histogram.n_groups
    optima, lp = [], None
    for rho in rhos:
        method = _method(formulation, histogram, rho, solver)
        if is_within(before, rho):
            repaired = before.copy()
        elif method in FORMULATIONS:
            lp = lp or FORMULATIONS[method](problem, solver)
            repaired = optimum(lp, problem, rho)
        elif groups == 2:
            repaired = two_groups(problem, 1 - rho / worst_tv(before))
        else:
            common = barycenter(before, weights) if reference is None else before[reference]
            repaired = np.tile(common, (groups, 1))
        optima.append(repaired)
    return optima
