"""`TVRepair` and the tools around it, on tables, against fairlearn and AIF360."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import tvrepair
from benchmarks import peers
from benchmarks.case import Case, Contest
from benchmarks.peers import GROUP
from benchmarks.tables import Labelled, census, convert, numeric
from tvrepair.datasets import load_adult

Make = Callable[[], Labelled]
REMOVER = "fairlearn CorrelationRemover"
PAPER: dict[str, Any] = {"objective": "tv", "deterministic": False}  # its plans are exact
BOOSTING = "one HistGradientBoostingClassifier fit"


def _sensitive(X: pd.DataFrame, container: str) -> Any:
    return X.columns.get_loc(GROUP) if container == "NumPy" else GROUP


def _remover(X: pd.DataFrame, container: str = "pandas") -> tuple[Any, Any]:
    """The peer and its input. One-hot encoding is done here, outside its time."""
    from fairlearn.preprocessing import CorrelationRemover

    encoded = peers.one_hot(X)
    table = convert(encoded, container if container in ("NumPy", "polars") else "pandas")
    return CorrelationRemover(sensitive_feature_ids=[_sensitive(encoded, container)]), table


def _check_fair(X: pd.DataFrame, output: Any, limit: float) -> None:
    """The rows written are within `limit` in total variation, by pandas' own count."""
    table = pd.DataFrame(output.to_pandas() if hasattr(output, "to_pandas") else output)
    rows, distinct = pd.factorize(pd.util.hash_pandas_object(table, index=False))
    counts = np.array(
        [np.bincount(rows[X[GROUP] == g], minlength=len(distinct)) for g in set(X[GROUP])]
    )
    shares = counts / counts.sum(axis=1, keepdims=True)
    assert abs(shares[:, None] - shares).sum(axis=2).max() / 2 <= limit


def _repaired(
    X: pd.DataFrame, y: Any, container: str = "pandas", **options: Any
) -> Callable[[], Any]:
    table, sensitive = convert(X, container), _sensitive(X, container)

    def run() -> Any:
        output = tvrepair.TVRepair(sensitive, random_state=0, **options).fit_transform(table, y)
        return output.compute() if container == "Dask" else output

    return run


def _against_remover(make: Make, container: str = "pandas") -> Contest:
    X, _ = make()
    remover, table = _remover(X, container)
    limit = 0.02 + 10 * X[GROUP].nunique() / len(X)
    return Contest(
        _repaired(X, None, container),
        lambda: remover.fit_transform(table),
        lambda ours, _: _check_fair(X, ours, limit),
    )


def _against_impact_remover(make: Make) -> Contest:
    X, y = make()
    data, remover = peers.dataset(peers.one_hot(X), y), peers.aif360().DisparateImpactRemover()
    return Contest(
        _repaired(X, None),
        lambda: remover.fit_transform(data),
        lambda ours, _: _check_fair(X, ours, 0.02),
    )


def _against_optimized(levels: tuple[int, ...]) -> Contest:
    X, y = numeric(50_000, len(levels))
    names = list(X.columns[:-1])
    X[names] = np.column_stack(
        [pd.qcut(X[name], n, labels=False) for name, n in zip(names, levels, strict=True)]
    )
    data, optimized = (
        peers.dataset(peers.one_hot(X.astype(dict.fromkeys(names, "category"))), y),
        peers.optimized_preprocessing(names),
    )

    def check(ours: Any, _: Any) -> None:
        assert len(ours.cells_) == np.prod(levels) and ours.plan_.disparity <= 0.05 + 1e-9

    return Contest(
        lambda: tvrepair.TVRepair(GROUP, rho=0.05).fit(X, y), lambda: optimized.fit(data), check
    )


