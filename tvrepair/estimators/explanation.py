"""Row by row, what a repair will do."""

from __future__ import annotations

import numpy as np
import pandas as pd

from tvrepair.discretize.cells import Cells
from tvrepair.discretize.values import Codes
from tvrepair.estimators.model import Model
from tvrepair.estimators.sources import Batch


def explain(model: Model, batch: Batch) -> pd.DataFrame:
    placed, sampler, cells = model.place(batch), model.sampler, model.problem.counted.cells
    slots = model.slots(batch, placed)
    likeliest = np.full(sampler.still + 1, -1)
    order = np.argsort(sampler.shares, kind="stable")
    likeliest[sampler.sources[order]] = sampler.targets[order]  # the largest share is written last
    inside = np.ones(len(slots), bool)
    inside[placed.outside] = False
    return pd.DataFrame(
        {
            "cell": placed.cells.astype(np.int64),
            "rule": _rules(cells, placed.cells),
            "inside": inside,
            "chance": sampler.chance[slots],
            "likeliest": _rules(cells, likeliest[slots]),
        },
        index=getattr(batch.table.native, "index", None),
    )


def _rules(cells: Cells, numbers: Codes) -> pd.Categorical:
    """The rule of each cell, and missing for -1."""
    used, codes = np.unique(numbers, return_inverse=True)
    rules = [None] * int((used < 0).sum()) + cells.rules_of(used[used >= 0])
    return pd.Categorical(rules).take(codes)
