"""Small generated tables, and measures of an output that use nothing from the package."""

from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd


def people(rows=2000, seed=0):
    """Two discrete columns that depend on `sex`, and a label that depends on all three."""
    random = np.random.default_rng(seed)
    male = random.random(rows) < 0.6
    table = pd.DataFrame(
        {
            "sex": np.where(male, "m", "f"),
            "hours": 20 + 10 * random.binomial(3, np.where(male, 0.65, 0.4)),
            "school": random.binomial(2, np.where(male, 0.55, 0.45)),
        }
    )
    chance = 0.05 + (table.hours - 20) / 60 + table.school / 8 + male / 10
    return table, (random.random(rows) < chance).astype(int)


def wide(rows=3000, seed=0):
    """Six columns of mixed types, with missing values, and a label."""
    random = np.random.default_rng(seed)
    male = random.random(rows) < 0.6
    skill = random.normal(size=rows) + 0.6 * male
    table = pd.DataFrame(
        {
            "sex": np.where(male, "m", "f"),
            "pay": np.exp(skill + random.normal(size=rows) / 2),
            "age": random.integers(18, 70, rows),
            "job": pd.Categorical.from_codes(
                random.binomial(3, np.where(male, 0.6, 0.35)), ["care", "desk", "shop", "site"]
            ),
            "test": np.where(random.random(rows) < 0.1, np.nan, skill + random.normal(size=rows)),
            "union": random.random(rows) < 0.3,
            "town": random.choice(["north", "south", "west"], rows),
        }
    )
    return table, pd.Series(skill + random.normal(size=rows) / 2 > 0.6).astype(int)


def written_tv(output, groups):
    """The largest total variation between two groups' rows."""
    rows = pd.util.hash_pandas_object(pd.DataFrame(output), index=False).to_numpy()
    shares = pd.crosstab(rows, np.asarray(groups), normalize="columns")
    return max(abs(shares[a] - shares[b]).sum() / 2 for a, b in combinations(shares, 2))


def same_records(first, second):
    """Whether two pandas tables hold the same rows, in any order."""
    return Counter(map(repr, first.itertuples(False))) == Counter(
        map(repr, second.itertuples(False))
    )
