"""From a histogram to a plan: the formulations, the back ends, the barycenter and transport."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from benchmarks.case import Case, Contest
from tvrepair import Histogram, RepairPlan, solve_repair, tv_barycenter
from tvrepair.lp import Solver
from tvrepair.repair.problem import MASS
from tvrepair.repair.solve import repair_program, solve_frontier

RHO = 0.05
PAPER = "the paper's LP in cvxpy with HiGHS"
SORT = "np.argsort(counts.ravel())"
DENSE = "dense ot.emd, with its cost matrix"


def generated(groups: int, cells: int, dimensions: int = 0, labels: int = 0) -> Histogram:
    """Counts of groups of unequal size, which differ by noise and by a trend across the cells."""
    rng = np.random.default_rng(0)
    points = rng.normal(size=(cells, max(dimensions, 1)))
    trend = np.exp(np.linspace(-0.4, 0.4, groups)[:, None] * points[:, 0])
    rates = np.linspace(60, 20, groups)[:, None] * trend * rng.gamma(2, 0.5, (groups, cells))
    if labels:
        rates = rates[:, :, None] * rng.dirichlet(np.ones(labels), (groups, cells))
    return Histogram(rng.poisson(rates), points if dimensions else None)


def papers_optimum(
    histogram: Histogram, rho: float, weights: Any = None, reference: int | None = None
) -> float:
    """Farokhi's program, written plainly."""
    import cvxpy as cp

    groups, cells = histogram.n_groups, histogram.n_cells
    weights = histogram.shares if weights is None else weights
    joints = histogram.counts.reshape(groups, cells, -1) / histogram.sizes[:, None, None]
    kernels = [cp.Variable((cells, cells), nonneg=True) for _ in range(groups)]
    after = [kernel.T @ joint for kernel, joint in zip(kernels, joints, strict=True)]
    rules = [cp.sum(kernel, axis=1) == 1 for kernel in kernels]
    rules += [cp.norm1(cp.sum(a - b, axis=1)) / 2 <= rho for a, b in combinations(after, 2)]
    if reference is not None:
        rules.append(kernels[reference] == np.eye(cells))
    change = sum(weights[s] * cp.sum(cp.abs(after[s] - joints[s])) / 2 for s in range(groups))
    with np.errstate(invalid="ignore"):  # cvxpy multiplies infinite bounds by zero
        return float(cp.Problem(cp.Minimize(change), rules).solve(solver="HIGHS"))


def check_plan(histogram: Histogram, plan: RepairPlan) -> None:
    """The kernels are stochastic, and really give what the plan says they do."""
    close = partial(np.testing.assert_allclose, rtol=0, atol=1e-9)
    joints = histogram.counts.reshape(*plan.repaired.shape, -1) / histogram.sizes[:, None, None]
    changes, after = [], []
    for kernel, joint, moved in zip(plan.kernels, joints, plan.moved, strict=True):
        before, pushed = joint.sum(axis=1), kernel.T @ joint
        assert kernel.data.min() > 0
        close(kernel.sum(axis=1), 1, atol=1e-12)
        assert (kernel.diagonal()[before == 0] == 1).all()
        close(before @ (1 - kernel.diagonal()), moved)
        changes.append(np.abs(pushed - joint).sum() / 2)
        after.append(pushed.sum(axis=1))
    close(after, plan.repaired)
    close(plan.weights @ changes, plan.change)
    close(Histogram(after).disparity, plan.disparity)
    assert plan.disparity <= plan.rho + 1e-11


def transport_cost(histogram: Histogram, plan: RepairPlan) -> float:
    """The squared distance that the plan's rows travel, summed over the groups."""
    total = 0.0
    for before, kernel in zip(histogram.distributions, plan.kernels, strict=True):
        arcs = kernel.tocoo()
        lengths = ((histogram.points[arcs.row] - histogram.points[arcs.col]) ** 2).sum(axis=1)
        total += lengths @ (before[arcs.row] * arcs.data)
    return total


def dense_transport_cost(histogram: Histogram, repaired: np.ndarray) -> float:
    """The least such distance, by POT on every arc from a sender to a receiver."""
    import ot

    total = 0.0
    for loss in histogram.distributions - repaired:
        sends, receives = loss > 0, loss < 0
        if sends.any() and receives.any():
            costs = ot.dist(histogram.points[sends], histogram.points[receives])
            total += ot.emd(loss[sends], -loss[receives], costs, 10**10, log=True)[1]["cost"]
    return total


