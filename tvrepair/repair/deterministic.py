"""Plans without a lottery: all rows of a cell and group get the same output.

The cells are thin slices of a score. The linear program sees only *blocks* of them, large enough
that their counts are not noise. A block that it divides between outputs is then cut at a score,
with the higher slices going to the higher output.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from warnings import catch_warnings

import numpy as np
from scipy import sparse

from tvrepair.errors import InfeasibleError, RepairWarning
from tvrepair.histogram import Floats, Histogram
from tvrepair.repair.cuts import Cuts
from tvrepair.repair.flow.network import Network
from tvrepair.repair.moves import Moves, means_by
from tvrepair.repair.parity import Parity
from tvrepair.repair.plan import RepairPlan
from tvrepair.repair.populations import Indices, Kernels, gather, kernel_to
from tvrepair.repair.problem import Problem

# Whole cells seldom meet `rho` exactly. A plan may be this far above it.
TOLERANCE = 0.02
# A plan that is met only by pooling outputs must keep this share of the linear program's variety.
_LEAST_VARIETY = 0.5
# Neighbouring outputs may stand for unlike classes. If lots may serve instead, pooling those must
# keep this share of what the outputs tell of the label.
_LEAST_TOLD = 0.85
_MARGIN = 0.001
_DUST = 1e-6  # a piece of a cell that only rounding has made

Solve = Callable[[Histogram, Moves, Sequence[float]], list[RepairPlan]]


@dataclass(frozen=True, eq=False)
class Slices:
    """Each cell's block and score. The cells of a block have the same home.

    A higher score never gets a lower output within a block or, if `monotone`, within a stratum.
    If they `may_collapse`, any number of outputs may be pooled.
    """

    blocks: Indices
    scores: Floats
    monotone: bool = False
    may_collapse: bool = False


def solve_deterministic(
    problem: Problem, rhos: Sequence[float], slices: Slices, solve: Solve, or_lots: bool = False
) -> list[RepairPlan]:
    """For each of `rhos` a plan whose kernels hold only zeros and ones, within `TOLERANCE` of it.

    `solve` gives the optimal plans for the blocks, under the same `reference` and `parity`. With
    `or_lots`, a plan that cannot do without lots draws them for as few cells as it can.

    Raises
    ------
    InfeasibleError
        If no such plan is found. It has a larger `rho` for which one is.
    """
    coarse = _on_blocks(problem.histogram, problem.moves, slices.blocks)
    optima = solve(*coarse, rhos)
    if not optima:
        return []
    network = Network(problem._replace(weights=optima[0].weights))

    def near(optimum: RepairPlan) -> RepairPlan:
        if (plan := _rounded(network, slices, optimum, or_lots)) is not None:
            return plan
        if or_lots:
            return _with_lots(network, slices, optimum)
        works = _least_rho(
            optimum.rho, lambda rho: _rounded(network, slices, solve(*coarse, [rho])[0])
        )
        raise _impossible(optimum.rho, works, problem.parity, slices.monotone)

    plans = list(map(near, optima))
    # Whole cells overshoot a little, so a second try aims lower by more than that.
    over = [at for at, plan in enumerate(plans) if 0 < plan.rho < plan.disparity - _DUST]
    if not (or_lots and over):
        return plans
    lower = [max(3 * plans[at].rho - 2 * plans[at].disparity - _MARGIN, 0) for at in over]
    with suppress(InfeasibleError), catch_warnings(action="ignore", category=RepairWarning):
        for at, optimum in zip(over, solve(*coarse, lower), strict=True):
            if (plan := near(optimum)).disparity <= plans[at].rho:
                plans[at] = replace(plan, rho=plans[at].rho)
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


def _rounded(
    network: Network, slices: Slices, optimum: RepairPlan, or_lots: bool = False
) -> RepairPlan | None:
    """A deterministic plan near the `optimum`, or None if none is found."""
    kernels = [kernel[slices.blocks] for kernel in optimum.kernels[: len(network.supply)]]
    chains, order, ranked = _orders(network, slices)
    targets = _cut_in_order(network, kernels, chains, order, ranked)[0]

    aim = np.vstack(
        [masses @ kernel for masses, kernel in zip(network.masses, kernels, strict=True)]
    )
    for stratum in range(network.strata.max() + 1):
        cells = order[network.strata[order] == stratum]
        outputs = ranked[network.output_strata[ranked] == stratum]
        cuts = Cuts(network, cells, chains[cells], outputs, targets[:, cells], aim[:, outputs])
        targets[:, cells] = cuts.adjusted(optimum.rho, TOLERANCE)

    plan = _plan(network, optimum, [kernel_to(row, network.outputs) for row in targets])
    sizes = network.histogram.sizes
    kept, planned = (_variety(sizes @ candidate.repaired, network) for candidate in (plan, optimum))
    keeps_enough = kept >= _LEAST_VARIETY * planned
    if or_lots and network.outcomes.shape[1] > 2:
        keeps_enough &= _told(network, plan.kernels) >= _LEAST_TOLD * _told(network, kernels)
    return plan if _serves(network, plan) and (keeps_enough or slices.may_collapse) else None


def _with_lots(network: Network, slices: Slices, optimum: RepairPlan) -> RepairPlan:
    """A plan with lots only at the cuts, and only in the groups that whole cells would leave far
    from the `optimum`. If the order of the scores is what fails, it is the `optimum` itself."""
    kernels = [kernel[slices.blocks] for kernel in optimum.kernels[: len(network.supply)]]
    targets, divided = _cut_in_order(network, kernels, *_orders(network, slices))
    chosen = []
    for masses, row, lots in zip(network.masses, targets, divided, strict=True):
        whole = kernel_to(row, network.outputs)
        stray = abs(masses @ (whole - lots)).sum(axis=1).max() / 2
        chosen.append(whole if stray <= TOLERANCE / 2 else lots)
    plan = _plan(network, optimum, chosen)
    return plan if _serves(network, plan) else _plan(network, optimum, kernels)


def _plan(network: Network, optimum: RepairPlan, kernels: Kernels) -> RepairPlan:
    arcs = sparse.vstack(kernels, format="coo")
    moves = arcs.col != network.homes[arcs.row % network.cells]
    numbers = arcs.row[moves].astype(np.intp) * network.outputs + arcs.col[moves]
    plan = network.plan(optimum.rho, numbers, arcs.data[moves])
    return replace(plan, formulation=optimum.formulation)


def _serves(network: Network, plan: RepairPlan) -> bool:
    cells, targets = sparse.vstack(plan.kernels).nonzero()
    is_lawful = network.moves.permits(network.homes[cells % network.cells], targets).all()
    return bool(is_lawful and plan.disparity <= plan.rho + TOLERANCE)


def _orders(network: Network, slices: Slices) -> tuple[Indices, Indices, Indices]:
    """Each cell's chain, the cells along their chains, and the outputs from low to high."""
    levels = means_by(network.homes, slices.scores, network.weighted.sum(axis=0))
    chains = network.strata if slices.monotone else slices.blocks
    order = np.lexsort((slices.scores, chains, network.strata))
    return chains, order, np.lexsort((levels, network.output_strata))


