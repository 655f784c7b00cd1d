"""The exact worst case against plain cvxpy models, and the closed forms against a loop."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from benchmarks.case import Case, Contest
from tvrepair import transfer

BUDGETS = {"variance": 0.5, "tv": 0.1, "norm": 0.3, "label": 0.1}


def _close(ours: Any, peer: Any, tolerance: float = 1e-5) -> None:
    np.testing.assert_allclose(ours, peer, atol=tolerance)


def _cvxpy_rate(
    source: np.ndarray, score: np.ndarray, budget: float, shift: str, conditional: bool
) -> float:
    """One group's highest mean score. A true-positive rate is linear in a scaled target."""
    import cvxpy as cp

    cells, chances = source.sum(axis=1), source[:, 1] / source.sum(axis=1)
    if shift == "label":
        base = cp.Variable(2, nonneg=True)
        within = [cp.sum(base) == 1, cp.abs(base - source.sum(axis=0)) <= budget]
        return cp.Problem(cp.Maximize(score @ (source / source.sum(axis=0)) @ base), within).solve()
    target = cp.Variable(len(cells), nonneg=True)
    scale = cp.Variable(nonneg=True) if conditional else 1
    change = target - scale * cells
    if shift == "tv":
        within = [cp.norm1(change) <= 2 * budget * scale]
    elif shift == "variance":
        within = [cp.norm(change / np.sqrt(cells)) <= np.sqrt(budget) * scale]
    else:
        within = [cp.norm(cp.multiply(np.sqrt(chances), change)) <= budget * scale]
    within.append(cp.sum(target) == scale)
    if conditional:
        within.append(chances @ target == 1)
    gain = chances * score if conditional else score
    return cp.Problem(cp.Maximize(gain @ target), within).solve()


def _worst_case(
    shift: str, cells: int, groups: int = 2, constraint: str = "demographic_parity"
) -> Contest:
    import cvxpy  # noqa: F401  (so that the peer is not charged for the import)

    random = np.random.default_rng(0)
    source = random.dirichlet(np.full(2 * cells, 2.0), groups).reshape(groups, cells, 2)
    policy = random.random((groups, cells))
    # The norm of a distribution falls with its number of cells, so its budget does too.
    budget = BUDGETS[shift] / (np.sqrt(cells) if shift == "norm" else 1)
    conditional = constraint == "equal_opportunity"

    def peer() -> float:
        ends = [
            [sign * _cvxpy_rate(masses, sign * row, budget, shift, conditional) for sign in (-1, 1)]
            for masses, row in zip(source, policy, strict=True)
        ]
        corners = np.stack(np.meshgrid(*ends))
        return sum(np.abs(a - b) for a, b in combinations(corners, 2)).max()

    def check(worst: transfer.WorstCase, value: float) -> None:
        _close(worst.disparity, value, 1e-5 * groups**2)
        rates = transfer.group_rates(worst.target, policy, constraint=constraint)
        _close(transfer.disparity(rates), worst.disparity, 1e-6)
        assert transfer.measure_shift(source, worst.target, shift).max() <= budget + 1e-9

    ours = partial(transfer.worst_case, source, policy, budget, shift, constraint=constraint)
    return Contest(ours, peer, check)


def _covariate(a: float, b: float) -> float:
    return abs(a - b) + (a * (1 - a) * 0.1) ** 0.5 + (b * (1 - b) * 0.1) ** 0.5


def _label(a: float, b: float) -> float:
    return abs(a * (0.3 + 0.7 / 4) - b * (0.6 + 0.4 / 4)) + 0.1 * 0.75 * (a + b)


def _interval(a: float, b: float) -> float:
    return max(a - b / 2, b - a / 2)


GRIDS: dict[str, tuple[Callable[[np.ndarray], Any], Callable[[float, float], float]]] = {
    "covariate-shift": (lambda grid: transfer.covariate_shift_bound(grid, 0.1), _covariate),
    "label-shift": (
        lambda grid: transfer.label_shift_bound(grid, grid / 4, [0.3, 0.6], 0.1),
        _label,
    ),
    "interval": (lambda grid: transfer.interval_bound(grid / 2, grid), _interval),
}


def _grid(name: str, side: int) -> Contest:
    bound, formula = GRIDS[name]
    grid = np.random.default_rng(0).random((side, side, 2))
    rows = grid.tolist()
    return Contest(
        lambda: bound(grid),
        lambda: [[formula(*rates) for rates in row] for row in rows],
        partial(_close, tolerance=1e-12),
    )


def _geometric(side: int) -> Contest:
    random = np.random.default_rng(0)
    source, grid = random.random((2, 50, 2)) + 0.1, random.random((side, side, 2, 50))
    return Contest(
        lambda: transfer.geometric_bound(source, grid, 0.02),
        lambda: [[transfer.geometric_bound(source, each, 0.02) for each in row] for row in grid],
        partial(_close, tolerance=1e-12),
    )


def cases(quick: bool) -> Iterator[Case]:
    usual, side = (30, 10) if quick else (1_000, 100)
    for shift in ("variance", "tv"):
        for cells in [usual] if quick else [100, usual, 10_000, 100_000]:
            yield Case(
                f"worst case, {shift} budget, {cells:,} cells",
                "cvxpy",
                partial(_worst_case, shift, cells),
                target=10 if cells >= 1_000 else None,
                series=f"worst case, {shift} budget",
                axis="cells",
                size=cells,
            )
    for shift in ("norm", "label"):
        name = f"worst case, {shift} budget, {usual:,} cells"
        yield Case(name, "cvxpy", partial(_worst_case, shift, usual), target=1)
    for shift in ("variance", "tv", "norm"):
        name = f"worst equal opportunity, {shift} budget, {usual:,} cells"
        setup = partial(_worst_case, shift, usual, constraint="equal_opportunity")
        yield Case(name, "cvxpy", setup, target=1)
    name = f"worst case, 10 groups, {usual:,} cells"
    yield Case(name, "cvxpy", partial(_worst_case, "variance", usual, 10), target=1)

    policies = f"{side} by {side} policies"
    for name in GRIDS:
        setup = partial(_grid, name, side)
        yield Case(f"{name} bound, {policies}", "the formula in a loop", setup, target=1)
    setup = partial(_geometric, side)
    yield Case(f"geometric bound, {policies}", "one call a policy", setup, target=1)