def _fresh(histogram: Histogram, **options: Any) -> Callable[[], RepairPlan]:
    """A histogram caches its distributions, so each run makes a new one."""
    return lambda: solve_repair(Histogram(histogram.counts, histogram.points), **options)


def _same_optimum(histogram: Histogram, plan: RepairPlan, optimum: float | None) -> None:
    check_plan(histogram, plan)
    if optimum is not None:  # a peer that was stopped has none
        np.testing.assert_allclose(plan.change, optimum, rtol=0, atol=1e-6)


def _against_paper(groups: int, cells: int, **options: Any) -> Contest:
    histogram = generated(groups, cells, labels=2)
    return Contest(
        _fresh(histogram, rho=RHO, **options),
        lambda: papers_optimum(histogram, RHO),
        partial(_same_optimum, histogram),
    )


def _against_marginal(groups: int, cells: int, method: str) -> Contest:
    from tvrepair.lp.highs import HighsModel

    histogram = generated(groups, cells)
    program = repair_program(histogram, RHO, formulation="marginal")

    def peer() -> float:
        # The back end's tighter dual tolerance is put back to HiGHS's own.
        model = HighsModel(program, solver=method, dual_feasibility_tolerance=1e-7)
        return model.solve(np.inf).objective / MASS

    return Contest(_fresh(histogram, rho=RHO), peer, partial(_same_optimum, histogram))


def _against_sort(groups: int, cells: int, dimensions: int = 0, **options: Any) -> Contest:
    histogram = generated(groups, cells, dimensions)
    return Contest(
        _fresh(histogram, **{"rho": RHO, **options}),
        lambda: np.argsort(histogram.counts.ravel()),
        lambda plan, _: check_plan(histogram, plan),
    )


def _against_dense(cells: int, dimensions: int, solver: str = "auto") -> Contest:
    histogram = generated(2, cells, dimensions)
    repaired = solve_repair(Histogram(histogram.counts), RHO).repaired

    accuracy = 1e-5 if "CLARABEL" in solver else 1e-7

    def check(plan: RepairPlan, cost: float | None) -> None:
        check_plan(histogram, plan)
        if cost is not None:
            np.testing.assert_allclose(transport_cost(histogram, plan), cost, rtol=accuracy)

    ours = _fresh(histogram, rho=RHO, solver=solver)
    return Contest(ours, lambda: dense_transport_cost(histogram, repaired), check)


def _barycenters(groups: int, cells: int) -> Contest:
    from ot.lp import barycenter

    histogram = generated(groups, cells)
    distributions, weights, costs = histogram.distributions, histogram.shares, 1 - np.eye(cells)

    def check(*centres: np.ndarray) -> None:
        ours, theirs = (weights @ np.abs(distributions - q).sum(axis=1) / 2 for q in centres)
        np.testing.assert_allclose([ours, centres[0].sum()], [theirs, 1], rtol=0, atol=1e-6)

    return Contest(
        lambda: tv_barycenter(distributions, weights),
        lambda: barycenter(distributions.T, costs, weights),
        check,
    )


def _frontiers(groups: int, cells: int, dimensions: int) -> Contest:
    histogram, rhos = generated(groups, cells, dimensions), np.linspace(0, 0.3, 20)

    def check(plans: list[RepairPlan], separate: list[RepairPlan]) -> None:
        for plan, other in zip(plans, separate, strict=True):
            _same_optimum(histogram, plan, other.change)

    return Contest(
        lambda: solve_frontier(histogram, rhos),
        lambda: [solve_repair(histogram, rho) for rho in rhos],
        check,
    )


