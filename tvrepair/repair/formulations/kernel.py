"""The kernel formulation: Farokhi's program, built sparsely. The others are tested against it.

`flow[s, x, z]` is the mass `Q[s, x] * K_s(z | x)` that group s sends from cell x to cell z:

    minimize    sum_s w_s sum_zy loss[s, z, y]
    subject to  loss[s, z, y] >= P[s, z, y] - sum_x P_s(y | x) flow[s, x, z]
                sum_z flow[s, x, z] = Q[s, x],   sum_x flow[s, x, z] = q[s, z]
                TV(q[s], q[t]) <= rho, as in the marginal formulation

All variables are non-negative, and come in the order q, flow, loss, lead.
"""

import numpy as np
from scipy import sparse

from tvrepair.errors import LimitError
from tvrepair.histogram import Floats
from tvrepair.lp import Program, Session, Solver
from tvrepair.repair.formulations.layers import Layers
from tvrepair.repair.formulations.marginal import all_pairs, check_terms, row_sums, with_parity
from tvrepair.repair.problem import MASS, Problem
from tvrepair.weighted import divide

MAX_COEFFICIENTS = 20_000_000


def _program(problem: Problem) -> Program:
    histogram, weights, reference = problem.histogram, problem.weights, problem.reference
    groups, cells = histogram.distributions.shape
    counts = histogram.counts.reshape(groups, cells, -1)
    labels = counts.shape[2]
    if groups * cells**2 * (labels + 2) > MAX_COEFFICIENTS:
        raise LimitError(
            f"formulation='kernel' would need {groups * cells**2 * (labels + 2):,} coefficients, "
            f"past the limit of {MAX_COEFFICIENTS:,}. formulation='auto' finds the same optimum."
        )
    pairs = all_pairs(groups)
    check_terms(groups, len(pairs), cells)
    masses = MASS * histogram.distributions
    in_cell = counts.sum(axis=2, keepdims=True)
    label_shares = divide(counts, in_cell)
    joint = (masses[:, :, None] * label_shares).transpose(0, 2, 1).ravel()

    def arrivals(carried: Floats) -> sparse.csr_array:
        """What reaches each cell, if a unit from cell x of group s carries `carried[s, x, :]`."""
        by_group = sparse.block_diag([sparse.csr_array(part.T) for part in carried])
        return sparse.kron(by_group, sparse.eye_array(cells), format="csr")

    blocks = [
        [None, row_sums(masses.size, cells), None],
        [-sparse.eye_array(masses.size), arrivals(np.ones_like(in_cell)), None],
        [None, arrivals(label_shares), sparse.eye_array(joint.size)],
    ]
    most_flow = np.full((groups, cells, cells), np.inf)
    if reference is not None:
        most_flow[reference, ~np.eye(cells, dtype=bool)] = 0
    fixed = np.concatenate([masses.ravel(), np.zeros(masses.size)])
    free = np.zeros(masses.size + most_flow.size)
    unbounded = np.full(joint.size, np.inf)
    base = Program(
        np.concatenate([free, np.repeat(weights, labels * cells)]),
        sparse.block_array(blocks),
        np.concatenate([fixed, joint]),
        np.concatenate([fixed, unbounded]),
        upper=np.concatenate([np.full(masses.size, np.inf), most_flow.ravel(), unbounded]),
    )
    return with_parity(base, groups, cells, pairs, 0.0)


class KernelLP:
    """Only `q` is kept from a solve: the program's own kernels move rows anywhere at all."""

    def __init__(self, problem: Problem, solver: Solver) -> None:
        self._distributions = problem.histogram.distributions
        self._session = Session(_program(problem), solver)

    def program(self, rho: float) -> Program:
        groups = len(self._distributions)
        pair_rows = slice(-(groups * (groups - 1) // 2), None)
        self._session.set_row_bounds(pair_rows, -np.inf, rho * MASS)
        return self._session.program

    def solve(self, rho: float) -> tuple[Floats, float]:
        """The repaired distributions, and the optimum."""
        self.program(rho)
        result, before = self._session.solve(), self._distributions
        repaired = result.primal[: before.size].reshape(before.shape) / MASS
        layers = Layers(before)
        spread = layers.spread(repaired, np.arange(before.shape[1]), layers.top)
        return spread, result.objective / MASS
