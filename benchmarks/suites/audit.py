"""`audit` of a table of groups and decisions, against fairlearn's `MetricFrame`."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import tvrepair
from benchmarks.case import Case, Contest


def _decisions(rows: int, labelled: bool) -> Contest:
    """Each group's count and selection rate, and with a label its error rates too."""
    from fairlearn import metrics

    random = np.random.default_rng(0)
    group, y = random.choice(list("abcd"), rows), random.integers(0, 2, rows)
    hired = (random.random(rows) < 0.2 + 0.3 * y + 0.1 * (group == "a")).astype(np.int64)
    X = pd.DataFrame({"group": group, "hired": hired})
    figures = {"rows": metrics.count, "rate": metrics.selection_rate}
    if labelled:
        figures["true_positive_rate"] = metrics.true_positive_rate
        figures["false_positive_rate"] = metrics.false_positive_rate

    def ours() -> Any:
        return tvrepair.audit(X, y if labelled else None, sensitive="group", predictions="hired")

    def peer() -> Any:
        return metrics.MetricFrame(
            metrics=figures, y_true=y, y_pred=X.hired, sensitive_features=X.group
        )

    def check(found: Any, frame: Any) -> None:
        groups = found.decisions.impacts[0].groups
        assert np.allclose([[getattr(g, name) for name in figures] for g in groups], frame.by_group)
        assert np.isclose(found.decisions.four_fifths_ratio, frame.ratio()["rate"])

    return Contest(ours, peer, check)


def cases(quick: bool) -> Iterator[Case]:
    for rows, target in [(1_000, 2), (200_000, 20)][: 1 if quick else 2]:
        for labelled in (False, True):
            what = "groups, decisions and labels" if labelled else "groups and decisions"
            setup = partial(_decisions, rows, labelled)
            yield Case(
                f"`audit` of {what}, {rows:,} rows", "fairlearn's `MetricFrame`", setup, target
            )
