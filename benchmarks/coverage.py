"""How often a certificate covers the true total variation, on populations that are known.

    python -m benchmarks.coverage [FITS]

The held-out tables share rows with the fit, or hold several rows of each person. Every line should
show at most 5% missed, and none refused where nothing is shared.
"""

import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from tvrepair import TVRepair
from tvrepair.discretize import TreeDiscretizer
from tvrepair.errors import InputError, RepairWarning

Draw = Callable[[np.random.Generator, int], pd.DataFrame]

ROWS = 3000


def population(columns: int, values: int | None) -> Draw:
    """Columns that lean with the group. With few `values`, equal rows are natural."""

    def draw(random: np.random.Generator, rows: int) -> pd.DataFrame:
        group = random.random(rows) < 0.35
        X = random.normal(size=(rows, columns)) + 0.3 * group[:, None]
        y = X.sum(axis=1) + random.normal(size=rows) * columns > 0
        if values:
            X = ((X + 2) * values / 4).clip(0, values - 1).astype(int)
        return pd.DataFrame(X).add_prefix("x").assign(group=group, y=y)

    return draw


CASES: dict[str, tuple[Draw, dict[str, object]]] = {
    "9 distinct rows": (population(2, 3), {}),
    "64 distinct rows": (population(2, 8), {"discretizer": "exact"}),
    "1,000 distinct rows, blind": (population(3, 10), {"blind": True, "objective": "accuracy"}),
    "all distinct": (population(6, None), {}),
    "all distinct, rho 0.1": (population(6, None), {"rho": 0.1}),
    "all distinct, blind": (population(6, None), {"blind": True, "objective": "accuracy"}),
    "all distinct, odds": (population(6, None), {"constraint": "equalized_odds"}),
}


def true_tv(repair: TVRepair, everyone: pd.DataFrame) -> float:
    return repair.parity_.gaps(repair.count(everyone, "y")[1].counts).worst


def outcome(repair: TVRepair, X: pd.DataFrame, truth: float, **sides: object) -> str:
    try:
        return "covered" if repair.certify(X, "y", **sides).bound >= truth else "missed"
    except InputError:
        return "refused"


def overlapping(
    train: pd.DataFrame, draw: Draw, random: np.random.Generator
) -> Iterator[tuple[str, pd.DataFrame]]:
    rows = len(train)
    for share in (0, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 0.9, 1):
        for size in (rows // 4, rows):
            shared = train.sample(int(share * size), random_state=random)
            yield f"{share:.0%}", pd.concat([shared, draw(random, size - len(shared))])
    yield "one changed", pd.concat([train[1:], draw(random, 1)])
    yield "doubled", pd.concat([train, train])
    yield "within 4x", pd.concat([train, draw(random, 3 * rows)])
    yield "one group", pd.concat([train[train.group], draw(random, rows).query("not group")])


def panel(draw: Draw, random: np.random.Generator, people: int, copies: int | None) -> pd.DataFrame:
    """Each person's row `copies` times, or from 1 to 50 times as their first column rises."""
    X = draw(random, people).assign(id=range(people))
    counts = copies or np.exp(1 + X.x0).clip(1, 50).astype(int)
    return X.loc[X.index.repeat(counts)]


def overlap_outcomes(case: str, fits: int) -> dict[str, Counter[str]]:
    (draw, options), random = CASES[case], np.random.default_rng(0)
    everyone, found = draw(random, 150_000), dict[str, Counter[str]]()
    for _ in range(fits):
        train = draw(random, ROWS)
        repair = TVRepair("group", **options).fit(train, "y")
        truth = true_tv(repair, everyone)
        for name, X in overlapping(train, draw, random):
            found.setdefault(name, Counter())[outcome(repair, X, truth)] += 1
    return found


def people_outcomes(copies: int | None, tables: int, has_ids: bool) -> Counter[str]:
    """On two cells, where the held-out total variation has no bias to hide a narrow margin."""
    draw, random = population(3, None), np.random.default_rng(0)
    repair = TVRepair("group", rho=1, discretizer=TreeDiscretizer(2)).fit(draw(random, ROWS), "y")
    truth = true_tv(repair, panel(draw, random, 60_000, copies and 1).drop(columns="id"))
    drawn = (panel(draw, random, 400, copies) for _ in range(tables))
    if has_ids:
        return Counter(outcome(repair, X, truth, row_ids="id") for X in drawn)
    return Counter(outcome(repair, X.drop(columns="id"), truth) for X in drawn)


def _shown(counts: Counter[str]) -> str:
    return ", ".join(f"{counts[word]} {word}" for word in ("covered", "refused", "missed"))


if __name__ == "__main__":
    warnings.simplefilter("ignore", RepairWarning)
    fits = int(sys.argv[1]) if sys.argv[1:] else 20
    for case in CASES:
        for name, counts in overlap_outcomes(case, fits).items():
            print(f"{case}; shared: {name}: {_shown(counts)}")
    for copies in (1, 2, 10, 50, None):
        for has_ids in (True, False):
            counts = people_outcomes(copies, 10 * fits, has_ids)
            print(f"{copies or '1 to 50'} rows a person, ids: {has_ids}: {_shown(counts)}")
