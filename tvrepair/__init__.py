"""Repair data so that models treat protected groups alike, and show what that cost."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tvrepair.analysis.audit import audit
    from tvrepair.analysis.comparer import compare
    from tvrepair.discretize import GridDiscretizer, ScoreDiscretizer, TreeDiscretizer
    from tvrepair.estimators.fair import FairClassifier, FairRegressor
    from tvrepair.estimators.labels import LabelRepair
    from tvrepair.estimators.private import PrivateRepair
    from tvrepair.estimators.repair import TVRepair
    from tvrepair.estimators.saving import load
    from tvrepair.estimators.scores import ScoreRepair
    from tvrepair.estimators.search import frontier, meet_bound
    from tvrepair.estimators.swap import SwapRepair
    from tvrepair.histogram import Histogram
    from tvrepair.repair.barycenter import tv_barycenter
    from tvrepair.repair.plan import RepairPlan
    from tvrepair.repair.solve import solve_repair

__version__ = "0.3.0"

# Names resolve on first use, so that `tvrepair --help` does not wait for scikit-learn.
_HOMES = {
    "FairClassifier": "estimators.fair",
    "FairRegressor": "estimators.fair",
    "GridDiscretizer": "discretize",
    "Histogram": "histogram",
    "LabelRepair": "estimators.labels",
    "PrivateRepair": "estimators.private",
    "RepairPlan": "repair.plan",
    "ScoreDiscretizer": "discretize",
    "ScoreRepair": "estimators.scores",
    "SwapRepair": "estimators.swap",
    "TVRepair": "estimators.repair",
    "TreeDiscretizer": "discretize",
    "audit": "analysis.audit",
    "compare": "analysis.comparer",
    "frontier": "estimators.search",
    "load": "estimators.saving",
    "meet_bound": "estimators.search",
    "solve_repair": "repair.solve",
    "tv_barycenter": "repair.barycenter",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tvrepair' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"tvrepair.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
