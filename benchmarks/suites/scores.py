"""`ScoreRepair`, against EquiPy and against ranking each group in pandas."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import ks_2samp

from benchmarks.case import Case, Contest
from benchmarks.peers import GROUP
from benchmarks.tables import numeric
from tvrepair import ScoreRepair

EQUIPY, RANKS = "EquiPy FairWasserstein", "pandas' rank by group"


def _contest(rows: int, against: str) -> Contest:
    from equipy.fairness import FairWasserstein

    X = numeric(rows, 1)[0]
    scores, groups = X.x0.to_numpy(), X[[GROUP]]

    def check(repaired: pd.DataFrame, theirs: np.ndarray | pd.Series) -> None:
        ours, is_one = repaired.x0.to_numpy(), X[GROUP].to_numpy() == 1
        assert ks_2samp(ours[is_one], ours[~is_one], method="asymp").statistic < 0.005
        for members in (is_one, ~is_one):
            assert (np.diff(ours[members][np.argsort(scores[members])]) >= 0).all()
        assert against == RANKS or np.abs(ours - theirs).mean() < 0.01

    peers = {
        EQUIPY: lambda: FairWasserstein().fit_transform(scores, groups, scores, groups),
        RANKS: lambda: X.groupby(GROUP).x0.rank(pct=True),
    }
    return Contest(lambda: ScoreRepair(GROUP).fit_transform(X), peers[against], check)


def cases(quick: bool) -> Iterator[Case]:
    name = "ScoreRepair.fit_transform"
    for rows in (2_000,) if quick else (100_000, 1_000_000):
        yield Case(f"{name}, {rows:,} rows", EQUIPY, partial(_contest, rows, EQUIPY), target=15)
    for rows in (2_000,) if quick else (100_000, 1_000_000, 10_000_000):
        yield Case(
            f"{name}, {rows:,} rows",
            RANKS,
            partial(_contest, rows, RANKS),
            target=2 if rows == 1_000_000 else None,
            series=name,
            size=rows,
        )
