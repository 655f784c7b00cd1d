"""Open a saved repair."""

import os

from tvrepair.discretize.fit import DISCRETIZERS
from tvrepair.estimators.base import BaseRepair
from tvrepair.estimators.private import PrivateRepair
from tvrepair.estimators.repair import TVRepair
from tvrepair.estimators.swap import SwapRepair
from tvrepair.fitted.saved import decode
from tvrepair.io.archive import Fields, read_archive

_ESTIMATORS: dict[str, type[BaseRepair]] = {
    "cells": TVRepair,
    "private": PrivateRepair,
    "swap": SwapRepair,
}


def load(path: str | os.PathLike[str]) -> BaseRepair:
    """Open a repair that `save` wrote. No code in the file is run.

    Examples
    --------
    >>> import pandas as pd
    >>> from tvrepair import TVRepair
    >>> X = pd.DataFrame({"sex": ["f", "m"] * 50, "hours": [20, 40, 40, 40] * 25})
    >>> TVRepair("sex", rho=0.1).fit(X).save("repair.tvr")
    >>> load("repair.tvr").rho
    0.1
    """
    return read_archive(path, _estimator)


def _estimator(content: Fields) -> BaseRepair:
    parameters = content["parameters"]
    if isinstance(settings := parameters.get("discretizer"), dict):
        parameters["discretizer"] = DISCRETIZERS[settings.pop("kind")](**settings)
    repair = _ESTIMATORS[content["fit"]["kind"]](**parameters)
    repair.fitted_ = decode(content["fit"])
    return repair.set_output(transform=content["container"])
