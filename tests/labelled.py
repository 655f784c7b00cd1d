"""A table whose groups differ in merit, and in a proxy by which a model can even that out."""

import numpy as np
import pandas as pd


def people(rows=3000, seed=0, groups=2, proxy=2.0, base=0.0):
    """The features with the group `s`, a label of two classes, and a real-valued one."""
    random = np.random.default_rng(seed)
    group = random.integers(groups, size=rows)
    lead = group / (groups - 1)
    X = pd.DataFrame(
        {
            "a": random.normal(size=rows) + 0.8 * lead,
            "b": random.normal(size=rows) + 0.4 * lead,
            "proxy": random.normal(size=rows) + proxy * group,
            "s": np.array(list("uvwxyz"))[group],
        }
    )
    merit = 1.5 * X.a + X.b - 0.8 + base
    y = (merit + random.logistic(size=rows) > 0).astype(int).rename("y")
    return X, y, (merit + random.normal(size=rows)).rename("amount")


def largest_gap(scores, groups):
    """By brute force, at a hundred cut-offs."""
    cuts = np.quantile(scores, np.linspace(0.01, 0.99, 99))
    selected = pd.DataFrame(np.asarray(scores)[:, None] > cuts)
    return np.ptp(selected.groupby(np.asarray(groups)).mean().to_numpy(), axis=0).max()
