import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def people():
    """Make a table whose groups differ in every column, with a label and missing values."""

    def make(rows=3000, groups=2, seed=0):
        random = np.random.default_rng(seed)
        group = random.integers(groups, size=rows)
        tilt = group / (groups - 1)
        grade = random.binomial(4, 0.3 + 0.3 * tilt)
        return pd.DataFrame(
            {
                "group": [f"g{number:02}" for number in group],
                "grade": grade,
                "job": np.array(["clerk", "smith", None])[random.binomial(2, 0.2 + 0.4 * tilt)],
                "hired": np.where(random.random(rows) < 0.2 + 0.15 * grade, "yes", "no"),
            }
        )

    return make
