"""A solver's answer."""

from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from tvrepair.histogram import Floats


class Status(StrEnum):
    """How a solve ended."""

    OPTIMAL = "optimal"
    INFEASIBLE = "infeasible"
    UNBOUNDED = "unbounded"
    TIME_LIMIT = "time limit"
    FAILED = "failed"


@dataclass(frozen=True, eq=False)
class Result:
    """A solver's answer. `duals` are per row: the reduced costs are `cost - matrix.T @ duals`.

    `detail` is the solver's own word on a failure.
    """

    status: Status
    primal: Floats = field(default_factory=lambda: np.empty(0))
    duals: Floats = field(default_factory=lambda: np.empty(0))
    objective: float = np.nan
    detail: str = ""
