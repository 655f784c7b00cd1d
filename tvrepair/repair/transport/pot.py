"""Load POT's exact solver, without the deep-learning libraries that `import ot` would bring.

POT imports torch, JAX, CuPy and TensorFlow unless its switches are set, and keeps that choice for
the life of the process. So `ot.lp` is loaded with the switches set, under a name of our own. A
user's `import ot`, before or after, gets a separate package with all its back ends.
"""

import os
import sys
import threading
from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec

_ALIAS = "_tvrepair_ot"
_SWITCHES = [f"POT_BACKEND_DISABLE_{name}" for name in ("PYTORCH", "JAX", "CUPY", "TENSORFLOW")]
_LOADING = threading.Lock()


@cache
def load_emd() -> Callable[..., tuple]:
    """The function `ot.lp.emd`, for NumPy and SciPy arrays."""
    installed = find_spec("ot")
    if installed is None:
        raise ModuleNotFoundError("tvrepair needs POT. Run `pip install pot`.", name="ot")
    # An empty parent, since POT's own would import all its other solvers, and theirs.
    parent = ModuleSpec(_ALIAS, None, is_package=True)
    parent.submodule_search_locations = installed.submodule_search_locations
    with _LOADING:
        sys.modules.setdefault(_ALIAS, module_from_spec(parent))
        unset = [name for name in _SWITCHES if not os.environ.get(name)]
        os.environ.update(dict.fromkeys(unset, "1"))
        try:
            return import_module(f"{_ALIAS}.lp").emd
        finally:
            for name in unset:
                del os.environ[name]
