"""AIF360's pre-processors, on plain tables. `GROUP` is a column of 0 and 1."""

import logging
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
