"""Save a fitted repair, and load it.

The names in `RECORDS` and the fields of their types are the file format: docs/saving.md. A change
to any of them needs a new format version and a migration.
"""

from __future__ import annotations

import os
from typing import Any

import tvrepair
from tvrepair.discretize import GridDiscretizer, ScoreDiscretizer, TreeDiscretizer
from tvrepair.discretize.base import Added
from tvrepair.discretize.boosting import Forest
from tvrepair.discretize.cells import Cells
from tvrepair.discretize.decision import Inputs, Leaves, Tree
from tvrepair.discretize.parts import Bins, Combinations, Pools
from tvrepair.discretize.rules import Rule
from tvrepair.discretize.score import Scorer
from tvrepair.fitted.fitting import Counted
from tvrepair.fitted.model import Model, Problem
from tvrepair.fitted.tally import Tally
from tvrepair.io.archive import read_archive, write_archive
from tvrepair.repair.parity import Parity
from tvrepair.repair.plan import RepairPlan
from tvrepair.repair.populations import Gaps
from tvrepair.table.columns import Column
from tvrepair.table.groups import Groups
from tvrepair.table.labels import Labels
from tvrepair.table.roles import Layout
from tvrepair.table.values import Coded

_TYPES = (
    *(Model, Problem, Counted, Layout, Groups, Labels, Tally, Parity, RepairPlan, Gaps),
    *(Cells, Column, Coded, Added, Combinations, Bins, Pools, Rule),
    *(Leaves, Inputs, Tree, Scorer, Forest),
    *(GridDiscretizer, TreeDiscretizer, ScoreDiscretizer),
)
RECORDS: dict[str, type] = {kind.__name__: kind for kind in _TYPES}
_ESTIMATORS = ("TVRepair", "PrivateRepair")


def save(repair: Any, path: str | os.PathLike[str]) -> None:
    """Write an estimator's parameters and its `_state()`."""
    kind = next(base.__name__ for base in type(repair).__mro__ if base.__name__ in _ESTIMATORS)
    content = {
        "estimator": kind,
        "parameters": repair._parameters(),
        "output": getattr(repair, "_sklearn_output_config", {}).get("transform"),
        "state": repair._state(),
    }
    write_archive(path, content, RECORDS)


def load(path: str | os.PathLike[str]) -> Any:
    """Open a repair that `save` wrote. No code in the file is run."""

    def finish(content: dict[str, Any]) -> Any:
        kind = {name: name for name in _ESTIMATORS}[content["estimator"]]
        repair = getattr(tvrepair, kind)(**content["parameters"])
        repair._restore(content["state"])
        return repair.set_output(transform=content["output"])

    return read_archive(path, RECORDS, finish)
