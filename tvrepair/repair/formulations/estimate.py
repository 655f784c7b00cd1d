"""A quick guess at the optimum for many groups, from a first-order method on the marginal program.

Such a method soon finds which groups end level in each cell and which pairs bind, but would take
very long to make that exact. The layer formulation does the opposite, so it starts from this guess.
"""

import numpy as np
from scipy import sparse

from tvrepair.histogram import Floats, pairwise_tv
from tvrepair.lp import Program, Solver
from tvrepair.repair.barycenter import barycenter
from tvrepair.repair.formulations.marginal import check_terms, near_pairs, row_sums, with_parity
from tvrepair.repair.problem import MASS, ROUNDING

# A rough pass shows which pairs end this near to `rho`, and the fine pass has only those.
_ROUGH, _FINE = 3e-3, 1e-4
_NEAR = 0.93


def estimate(
    before: Floats, weights: Floats, reference: int | None, rho: float, solver: Solver
) -> Floats:
    """Array (groups, cells): nearly the repaired distributions, and not always within `rho`.

    Each is the optimum at `rho = 0`, plus a step that all groups share, plus a step of its own.
    The method converges several times sooner if it can move all groups at once. Steps are in units
    of `rho`, so that the guess is as good at any `rho`.
    """
    from tvrepair.lp.highs import rough_primal

    groups, cells = before.shape
    pairs = np.argwhere(near_pairs(before, rho))
    check_terms(groups, len(pairs), cells)
    common = barycenter(before, weights) if reference is None else before[reference]
    unit = max(rho, ROUNDING)
    # Steps are short, so a mass that is far from the common one need not say how far.
    surplus = MASS * np.clip((before - common).ravel() / unit, -1, 1)

    size, each = before.size, sparse.eye_array(before.size)
    blocks = [  # the variables are the own steps, the shared step and the losses
        [each, sparse.kron(np.ones((groups, 1)), sparse.eye_array(cells)), each],
        [row_sums(groups, cells), None, None],
        [None, row_sums(1, cells), None],
    ]
    most_loss = np.full(before.shape, np.inf)
    if reference is not None:
        most_loss[reference] = 0
    free, balanced = np.full(size + cells, np.inf), np.zeros(groups + 1)
    base = Program(
        np.concatenate([np.zeros(size + cells), np.repeat(weights, cells)]),
        sparse.block_array(blocks),
        np.concatenate([surplus, balanced]),
        np.concatenate([np.full(size, np.inf), balanced]),
        np.concatenate([-free, np.zeros(size)]),
        np.concatenate([free, most_loss.ravel()]),
    )
    for tolerance in (_ROUGH, _FINE):
        program = with_parity(base, groups, cells, pairs, 1.0)
        primal = rough_primal(program, tolerance, solver.seconds_left())
        steps = primal[:size].reshape(before.shape) + primal[size : size + cells]
        guess = common + steps * (unit / MASS)
        pairs = pairs[pairwise_tv(guess)[*pairs.T] > _NEAR * rho]
    return guess
