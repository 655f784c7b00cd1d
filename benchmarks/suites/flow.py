"""The flow formulation with generated arcs, against the same program with every arc."""

import os
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks import release
from benchmarks.case import Case, Contest
from tvrepair import Histogram, RepairPlan, solve_repair
from tvrepair.repair.moves import MOVE_CHARGE, Moves
from tvrepair.repair.parity import Parity
from tvrepair.repair.solve import solve_frontier

ACCURACY = Moves("accuracy")
ALL_ARCS = "cvxpy with HiGHS, all arcs"


def generated(groups: int, cells: int, labels: int = 2) -> Histogram:
    """Groups that lean different ways in three dimensions, two of which predict the label."""
    rng = np.random.default_rng(0)
    points, leanings = rng.normal(size=(cells, 3)), rng.normal(0, 0.25, (groups, 3))
    leanings[:, 0] += np.linspace(-0.3, 0.3, groups)
    masses = rng.gamma(4, size=cells) * np.exp(leanings @ points.T)
    masses *= rng.uniform(60, 200, (groups, 1)) / masses.mean(axis=1, keepdims=True)
    odds = np.exp(np.outer(points @ [1.5, 0.5, 0] - 1, np.linspace(0, 1, labels)))
    return Histogram(rng.poisson(masses[..., None] * odds / odds.sum(axis=1)[:, None]), points)


def move_costs(histogram: Histogram, moves: Moves) -> np.ndarray:
    """Array (cells, cells): what the objective charges for each move."""
    from scipy.spatial.distance import cdist

    source, target = np.ogrid[: histogram.n_cells, : histogram.n_cells]
    costs = 1.0
    if moves.objective == "accuracy":
        outcomes, pooled = (
            moves.cell_outcomes(histogram),
            histogram.shares @ histogram.distributions,
        )
        squares = cdist(outcomes, outcomes, "sqeuclidean")
        costs = squares + MOVE_CHARGE * pooled @ squares @ pooled
    return costs * moves.prices(source, target) * (source != target)


def optimum_with_all_arcs(
    histogram: Histogram, rho: float, parity: Parity, moves: Moves, reference: int | None
) -> float:
    import cvxpy as cp

    cells, populations = histogram.n_cells, parity.populations(histogram.counts)
    source, target = np.ogrid[:cells, :cells]
    lawful = moves.permits(source, target)
    if parity.strata is not None:
        lawful = lawful & (parity.strata[source] == parity.strata[target])
    kernels = [
        cp.Variable(lawful.shape, bounds=[0 * lawful, 1.0 * lawful])
        for _ in range(1 if moves.blind else histogram.n_groups)
    ]
    rules = [cp.sum(kernel, axis=1) == 1 for kernel in kernels]
    kernels *= histogram.n_groups // len(kernels)
    if reference is not None:
        kernels[reference] = np.eye(cells)

    # In thousandths, because HiGHS's tolerances are absolute.
    repaired = []
    for index, (group, mix) in enumerate(zip(populations.group, populations.mix, strict=True)):
        inside = np.isin(np.arange(cells), populations.cells(index))
        repaired.append(((1e3 * mix @ populations.parts[group] * inside) @ kernels[group])[inside])
    for first, second in zip(*populations.pairs, strict=True):
        difference = repaired[first] - repaired[second]
        rules.append(cp.norm1(difference) <= 2e3 * rho if rho else difference == 0)
    costs, rows = 1e3 * move_costs(histogram, moves), histogram.cell_counts / histogram.sizes.sum()
    each = zip(rows, kernels, strict=True)
    total = sum(cp.sum(cp.multiply(own[:, None] * costs, kernel)) for own, kernel in each)
    return cp.Problem(cp.Minimize(total), rules).solve("HIGHS") / 1e3


def check_plan(histogram: Histogram, plan: RepairPlan, parity: Parity) -> None:
    for kernel in plan.kernels:
        assert kernel.min() >= 0 and np.allclose(kernel.sum(axis=1), 1)
    assert parity.gaps(histogram.counts, plan.kernels).worst <= plan.rho + 1e-6


def _options(name: str, histogram: Histogram) -> dict[str, Any]:
    """A named case's arguments to `solve_repair`, beyond the accuracy objective."""
    assert histogram.points is not None
    height, kind = histogram.points[:, 2], np.arange(histogram.n_cells) % 4
    upward = Moves("accuracy", allowed=lambda source, target: height[target] >= height[source])
    priced = Moves(price=lambda source, target: np.where(kind[source] == kind[target], 1.0, 5.0))
    return {
        "accuracy": {},
        "fewest moves": {"moves": Moves()},
        "equal opportunity": {"parity": Parity("equal_opportunity", positive=1)},
        "equalized odds": {"parity": Parity("equalized_odds")},
        "blind": {"moves": Moves("accuracy", blind=True)},
        "given": {"parity": Parity(strata=kind)},
        "allowed": {"moves": upward},
        "cost": {"moves": priced},
        "label shift": {"parity": Parity(label_shift=0.05)},
        "reference": {"reference": 0},
    }[name]