def _one_row(make: Make, container: str, ids: bool = False) -> Contest:
    X, _ = make()
    table = convert(X, container)
    repair = tvrepair.TVRepair(_sensitive(X, container)).fit(table)
    remover, encoded = _remover(X, container)
    remover.fit(encoded)
    row, theirs, row_ids = table[7:8], encoded[7:8], np.array([7]) if ids else None

    def check(ours: Any, _: Any) -> None:
        known = np.asarray(repair.representatives(table)).astype(str)
        assert (known == np.asarray(ours).astype(str)).all(axis=1).any()

    return Contest(lambda: repair.transform(row, row_ids), lambda: remover.transform(theirs), check)


def _against_boosting(make: Make, **options: Any) -> Contest:
    from sklearn.ensemble import HistGradientBoostingClassifier

    X, y = make()

    def check(ours: Any, _: Any) -> None:
        assert ours.parity_.gaps(ours.count(X, y)[1].counts).worst <= ours.rho + 1e-6

    return Contest(
        lambda: tvrepair.TVRepair(GROUP, **PAPER | options).fit(X, y),
        lambda: HistGradientBoostingClassifier(random_state=0).fit(X, y),
        check,
    )


def _against_reduction(step: int, rounds: int) -> Contest:
    """Adult's training rows in six groups, with neither sensitive column as a feature."""
    from fairlearn.reductions import DemographicParity, ExponentiatedGradient
    from sklearn.ensemble import HistGradientBoostingClassifier

    table = load_adult("train")[::step]
    race = table.race.astype(str).where(table.race.isin(["White", "Black"]), "Other")
    group, y = table.sex.astype(str) + " " + race, table.income
    X = table.drop(columns=["sex", "race", "income", "fnlwgt"])
    grouped = X.assign(**{GROUP: group})
    repair = tvrepair.TVRepair(
        GROUP, discretizer="score", objective="accuracy", blind=True, deterministic=True
    )

    def peer() -> object:
        model = HistGradientBoostingClassifier(random_state=0)
        fair = ExponentiatedGradient(model, DemographicParity(), max_iter=rounds)
        return fair.fit(X, y, sensitive_features=group)

    def check(ours: tvrepair.TVRepair, _: object) -> None:
        _check_fair(grouped, ours.transform(X), 0.03)

    return Contest(lambda: repair.fit(grouped, y), peer, check)


def _frontier(make: Make, **options: Any) -> Contest:
    (X, y), rhos, options = make(), np.linspace(0, 0.3, 20), PAPER | options

    def check(ours: Any, fits: Any) -> None:
        for plan, fit in zip(ours.plans, fits, strict=True):
            assert abs(plan.objective - fit.plan_.objective) < 1e-6

    return Contest(
        lambda: tvrepair.frontier(X, y, sensitive=GROUP, rhos=rhos, holdout=None, **options),
        lambda: [tvrepair.TVRepair(GROUP, rho=rho, **options).fit(X, y) for rho in rhos],
        check,
    )


def _tool(name: str, rows: int, **options: Any) -> Contest:
    """Work that no peer does, against the peer's `fit_transform` of the same table as a floor."""
    (X, y), (fitted, labels) = (
        numeric(rows, 12, seed=1),
        numeric(min(10 * rows + 1000, 100_001), 12),
    )
    repair = tvrepair.TVRepair(GROUP, rho=0.05, random_state=0, **options).fit(fitted, labels)
    folder, ids = tempfile.TemporaryDirectory(), np.arange(rows)
    repair.save(path := Path(folder.name, "model"))
    work, right = {
        "transform": (lambda: repair.transform(X), lambda out: len(out) == rows),
        "transform with row_ids": (
            lambda: repair.transform(X, ids),
            lambda out: out[-5:].equals(repair.transform(X[-5:], ids[-5:])),
        ),
        "explain": (lambda: repair.explain(X), lambda out: 0 < out.chance.mean() < 1),
        "certify": (lambda: repair.certify(X), lambda out: 0 < out.observed < out.bound),
        "check_transfer": (
            lambda: repair.check_transfer(X, y),
            lambda out: 0 < out.observed <= out.bound,
        ),
        "audit": (
            lambda: tvrepair.audit(X, y, sensitive=GROUP),
            lambda out: out.adversary_auc > 0.55,
        ),
        "frontier": (
            lambda: tvrepair.frontier(X, y, sensitive=GROUP, **PAPER),
            lambda out: (np.diff(out.table.change) <= 0).all(),
        ),
        "load": (lambda: tvrepair.load(path), lambda out: out.summary() == repair.summary()),
    }[name]
    remover, table = _remover(X)

    def check(ours: Any, _: Any) -> None:
        with folder:
            assert right(ours)

    return Contest(work, lambda: remover.fit_transform(table), check)


