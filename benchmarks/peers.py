"""AIF360's and aequitas's pre-processors, on plain tables. `GROUP` is a column of 0 and 1."""

import logging
import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from typing import Any

import numpy as np
import pandas as pd

GROUP = "group"
SIDES = {"unprivileged_groups": [{GROUP: 0}], "privileged_groups": [{GROUP: 1}]}


def aif360() -> Any:
    """Its pre-processing module, without the notices about optional packages."""
    logging.disable(logging.WARNING)
    from aif360.algorithms import preprocessing

    logging.disable(logging.NOTSET)
    return preprocessing


def aequitas(module: str) -> Any:
    """aequitas pins pandas 2, and its packages import torch and hydra on the way to these modules,
    which need none of them. So it is installed with `--no-deps`, and those packages are entered
    but not run."""
    for inner in ("", ".flow", ".flow.utils", ".flow.methods", ".flow.methods.preprocessing"):
        package = f"aequitas{inner}"
        if package not in sys.modules:
            sys.modules[package] = module_from_spec(find_spec(package))
    sys.modules["aequitas.flow.utils"].create_logger = logging.getLogger
    return import_module(f"aequitas.flow.methods.preprocessing.{module}")


def dataset(X: pd.DataFrame, y: Any) -> Any:
    aif360()
    from aif360.datasets import BinaryLabelDataset

    table = X.astype(float).assign(label=np.asarray(y, float))
    return BinaryLabelDataset(df=table, label_names=["label"], protected_attribute_names=[GROUP])


def one_hot(X: pd.DataFrame) -> pd.DataFrame:
    """All numbers, as the peers need them."""
    return pd.get_dummies(X, prefix_sep="=", dtype=float)


def optimized_preprocessing(columns: list[str]) -> Any:
    """`OptimPreproc` on binned columns, with a distortion that counts the steps of a change."""
    from aif360.algorithms.preprocessing.optim_preproc_helpers.opt_tools import OptTools

    def distortion(old: dict[str, Any], new: dict[str, Any]) -> float:
        steps = [abs(float(old[name]) - float(new[name])) for name in columns]
        return 3.0 if max(steps) > 1 else float(max(steps) + (old["label"] != new["label"]))

    options = {"epsilon": 0.05, "clist": [0.99, 1.99, 2.99], "dlist": [0.5, 0.2, 0]}
    return aif360().OptimPreproc(OptTools, {"distortion_fun": distortion, **options})
