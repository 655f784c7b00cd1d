"""The coarsest cells on which a shift matters to a repair."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from tvrepair.histogram import Floats
from tvrepair.repair.parity import Parity
from tvrepair.repair.populations import Indices, Kernels, kernel_to, push


class Routes:
    """A repair, restated for the compared groups and for *routes* in place of cells.

    Cells with the same home and the same kernel rows are one route. A shift among them changes no
    output, and measuring it would only add noise. Where a compared group is made of several
    groups, a route is a kernel row of any of them, so a change in their shares is a shift too.

    Attributes
    ----------
    kernels : for each compared group, a kernel (routes, outputs)
    homes : each route's home
    parity : the promise, for counts by compared group
    """

    def __init__(self, kernels: Kernels, homes: Indices, parity: Parity) -> None:
        self._original, groups = parity, len(kernels)
        # Two different rows have no chance of giving the same mean of random numbers.
        probe = np.random.default_rng(0).random(kernels[0].shape[1])
        marks = np.array([kernel @ probe for kernel in kernels])
        if parity.attributes is None:
            first, routes = _distinct(homes, *marks)
            self.kernels, self.parity = [kernel[first] for kernel in kernels], parity
        else:
            first, routes = _distinct(np.tile(homes, groups), marks.ravel())
            attribute = parity.compared_attributes(groups)
            values = np.arange(len(attribute)) - attribute.searchsorted(attribute)
            is_member = attribute[:, None] == np.arange(attribute[-1] + 1)
            self.kernels = [sparse.vstack(kernels, format="csr")[first]] * len(attribute)
            self.parity = replace(parity, attributes=np.where(is_member, values[:, None], -1))
        self.homes = homes[first % len(homes)]
        routes = np.broadcast_to(routes.reshape(-1, len(homes)), marks.shape)
        self._onto = [kernel_to(route, len(first)) for route in routes]

    def counts(self, counts: Floats) -> Floats:
        """Counts (groups, cells[, labels]) as counts (compared groups, routes[, labels])."""
        return self._original.pooled(push(counts, self._onto))


def _distinct(*keys: Indices | Floats) -> tuple[Indices, Indices]:
    """The first entry with each combination of the keys, and each entry's combination."""
    rows = np.column_stack(keys)
    _, first, kinds = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    return first, kinds.ravel()