def _against_all_arcs(
    name: str, groups: int, cells: int, rho: float, labels: int = 2, solver: str = "auto"
) -> Contest:
    histogram = generated(groups, cells, labels)
    options = {"parity": Parity(), "moves": ACCURACY, "reference": None} | _options(name, histogram)

    def check(plan: RepairPlan, optimum: float | None) -> None:
        check_plan(histogram, plan, options["parity"])
        assert optimum is None or abs(plan.objective - optimum) <= 1e-6

    return Contest(
        partial(solve_repair, histogram, rho, solver=solver, formulation="flow", **options),
        partial(optimum_with_all_arcs, histogram, rho, **options),
        check,
    )


def _against_transport(cells: int) -> Contest:
    """All arcs do not fit in memory at these sizes. Moving one group onto the other is an easier
    problem, and its cost is an upper bound."""
    import ot

    histogram = generated(2, cells)

    def peer() -> float:
        costs = move_costs(histogram, ACCURACY)
        return ot.emd2(*histogram.distributions, costs, numItermax=10**8) * histogram.shares.min()

    def check(plan: RepairPlan, most: float | None) -> None:
        check_plan(histogram, plan, Parity())
        assert most is None or plan.objective <= most + 1e-6

    return Contest(partial(solve_repair, histogram, 0.05, moves=ACCURACY), peer, check)


def _against_release(cells: int) -> Contest:
    histogram = generated(2, cells)

    def check(plan: RepairPlan, optimum: float) -> None:
        check_plan(histogram, plan, Parity())
        assert abs(plan.objective - optimum) <= 1e-6

    peer = release.accuracy_solver(histogram.counts, histogram.points, 0.05)
    return Contest(partial(solve_repair, histogram, 0.05, moves=ACCURACY), peer, check)


def _frontier(name: str, cells: int) -> Contest:
    histogram = generated(2, cells)
    options = {"moves": ACCURACY} | _options(name, histogram)
    rhos = np.linspace(0, histogram.disparity, 20, endpoint=False).tolist()

    def check(together: list[RepairPlan], apart: list[RepairPlan]) -> None:
        found = [[plan.objective for plan in plans] for plans in (together, apart)]
        assert np.allclose(*found, rtol=0, atol=1e-6)

    return Contest(
        partial(solve_frontier, histogram, rhos, **options),
        lambda: [solve_repair(histogram, rho, **options) for rho in rhos],
        check,
    )


def cases(quick: bool) -> Iterator[Case]:
    cells, few = (16, 8) if quick else (256, 64)

    def versus(name: str, groups: int, n: int, rho: float, note: str = "", **more: Any) -> Case:
        arguments = {key: more.pop(key) for key in ("labels", "solver") if key in more}
        return Case(
            f"flow: {name}{note}, {groups} groups, {n} cells, rho {rho:g}",
            ALL_ARCS,
            partial(_against_all_arcs, name, groups, n, rho, **arguments),
            peer_seconds=120,
            **more,
        )

    for rho in (0.0, 0.05):
        for name in ("accuracy", "equalized odds", "blind"):
            within_noise = name == "equalized odds" and rho == 0
            yield versus(name, 2, cells, rho, target=None if within_noise else 5, shown=True)
        yield versus("accuracy", 10, few, rho)
    for name in ("fewest moves", "equal opportunity", "given", "allowed", "cost", "reference"):
        yield versus(name, 2, cells, 0.05)
    yield versus("label shift", 2, cells, 0.05)
    yield versus("label shift", 2, few, 0.05, ", 3 classes", labels=3)
    for solver in ("scipy", "cvxpy", "cvxpy:CLARABEL"):
        yield versus("accuracy", 2, cells, 0.05, f" on {solver}", solver=solver)
    for groups in (2, 5) if quick else (2, 6, 20):
        growth = {"series": "flow, by groups", "axis": "groups", "size": groups}
        yield versus("accuracy", groups, few // 2, 0.1, **growth)
    if release.VARIABLE in os.environ:
        many = 40 if quick else 2000
        name = f"flow: accuracy, 2 groups, {many:,} cells, rho 0.05"
        yield Case(
            name, "tvrepair 0.1.0", partial(_against_release, many), target=3, memory_mb=2000
        )
    for size in (4, 40) if quick else (20, 200, 2000):
        yield Case(
            f"flow: growth, 2 groups, {size:,} cells",
            "one dense transport with POT",
            partial(_against_transport, size),
            series="flow, by cells",
            axis="cells",
            size=size,
        )
    for name in ("accuracy", "blind"):
        yield Case(
            f"flow: frontier of 20 rhos, {name}, {cells} cells",
            "20 separate solves",
            partial(_frontier, name, cells),
        )
