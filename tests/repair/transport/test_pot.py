"""We use POT without its deep-learning back ends, and a user's own POT keeps them."""

import os
import subprocess
import sys

import pytest

HEAVY = ["torch", "jax", "tensorflow", "cupy", "geomloss"]
# Each stand-in records that it was asked for. All but torch then fail, which POT takes in stride.
RECORD = "import sys; sys.asked.add(__name__)\n"
TORCH = "class Tensor: pass\n"
PRELUDE = """
import os, sys
sys.asked = set()
environment = dict(os.environ)

def fit():
    import numpy as np, pandas as pd
    from tvrepair import TVRepair
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(4, size=(900, 2)), columns=["a", "b"])
    repair = TVRepair("group").fit(table.assign(group=rng.integers(2, size=900)))
    assert repair.plan_.change > 0 and "_tvrepair_ot.lp" in sys.modules
    assert {key for key in os.environ if key.startswith("POT")} == {
        key for key in environment if key.startswith("POT")
    }

def use_pot():
    import ot
    assert ot.backend.torch is sys.modules["torch"]
    assert ot.backend.TorchBackend in ot.backend.get_available_backend_implementations()
    assert ot.emd2([0.5, 0.5], [0.25, 0.75], [[0.0, 1.0], [1.0, 0.0]]) == 0.25
    assert ot.emd2_1d([0.0, 1.0], [2.0, 3.0], metric="cityblock") == 2
"""
SCRIPTS = {
    "after us": """
fit()
assert not sys.asked, sys.asked
assert not {"ot", "cvxpy", "highspy", "matplotlib", "networkx"} & set(sys.modules)
use_pot()
fit()
""",
    "before us": "use_pot(); fit(); use_pot()",
}


@pytest.mark.parametrize("order", SCRIPTS)
def test_pot_is_imported(order, tmp_path):
    for name in HEAVY:
        body = TORCH if name == "torch" else "raise ImportError\n"
        (tmp_path / f"{name}.py").write_text(RECORD + body)
    environment = {key: value for key, value in os.environ.items() if not key.startswith("POT")}
    environment["PYTHONPATH"] = os.pathsep.join([str(tmp_path), *sys.path])
    command = [sys.executable, "-c", PRELUDE + SCRIPTS[order]]
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
