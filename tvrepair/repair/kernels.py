"""Turn a group's distributions before and after into its kernel.

Only cells that lose mass send, and only cells that gain receive. So the share of rows that move is
the total variation between the two distributions, which is the least possible, with labels or not.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from tvrepair.histogram import Floats
from tvrepair.lp import Solver
from tvrepair.repair.problem import ROUNDING
from tvrepair.repair.transport.coupling import Coupling, Indices, Units, in_units, staircase


class _Route(NamedTuple):
    senders: Indices
    receivers: Indices
    supply: Units
    demand: Units

    def is_like(self, other: "_Route") -> bool:
        """Whether the same cells send and receive, in the same proportions but for rounding."""
        return (
            np.array_equal(self.senders, other.senders)
            and np.array_equal(self.receivers, other.receivers)
            and np.allclose(self.supply, other.supply, rtol=1e-10, atol=16)
            and np.allclose(self.demand, other.demand, rtol=1e-10, atol=16)
        )


class Mover:
    """Builds one group's kernels.

    Along a frontier a group often moves the same way, only less far. Then its transport is reused.
    """

    def __init__(self, before: Floats, points: Floats | None, solver: Solver) -> None:
        self._before, self._points, self._solver = before, points, solver
        self._last: tuple[_Route, Coupling] | None = None

    def kernel(self, after: Floats) -> sparse.csr_array:
        before, cells = self._before, len(after)
        loss, dust = before - after, ROUNDING * before
        senders, receivers = np.flatnonzero(loss > dust), np.flatnonzero(loss < -dust)
        if not (len(senders) and len(receivers)):
            return sparse.eye_array(cells, format="csr")
        sent, held = loss[senders], before[senders]
        route, arcs = self._couple(
            _Route(senders, receivers, in_units(sent), in_units(-loss[receivers]))
        )
        chances = arcs.units * (sent / held / route.supply)[arcs.senders]
        staying = np.ones(cells)
        staying[senders] = after[senders] / held
        stays = np.flatnonzero(staying)
        sources = np.concatenate([stays, senders[arcs.senders]], dtype=np.int32)
        targets = np.concatenate([stays, receivers[arcs.receivers]], dtype=np.int32)
        entries = np.concatenate([staying[stays], chances]), (sources, targets)
        return sparse.csr_array(entries, shape=(cells, cells))

    def _couple(self, route: _Route) -> tuple[_Route, Coupling]:
        if self._points is None:
            return route, staircase(route.supply, route.demand)
        from tvrepair.repair.transport.solve import transport

        if self._last is None or not route.is_like(self._last[0]):
            ends = self._points[route.senders], self._points[route.receivers]
            self._last = route, transport(route.supply, route.demand, *ends, self._solver)
        return self._last