def _with_labels(make: Make) -> Contest:
    X, y = make()
    return Contest(_repaired(X, y), _repaired(X, None), lambda ours, _: _check_fair(X, ours, 0.02))


def _within_memory(rows: int) -> Contest:
    X, y = numeric(rows, 50)
    return Contest(_repaired(X, y), X.copy, lambda ours, _: _check_fair(X, ours, 0.02))


def _targets(size: Callable[[int], int], quick: bool) -> Iterator[Case]:
    million, three = size(10**6), ["age", "education_num", "hours_per_week"]
    shapes: dict[str, tuple[Make, tuple[str, ...]]] = {
        "5 million rows by 3 numeric": (
            partial(numeric, 5 * million, 3),
            ("polars", "NumPy", "Arrow", "Dask"),
        ),
        "5 million Adult rows by 3 whole-number": (partial(census, 5 * million, three), ()),
        "a million rows by 25 numeric": (
            partial(numeric, million, 25),
            ("polars", "NumPy", "Dask"),
        ),
        "a million Adult rows by 12 mixed": (partial(census, million, text=True), ("polars",)),
    }
    for shape, (make, containers) in shapes.items():
        name = f"fit_transform, {shape} columns"
        yield Case(name, REMOVER, partial(_against_remover, make), target=2)
        yield Case(f"{name}, with y", "itself without y", partial(_with_labels, make), target=0.25)
        for container in containers:
            setup = partial(_against_remover, make, container)
            yield Case(
                f"{name}, {container}",
                REMOVER,
                setup,
                target=None if container == "Dask" else 2,
                shown=True,
            )
        if "whole" not in shape and not (quick and "3" not in shape):
            setup = partial(_against_impact_remover, make)
            yield Case(name, "AIF360 DisparateImpactRemover", setup, target=50, peer_seconds=40)
    setup = partial(_against_optimized, (2, 2) if quick else (10, 5, 5))
    yield Case("fit, 250 cells", "AIF360 OptimPreproc", setup, target=500, peer_seconds=25)
    for columns in (2, 20, 200):
        setup = partial(_against_remover, partial(numeric, size(100_000), columns))
        name = f"fit_transform, 100,000 rows by {columns} numeric columns"
        growth = {"series": "fit_transform, 100,000 rows", "axis": "columns", "size": columns}
        yield Case(name, REMOVER, setup, target=1, **growth)
    setup = partial(_against_remover, partial(numeric, million, 12))
    yield Case("fit_transform, a million rows by 12 numeric columns", REMOVER, setup, target=2)
    setup = partial(_against_remover, partial(numeric, 1000, 3))
    yield Case("fit_transform, 1,000 rows by 3 numeric columns", REMOVER, setup, shown=True)
    yield Case(
        "fit, Adult, six groups, blind and deterministic",
        "fairlearn ExponentiatedGradient",
        partial(_against_reduction, *((8, 2) if quick else (1, 50))),  # 50 is the peer's default
        target=10,
        peer_seconds=30,
    )
    for shape, make, containers in [
        ("3 numeric", partial(numeric, size(100_000), 3), ("pandas", "polars", "NumPy")),
        ("25 numeric", partial(numeric, size(100_000), 25), ("pandas", "polars", "NumPy")),
        ("12 mixed", partial(census, size(100_000)), ("pandas", "polars")),
    ]:
        for container in containers:
            name = f"transform, one row of {shape} columns, {container}"
            setup, target = partial(_one_row, make, container), 1 if container == "pandas" else 2
            yield Case(name, f"{REMOVER}.transform", setup, target=target)
    setup = partial(_one_row, partial(census, size(100_000)), "pandas", ids=True)
    yield Case(
        "transform, one row of 12 mixed columns, with row_ids", f"{REMOVER}.transform", setup
    )

    adult = partial(census, 2000 if quick else None)
    for objective in ("tv", "accuracy"):
        setup = partial(_against_boosting, adult, discretizer="tree", objective=objective)
        yield Case(
            f"fit, all of Adult, tree cells, objective={objective!r}", BOOSTING, setup, target=0.5
        )
        setup = partial(_frontier, adult, objective=objective)
        yield Case(
            f"frontier of 20, Adult, objective={objective!r}", "20 separate fits", setup, target=5
        )
    setup = partial(_frontier, adult, columns=three[1:])
    yield Case("frontier of 20, Adult's hours and education", "20 separate fits", setup, target=5)
    table_mb = 10**6 * 51 * 8 / 2**20
    name = "fit_transform, a million rows by 50 columns, with y"
    yield Case(
        name, "a copy of the table", partial(_within_memory, million), memory_mb=3 * table_mb
    )


