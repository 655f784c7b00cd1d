"""Plans without a lottery: all rows of a cell and group get the same output.

The cells are thin slices of a score. The linear program sees only *blocks* of them, large enough
that their counts are not noise. A block that it divides between outputs is then cut at a score,
with the higher slices going to the higher output.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from tvrepair.errors import InfeasibleError
from tvrepair.histogram import Floats, Histogram
from tvrepair.repair.cuts import Cuts
from tvrepair.repair.flow.network import Network
from tvrepair.repair.moves import Moves, means_by
from tvrepair.repair.parity import Parity
from tvrepair.repair.plan import RepairPlan
from tvrepair.repair.populations import Indices, Kernels, gather, kernel_to

# Whole cells seldom meet `rho` exactly. A plan may be this far above it.
TOLERANCE = 0.02
# A plan that is met only by pooling outputs must keep this share of the linear program's variety.
_LEAST_VARIETY = 0.5

Solve = Callable[[Histogram, Moves, Sequence[float]], list[RepairPlan]]


@dataclass(frozen=True, eq=False)
class Slices:
    """Each cell's block and score. The cells of a block have the same home.

    A higher score never gets a lower output within a block or, if `monotone`, within a stratum.
    """

    blocks: Indices
    scores: Floats
    monotone: bool = False


def solve_deterministic(
    histogram: Histogram,
    rhos: Sequence[float],
    slices: Slices,
    solve: Solve,
    *,
    reference: int | None,
    parity: Parity,
    moves: Moves,
) -> list[RepairPlan]:
    """For each of `rhos` a plan whose kernels hold only zeros and ones, within `TOLERANCE` of it.

    `solve` gives the optimal plans for the blocks, under the same `reference` and `parity`.

    Raises
    ------
    InfeasibleError
        If no such plan is found. It has a larger `rho` for which one is.
    """
    coarse = _on_blocks(histogram, moves, slices.blocks)
    optima = solve(*coarse, rhos)
    if not optima:
        return []
    network = Network(histogram, parity, moves, optima[0].weights, reference)
    plans = []
    for optimum in optima:
        if (plan := _rounded(network, slices, optimum)) is None:
            works = _least_rho(
                optimum.rho, lambda rho: _rounded(network, slices, solve(*coarse, [rho])[0])
            )
            raise _impossible(optimum.rho, works, parity, slices.monotone)
        plans.append(plan)
    return plans


def _on_blocks(histogram: Histogram, moves: Moves, blocks: Indices) -> tuple[Histogram, Moves]:
    masses = histogram.cell_counts.sum(axis=0)
    homes = moves.cell_homes(histogram)[np.unique(blocks, return_index=True)[1]]
    is_square = np.array_equal(homes, np.arange(len(homes)))
    moves = replace(moves, homes=None if is_square else homes)
    if moves.outcomes is not None:
        moves = replace(moves, outcomes=means_by(blocks, moves.cell_outcomes(histogram), masses))
    points = None if histogram.points is None else means_by(blocks, histogram.points, masses)
    return Histogram(gather(histogram.counts, blocks), points), moves


def _rounded(network: Network, slices: Slices, optimum: RepairPlan) -> RepairPlan | None:
    """A deterministic plan near the `optimum`, or None if none is found."""
    homes = network.homes
    kernels = [kernel[slices.blocks] for kernel in optimum.kernels[: len(network.supply)]]
    levels = means_by(homes, slices.scores, network.weighted.sum(axis=0))
    ranked = np.lexsort((levels, network.output_strata))
    chains = network.strata if slices.monotone else slices.blocks
    order = np.lexsort((slices.scores, chains, network.strata))
    targets = _cut_in_order(network, kernels, chains, order, ranked)

    aim = np.vstack(
        [masses @ kernel for masses, kernel in zip(network.masses, kernels, strict=True)]
    )
    for stratum in range(network.strata.max() + 1):
        cells = order[network.strata[order] == stratum]
        outputs = ranked[network.output_strata[ranked] == stratum]
        cuts = Cuts(network, cells, chains[cells], outputs, targets[:, cells], aim[:, outputs])
        targets[:, cells] = cuts.adjusted(optimum.rho, TOLERANCE)

    (nodes,) = (targets != homes).ravel().nonzero()
    arcs = nodes * network.outputs + targets.ravel()[nodes]
    plan = network.plan(optimum.rho, arcs, np.ones(len(arcs)))
    sizes = network.histogram.sizes
    kept, planned = (_variety(sizes @ candidate.repaired, network) for candidate in (plan, optimum))
    if plan.disparity > plan.rho + TOLERANCE or kept < _LEAST_VARIETY * planned:
        return None
    if not network.moves.permits(homes, targets).all():
        return None
    return replace(plan, formulation=optimum.formulation)


def _cut_in_order(
    network: Network, kernels: Kernels, chains: Indices, order: Indices, ranked: Indices
) -> Indices:
    """Array (kernels, cells): outputs that rise along each chain, in the shares of the kernels."""
    starts = np.r_[True, np.diff(chains[order]) != 0]
    chain = np.cumsum(starts) - 1
    members = kernel_to(chain, chain[-1] + 1).T
    parts = network.parity.on_inputs(network.homes).parts(network.histogram.counts)
    compared = parts.reshape(len(kernels), -1, network.cells).sum(axis=1)[:, order]
    targets = np.empty(compared.shape, np.intp)
    for kernel, masses, kernel_targets in zip(kernels, compared, targets, strict=True):
        # With a little mass, a cell that held no row follows the plan too, and new rows with it.
        masses = masses + 1e-4 * masses.mean()
        shares = sparse.csr_array(members @ (kernel[order] * masses[:, None]).tocsr()[:, ranked])
        shares.sort_indices()
        entry = np.cumsum(shares.data).searchsorted(np.cumsum(masses) - masses / 2)
        entry = entry.clip(shares.indptr[chain], shares.indptr[chain + 1] - 1)
        kernel_targets[order] = ranked[shares.indices[entry]]
    return targets


def _variety(masses: Floats, network: Network) -> float:
    """The chance that two rows of one stratum get different outputs."""
    totals = np.bincount(network.output_strata, masses)[network.output_strata]
    held = masses > 0
    return float(masses[held] @ (1 - masses[held] / totals[held]) / masses.sum())


def _least_rho(failed: float, attempt: Callable[[float], RepairPlan | None]) -> float:
    """A `rho` in hundredths that works, just above one that does not. At 1 nothing need move."""
    low, high = math.floor(100 * failed), 100
    while high - low > 1:
        middle = low + math.ceil((high - low) / 4)  # the answer is usually near
        if attempt(middle / 100) is None:
            low = middle
        else:
            high = middle
    return high / 100


def _impossible(rho: float, works: float, parity: Parity, monotone: bool) -> InfeasibleError:
    cause = "too many rows are equal or share a score, and so an output; or a group is too small"
    if monotone and parity.needs_labels and parity.constraint != "equal_opportunity":
        cause += f"; or {parity.label_option} needs a higher score to get a lower output"
    return InfeasibleError(
        f"No deterministic repair comes within {TOLERANCE:g} of rho={rho:g}: {cause}. It works "
        f"with rho={works:g}. Raise `rho`, pool small groups with `groups`, or turn "
        "`deterministic` off.",
        works,
    )
