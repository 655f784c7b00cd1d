"""Private kernels and `PrivateRepair`, against the least work of the same kind."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks.case import Case, Contest
from tvrepair.repair.privacy import MECHANISMS, fewest_moves, private_kernel


def _close_share(observed: float, expected: float, rows: int) -> None:
    assert abs(observed - expected) <= 3 / np.sqrt(rows)  # six standard errors or more


def _kernel(mechanism: str, cells: int) -> Contest:
    """Build the kernel, push a histogram through it, and draw as many rows as there are cells."""
    rng = np.random.default_rng(0)
    masses, rows, epsilon = rng.dirichlet(np.ones(cells)), rng.permutation(cells), np.log(cells)

    def ours() -> tuple[Any, np.ndarray, np.ndarray]:
        kernel = private_kernel(mechanism, masses, epsilon)
        return kernel, masses @ kernel, kernel.draw(rows)

    def check(found: tuple[Any, np.ndarray, np.ndarray], _: Any) -> None:
        kernel, pushed, drawn = found
        assert abs(pushed.sum() - 1) < 1e-9
        _close_share(np.mean(drawn != rows), kernel.move_chance().mean(), cells)

    return Contest(ours, partial(np.argsort, masses), check)


def _against_program(cells: int) -> Contest:
    import cvxpy as cp

    masses = np.random.default_rng(0).dirichlet(np.ones(cells))

    def peer() -> float:
        kernel = cp.Variable((cells, cells), nonneg=True)
        private = cp.max(kernel, axis=0) <= np.e * cp.min(kernel, axis=0)
        kept = cp.Maximize(masses @ cp.diag(kernel))
        return 1 - cp.Problem(kept, [cp.sum(kernel, axis=1) == 1, private]).solve("HIGHS")

    def check(moved: float, least: float | None) -> None:
        assert least is None or abs(moved - least) <= 1e-6

    return Contest(lambda: masses @ fewest_moves(masses, 1.0).move_chance(), peer, check)


def _table(rows: int, values: int, public: bool) -> Contest:
    import pandas as pd

    from tvrepair import PrivateRepair

    rng, columns = np.random.default_rng(0), ["a", "b", "c"]
    table, others = (
        pd.DataFrame(rng.integers(0, values, (size, 3)), columns=columns).assign(sex=0)
        for size in (rows, 5000)
    )
    source = {"public": others} if public else {"domain": dict.fromkeys(columns, range(values))}
    repair = PrivateRepair("sex", epsilon=3 * np.log(values), **source)

    def check(output: Any, _: Any) -> None:
        moved = (output != repair.discretize(table)).any(axis=1).mean()
        _close_share(moved, repair.explain(table).chance.mean(), rows)

    return Contest(partial(repair.fit_transform, table), partial(table.sample, frac=1), check)


def cases(quick: bool) -> Iterator[Case]:
    sizes = (100, 1000) if quick else (10_000, 100_000, 1_000_000)
    for mechanism in MECHANISMS:
        for cells in sizes:
            yield Case(
                f"privacy: {mechanism}, {cells:,} cells",
                "one argsort of the masses",
                partial(_kernel, mechanism, cells),
                memory_mb=500,
                series=mechanism,
                axis="cells",
                size=cells,
            )
    cells = 8 if quick else 100
    yield Case(
        f"privacy: fewest_moves, {cells} cells",
        "its linear program, cvxpy with HiGHS",
        partial(_against_program, cells),
        peer_seconds=120,
    )
    for rows in sizes:
        yield Case(
            f"privacy: PrivateRepair, 1,000 declared cells, {rows:,} rows",
            "one shuffle of the table",
            partial(_table, rows, 10, False),
            series="PrivateRepair",
            size=rows,
        )
    values = 5 if quick else 100
    for name, public in ((f"{values**3:,} declared cells", False), ("public data", True)):
        yield Case(
            f"privacy: PrivateRepair, {name}, {sizes[1]:,} rows",
            "one shuffle of the table",
            partial(_table, sizes[1], values, public),
            memory_mb=700,
        )