OPTIONS: dict[str, dict[str, Any]] = {
    "exact cells": {"discretizer": "exact", "columns": ["education_num", "hours_per_week"]},
    "grid cells": {"discretizer": "grid"},
    "score cells": {"discretizer": "score", "objective": "accuracy"},
    "equal opportunity": {"constraint": "equal_opportunity"},
    "equalized odds": {"constraint": "equalized_odds", "objective": "accuracy"},
    "blind": {"blind": True, "objective": "accuracy"},
    "given": {"given": ["occupation"]},
    "allowed": {"allowed": {"education_num": "up"}, "rho": 0.1},
    "cost": {"cost": {"occupation": 5}},
    "label_shift": {"label_shift": 0.05, "rho": 0.05},
    "a reference group": {"reference": 0},
}


def cases(quick: bool) -> Iterator[Case]:
    def size(rows: int) -> int:
        return min(rows, 2000) if quick else rows

    def series(
        name: str, axis: str, sizes: list[int], against: str, make: Callable[[int], Contest]
    ) -> Iterator[Case]:
        for own in sizes[:1] if quick else sizes:
            yield Case(
                f"{name}, {own:,} {axis}",
                against,
                partial(make, own),
                series=name,
                axis=axis,
                size=own,
            )

    yield from _targets(size, quick)
    for name, options in OPTIONS.items():
        setup = partial(_against_boosting, partial(census, 2000 if quick else None), **options)
        yield Case(f"fit, all of Adult, {name}", BOOSTING, setup)
    powers = [10**power for power in range(3, 8)]
    yield from series(
        "fit_transform, 3 numeric columns",
        "rows",
        powers,
        REMOVER,
        lambda n: _against_remover(partial(numeric, n, 3)),
    )
    yield from series(
        "fit_transform, 12 mixed columns",
        "rows",
        powers[:-1],
        REMOVER,
        lambda n: _against_remover(partial(census, n)),
    )
    yield from series(
        "fit_transform, a million rows by 12",
        "groups",
        [2, 10, 50],
        REMOVER,
        lambda n: _against_remover(partial(numeric, size(10**6), 12, n)),
    )
    floor = f"{REMOVER}.fit_transform, as a floor"
    for name in (
        "transform",
        "transform with row_ids",
        "explain",
        "certify",
        "check_transfer",
        "audit",
        "frontier",
    ):
        yield from series(
            name, "rows", powers[2:], floor, lambda n, name=name: _tool(name, size(n))
        )
    yield from series(
        "transform, score cells",
        "rows",
        powers[2:4],
        floor,
        lambda n: _tool("transform", size(n), discretizer="score"),
    )
    yield Case("load, tree cells", floor, partial(_tool, "load", size(10**4)))
