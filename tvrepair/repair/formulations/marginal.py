"""The marginal formulation: solve for the repaired distributions `q` alone.

    minimize    sum_s w_s sum_x loss[s, x]
    subject to  loss[s, x] >= Q[s, x] - q[s, x],   sum_x q[s, x] = 1
                lead[p, x] >= q[s, x] - q[t, x],   sum_x lead[p, x] <= rho   for pairs p = (s, t)

All variables are non-negative, and come in the order q, loss, lead.
"""

from dataclasses import replace
from math import comb

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from tvrepair.blocks import distinct_rows
from tvrepair.errors import LimitError, SolverError
from tvrepair.histogram import Floats, pairwise_tv
from tvrepair.lp import Program, Result, Session, Solver
from tvrepair.repair.formulations.layers import Layers
from tvrepair.repair.problem import MASS, Problem

Pairs = NDArray[np.intp]  # (pairs, 2)

MAX_TERMS = 3_000_000  # pairs times cells: the size of the program
MAX_FILL = 400_000_000  # that times groups: the size of a solver's factorization
# The limits apply to merged cells and binding pairs, but past this even finding those is slow.
_SCANNED_TERMS = 500_000_000
# Past this many terms the simplex method stalls on ties, and an interior-point method does not.
_SIMPLEX_TERMS = 2_000
# A pair this near to `rho` is constrained at once, since finding out later costs a whole solve.
_NEAR = 0.8


def all_pairs(groups: int) -> Pairs:
    return np.column_stack(np.triu_indices(groups, 1))


def check_terms(groups: int, pairs: int, cells: int) -> None:
    most = min(MAX_TERMS, MAX_FILL // groups)
    if pairs * cells > most:
        raise LimitError(
            f"{pairs:,} pairs of groups times {cells:,} cells is past the limit of {most:,} for "
            f"{groups:,} groups. Use coarser cells, or pool the groups: by default up to 16 can "
            "have any number of cells. rho=0 takes any size."
        )


def near_pairs(distributions: Floats, rho: float) -> NDArray[np.bool_]:
    """Array (groups, groups), true above the diagonal for the pairs that may come to bind."""
    return np.triu(pairwise_tv(distributions)) > _NEAR * rho


def merged_cells(layers: Layers, distributions: Floats) -> tuple[NDArray[np.intp], Floats]:
    """One cell of each ranking of the groups, and the groups' masses over all cells ranked so.

    Such cells have layers of the same sets, so they act as one.
    """
    groups, cells = distributions.shape
    if comb(groups, 2) * cells > _SCANNED_TERMS:
        check_terms(groups, comb(groups, 2), cells)
    first, merged = distinct_rows(layers.order)
    return first, np.array([np.bincount(merged, row) for row in distributions])


def row_sums(rows: int, length: int) -> sparse.csr_array:
    """The matrix that sums each row of a flattened array (rows, length)."""
    return sparse.kron(sparse.eye_array(rows), np.ones((1, length)), format="csr")


def with_parity(base: Program, groups: int, cells: int, pairs: Pairs, rho: float) -> Program:
    """`base`, whose first variables are `q`, with `lead` and its rows added last.

    The very last rows are the bounds `rho`, one for each pair.
    """
    count, terms = len(pairs), len(pairs) * cells
    each_group = sparse.eye_array(groups, format="csr")
    signs = each_group[pairs[:, 0]] - each_group[pairs[:, 1]]
    differences = sparse.kron(signs, sparse.eye_array(cells), format="csr")
    differences.resize(terms, len(base.cost))
    blocks = [
        [base.matrix, None],
        [differences, -sparse.eye_array(terms)],
        [None, row_sums(count, cells)],
    ]
    return Program(
        np.concatenate([base.cost, np.zeros(terms)]),
        sparse.block_array(blocks, format="csc"),
        np.concatenate([base.row_lower, np.full(terms + count, -np.inf)]),
        np.concatenate([base.row_upper, np.zeros(terms), np.full(count, rho * MASS)]),
        np.concatenate([base.lower, np.zeros(terms)]),
        np.concatenate([base.upper, np.full(terms, np.inf)]),
    )


def _program(problem: Problem, distributions: Floats, pairs: Pairs, rho: float) -> Program:
    groups, cells = distributions.shape
    check_terms(groups, len(pairs), cells)
    masses, each = MASS * distributions, sparse.eye_array(distributions.size)
    lower, upper = np.zeros((2, groups, cells)), np.full((2, groups, cells), np.inf)
    if problem.reference is not None:
        upper[1, problem.reference] = 0  # a group that loses nothing gains nothing
    base = Program(
        np.concatenate([np.zeros(masses.size), np.repeat(problem.weights, cells)]),
        sparse.block_array([[each, each], [row_sums(groups, cells), None]]),
        np.concatenate([masses.ravel(), masses.sum(axis=1)]),
        np.concatenate([np.full(masses.size, np.inf), masses.sum(axis=1)]),
        lower.ravel(),
        upper.ravel(),
    )
    return with_parity(base, groups, cells, pairs, rho)


class MarginalLP:
    """Solves on merged cells and on the pairs that bind, which leaves the optimum as it is."""

    def __init__(self, problem: Problem, solver: Solver) -> None:
        self._problem, self._solver = problem, solver
        self._before = problem.histogram.distributions
        self._layers = Layers(self._before)
        self._cells, self._merged = merged_cells(self._layers, self._before)
        self._constrained = np.zeros((len(self._before),) * 2, bool)
        self._session: Session | None = None

    def program(self, rho: float) -> Program:
        """The whole program: every cell and every pair."""
        return _program(self._problem, self._before, all_pairs(len(self._before)), rho)

    def solve(self, rho: float) -> tuple[Floats, float]:
        """The repaired distributions, and the optimum."""
        repaired, result = self._merged, None
        while True:
            gaps = np.triu(pairwise_tv(repaired))
            if ((gaps > rho) & ~self._constrained).any():
                self._constrained |= near_pairs(repaired, rho)
                self._session = None
            elif result is not None:
                break
            result = self._solve_pairs(np.argwhere(self._constrained), rho)
            repaired = result.primal[: repaired.size].reshape(repaired.shape) / MASS
        top = np.take_along_axis(self._merged.T, self._layers.order[self._cells], axis=1)
        return self._layers.spread(repaired, self._cells, top), result.objective / MASS

    def _solve_pairs(self, pairs: Pairs, rho: float) -> Result:
        interior = self._solver.is_auto and len(pairs) * len(self._cells) > _SIMPLEX_TERMS
        if self._session is None:
            solver = replace(self._solver, backend="cvxpy:CLARABEL") if interior else self._solver
            self._session = Session(_program(self._problem, self._merged, pairs, rho), solver)
        self._session.set_row_bounds(np.arange(-len(pairs), 0), -np.inf, rho * MASS)
        try:
            return self._session.solve()
        except SolverError:
            if not interior:
                raise
            # Slower, but its crossover reaches an accuracy that Clarabel can fall short of.
            fallback = replace(self._solver, backend="highs:ipm")
            self._session = Session(self._session.program, fallback)
            return self._session.solve()
