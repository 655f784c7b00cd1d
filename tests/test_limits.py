"""Past each stated limit comes a refusal, and never a crash for want of memory."""

import subprocess
import sys

import pytest

SCRIPT = """
import resource
import numpy as np, pandas as pd
from tvrepair import Histogram, PrivateRepair, TVRepair, solve_repair
from tvrepair.errors import LimitError
from tvrepair.repair.moves import Moves

random = np.random.default_rng(0)
rows = 1_500_000
X = pd.DataFrame({"g": np.arange(rows) % 2, "code": np.arange(rows) % 5000})
X["x"] = random.random(rows)
TVRepair("g", objective="accuracy").fit(X[:999], X.x[:999] > 0.5)
held = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (held + 2**30,) * 2)

def counts(*shape):
    return Histogram(random.integers(1, 9, shape))

for name, attempt in {
    "groups": lambda: TVRepair("code", categorical="code").fit(X),
    "cells": lambda: Histogram(np.broadcast_to(1.0, (2, 10**9))),
    "exact": lambda: TVRepair("g", discretizer="exact").fit(X),
    "kernel": lambda: solve_repair(counts(2, 50_000), 0.01, formulation="kernel"),
    "pairs": lambda: solve_repair(counts(200, 2000), 0.01),
    "arcs": lambda: solve_repair(counts(2, 200_000), 0.01, moves=Moves(blind=True)),
    "domain": lambda: PrivateRepair("g", domain={"x": range(10**5), "code": range(10**5)}).fit(X),
}.items():
    try:
        attempt()
    except LimitError as error:
        print(name, "limit of" in str(error))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is set through /proc")
def test_each_limit_refuses_under_a_memory_cap():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    names = ["groups", "cells", "exact", "kernel", "pairs", "arcs", "domain"]
    assert done.stdout.splitlines() == [f"{name} True" for name in names], done.stderr
