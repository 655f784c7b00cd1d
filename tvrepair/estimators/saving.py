"""Open a saved repair."""

import os

from tvrepair.estimators.base import BaseRepair
from tvrepair.estimators.private import PrivateRepair
from tvrepair.estimators.repair import TVRepair
from tvrepair.estimators.scores import ScoreRepair
from tvrepair.estimators.swap import SwapRepair
from tvrepair.io.archive import read_archive

_ESTIMATORS: list[type[BaseRepair]] = [TVRepair, PrivateRepair, ScoreRepair, SwapRepair]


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
    by_kind = {estimator.kind: estimator for estimator in _ESTIMATORS}
    return read_archive(path, lambda content: by_kind[content["fit"]["kind"]].from_saved(content))