def _cut_in_order(
    network: Network, kernels: Kernels, chains: Indices, order: Indices, ranked: Indices
) -> tuple[Indices, Kernels]:
    """Outputs that rise along each chain, in the shares of the kernels: as an array (kernels,
    cells) for whole cells, and as kernels that divide each cell in which a cut falls."""
    starts = np.r_[True, np.diff(chains[order]) != 0]
    chain = np.cumsum(starts) - 1
    members = kernel_to(chain, chain[-1] + 1).T
    parts = network.parity.on_inputs(network.homes).parts(network.histogram.counts)
    compared = parts.reshape(len(kernels), -1, network.cells).sum(axis=1)[:, order]
    targets, divided = np.empty(compared.shape, np.intp), []
    for kernel, masses, kernel_targets in zip(kernels, compared, targets, strict=True):
        # With a little mass, a cell that held no row follows the plan too, and new rows with it.
        masses = masses + 1e-7 * masses.mean()
        shares = sparse.csr_array(members @ (kernel[order] * masses[:, None]).tocsr()[:, ranked])
        shares.sort_indices()
        ends, cuts = np.cumsum(masses), np.cumsum(shares.data)
        edges = np.union1d(ends, cuts)
        widths = np.diff(edges, prepend=0)
        # The middle of each cell, and then of each piece into which the cuts divide the cells.
        middles = np.r_[ends - masses / 2, edges - widths / 2]
        cells = ends.searchsorted(middles).clip(max=len(ends) - 1)
        firsts, lasts = shares.indptr[chain[cells]], shares.indptr[chain[cells] + 1] - 1
        outputs = ranked[shares.indices[cuts.searchsorted(middles).clip(firsts, lasts)]]
        kernel_targets[order], cells = outputs[: len(ends)], cells[len(ends) :]
        widths[widths < _DUST * masses[cells]] = 0
        chances = widths / np.bincount(cells, widths)[cells]
        divided.append(
            sparse.csr_array((chances, (order[cells], outputs[len(ends) :])), kernel.shape)
        )
        divided[-1].eliminate_zeros()
    return targets, divided


def _variety(masses: Floats, network: Network) -> float:
    """The chance that two rows of one stratum get different outputs."""
    totals = np.bincount(network.output_strata, masses)[network.output_strata]
    held = masses > 0
    return float(masses[held] @ (1 - masses[held] / totals[held]) / masses.sum())


def _told(network: Network, kernels: Kernels) -> float:
    """The variance of the rows' outcomes that their outputs explain."""
    centred = network.outcomes - network.weighted.sum(axis=0) @ network.outcomes
    flows = sparse.vstack(kernels[: len(network.weighted)]).T * network.weighted.ravel()
    centred = np.tile(centred, (len(network.weighted), 1))
    return float(np.square(flows @ centred).sum(axis=1) @ (1 / flows.sum(axis=1).clip(1e-300)))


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
