"""What a locally private kernel does to disparate impact and to utility, against `epsilon`."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from tvrepair.bounds.certificate import Certificate, certify
from tvrepair.bounds.checks import numbers
from tvrepair.bounds.utility import utility_bound
from tvrepair.histogram import Floats, Histogram
from tvrepair.repair.privacy import PrivateKernel, private_kernel, shuffled_share


def private_impact_bound(epsilon: ArrayLike, n_cells: int = 2, tv: ArrayLike = 1.0) -> Floats:
    """The most disparate impact after randomized response on groups that are `tv` apart.

    This is `tv * (e^epsilon - 1) / (e^epsilon + n_cells - 1)`. With the default `n_cells` it is
    `tv * tanh(epsilon / 2)`, which holds for every private kernel that the groups share.
    """
    shuffled = shuffled_share(numbers(epsilon, "epsilon", 0), numbers(n_cells, "n_cells", 1))
    return numbers(tv, "tv", 0, 1) * (1 - shuffled)


def private_utility_bound(epsilon: ArrayLike, n_cells: int = 2, loss_range: float = 1.0) -> Floats:
    """The most that randomized response changes any model's expected loss, on any data.

    This is `loss_range` times the share of rows moved, `(n_cells - 1) / (e^epsilon + n_cells - 1)`.
    """
    shuffled = shuffled_share(numbers(epsilon, "epsilon", 0), numbers(n_cells, "n_cells", 1))
    return numbers(loss_range, "loss_range", 0) * shuffled * (1 - 1 / n_cells)


def epsilon_for_rho(rho: ArrayLike, n_cells: int = 2, tv: ArrayLike = 1.0) -> Floats:
    """The largest `epsilon` whose `private_impact_bound` is at most `rho`; infinite if any is."""
    rho, tv = numbers(rho, "rho", 0, 1), numbers(tv, "tv", 0, 1)
    cells = numbers(n_cells, "n_cells", 1)
    binding = rho < tv
    return np.where(binding, np.log1p(cells * rho / np.where(binding, tv - rho, 1)), np.inf)[()]


def certify_private(
    counts: ArrayLike,
    kernel: PrivateKernel,
    *,
    squares: ArrayLike | None = None,
    confidence: float = 0.95,
) -> Certificate:
    """`certify` for a private kernel that all groups share, with a smaller margin.

    The kernel sends the other cells to its targets, and then shrinks every total variation by a
    known factor. So only the first step needs a certificate, and the margin shrinks as well.
    """
    gathering = [replace(kernel, epsilon=np.inf)] * Histogram(counts).n_groups
    found = certify(counts, gathering, squares=squares, confidence=confidence)
    factor = kernel.contraction
    return replace(
        found,
        bound=factor * found.bound,
        observed=factor * found.observed,
        gaps=replace(found.gaps, tv=factor * found.gaps.tv),
        margins=factor * found.margins,
    )


@dataclass(frozen=True, eq=False)
class PrivacyCurve:
    """For each `epsilon`: the bounds for every model on one histogram, and the share moved."""

    epsilon: Floats
    disparate_impact: Floats
    utility_degradation: Floats
    moved: Floats


def privacy_curve(
    counts: ArrayLike, epsilons: ArrayLike, mechanism: str = "randomized_response"
) -> PrivacyCurve:
    """Push `counts` (groups, cells[, labels]) exactly through a mechanism at each `epsilon`.

    "fewest_moves" is tuned to these very counts, so its curve is the best that a private kernel
    can do for them. That is private only if they are public.
    """
    histogram, epsilons = Histogram(counts), numbers(epsilons, "epsilons", 0).ravel()
    pooled = histogram.shares @ histogram.distributions
    figures = []
    for epsilon in epsilons:
        kernel = private_kernel(mechanism, pooled, epsilon)
        impact = Histogram(histogram.distributions @ kernel).disparity
        utility = utility_bound(histogram.counts, [kernel] * histogram.n_groups)
        figures.append((impact, utility, pooled @ kernel.move_chance()))
    return PrivacyCurve(epsilons, *np.array(figures).T)
