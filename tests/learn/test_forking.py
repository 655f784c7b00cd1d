"""A process that has fitted can fork, and its child can fit."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import multiprocessing, numpy as np, pandas as pd
from tvrepair import TVRepair

X = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 3)), columns=["a", "b", "g"])
X["g"] = X.g + X.a > 0

def fit():  # a blind repair both boosts and clusters
    TVRepair("g", blind=True, discretizer="score").fit(X, X.b + X.a > 0)

fit()
child = multiprocessing.get_context("fork").Process(target=fit, daemon=True)
child.start()
child.join(120)
raise SystemExit(child.exitcode != 0)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="the system cannot fork")
def test_a_child_that_was_forked_after_a_fit_can_fit():
    subprocess.run(
        [sys.executable, "-c", PROGRAM], env=os.environ | {"OMP_NUM_THREADS": "2"}, check=True
    )