def _targets(quick: bool) -> Iterator[Case]:
    def size(full: int, tiny: int) -> int:
        return tiny if quick else full

    yield Case(
        "solve_repair, 2 groups, 150 cells",
        PAPER,
        partial(_against_paper, 2, size(150, 10)),
        target=300,
    )
    yield Case(
        "solve_repair, 10 groups, 500 cells",
        "HiGHS's interior point on the marginal LP",
        partial(_against_marginal, 10, size(500, 8), "ipm"),
        target=30,
    )
    yield Case(
        "solve_repair, 50 groups, 64 cells",
        "HiGHS's defaults on the marginal LP",
        partial(_against_marginal, size(50, 17), size(64, 4), "choose"),
        target=15,
        peer_seconds=120,
    )
    for rho in (RHO, 0):
        yield Case(
            f"solve_repair, 5 groups, a million cells, rho={rho}",
            SORT,
            partial(_against_sort, 5, size(10**6, 1000), rho=rho),
            target=0.1,
            memory_mb=2000,
        )
    for cells, dimensions, target in [(8000, 3, 2), (30_000, 2, 5), (8000, 100, None)]:
        yield Case(
            f"solve_repair with points, {cells:,} cells in {dimensions} dimensions",
            DENSE,
            partial(_against_dense, size(cells, 700), dimensions),
            target=target,
            peer_seconds=40,
        )
    yield Case(
        "tv_barycenter, 5 groups, 200 cells",
        "ot.lp.barycenter with the 0/1 cost",
        partial(_barycenters, 5, size(200, 10)),
        target=1000,
    )


def _options(quick: bool) -> Iterator[Case]:
    cells = 20 if quick else 1000
    options: dict[str, dict[str, Any]] = {
        "defaults": {},
        "equal weights": {"weights": "equal"},
        "a reference group": {"reference": 0},
        "a time limit": {"solver": Solver(time_limit=600)},
    }
    for name, chosen in options.items():
        setup = partial(_against_sort, 5, cells, 3, **chosen)
        yield Case(f"solve_repair with points, 5 groups, 1,000 cells, {name}", SORT, setup)
    for solver in ("auto", "highs", "scipy", "cvxpy:CLARABEL"):
        setup = partial(_against_dense, cells, 3, solver)
        yield Case(
            f"transport by solver={solver!r}, 1,000 cells", DENSE, setup, shown=solver == "highs"
        )
    for groups, dimensions in [(2, 3), (10, 0), (5, 3)]:
        yield Case(
            f"solve_frontier, {groups} groups, 1,000 cells, {dimensions} dimensions",
            "20 separate solves",
            partial(_frontiers, groups, cells, dimensions),
        )


def _growth(quick: bool) -> Iterator[Case]:
    def series(
        name: str, axis: str, sizes: list[int], against: str, make: Callable[..., Contest]
    ) -> Iterator[Case]:
        for size in sizes[:1] if quick else sizes:
            setup = partial(make, **{axis: size})
            line = f"{name}, by {axis}"
            yield Case(f"{line}: {size:,}", against, setup, series=line, axis=axis, size=size)

    powers = [10**power for power in range(1, 7)]
    yield from series(
        "the default, 2 groups", "cells", [10, 30, 100, 300], PAPER, partial(_against_paper, 2)
    )
    yield from series(
        "the default, 20 cells", "groups", [2, 4, 8], PAPER, partial(_against_paper, cells=20)
    )
    reach = {
        "kernel": (powers[:2], [2, 4, 8]),
        "marginal": (powers[:4], [2, 4, 8]),
        "layer": (powers, [2, 4, 8, 12]),
    }
    for formulation, (cells, groups) in reach.items():
        for solver in ("highs", "scipy", "cvxpy:CLARABEL"):
            make = partial(_against_sort, formulation=formulation, solver=solver)
            name = f"{formulation} LP with {solver}"
            yield from series(f"{name}, 5 groups", "cells", cells, SORT, partial(make, 5))
            yield from series(f"{name}, 32 cells", "groups", groups, SORT, partial(make, cells=32))
    for name, axis, sizes, fixed in [
        ("the default, 64 cells", "groups", [2, 5, 10, 16, 20, 30], {"cells": 64}),
        ("rho=0, 1,000 cells", "groups", powers[:3], {"cells": 1000, "rho": 0}),
        (
            "points in 2 dimensions",
            "cells",
            [30, 300, 3000, 30_000],
            {"groups": 2, "dimensions": 2},
        ),
    ]:
        yield from series(name, axis, sizes, SORT, partial(_against_sort, **fixed))


def cases(quick: bool) -> Iterator[Case]:
    yield from _targets(quick)
    yield from _options(quick)
    yield from _growth(quick)
