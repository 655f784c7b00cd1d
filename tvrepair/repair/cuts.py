"""Move the cuts of a deterministic plan until it is near its bound.

A *chain* is a row of cells in the order of their scores, along which the output never falls. A
*run* is the part of a chain that has one output. Handing the start of a run down, or its end up,
keeps that order.
"""

from itertools import islice

import numpy as np
from numpy.typing import NDArray

from tvrepair.histogram import Floats
from tvrepair.repair.flow.network import Network
from tvrepair.repair.populations import Indices

# This close to `rho`, more steps would only fit the noise.
_NEAR = 0.002
_MOST_STEPS = 600


class Cuts:
    """The outputs of one stratum's `cells`, which stand in their chains' order.

    `targets` is (kernels, cells), and `outputs` are in rising order. `aim` (parts of all groups,
    outputs) is what the linear program's plan gives. Each step lowers the sum of squares by which
    the differences between compared populations stray from those of the `aim`.
    """

    def __init__(
        self,
        network: Network,
        cells: Indices,
        chains: Indices,
        outputs: Indices,
        targets: Indices,
        aim: Floats,
    ) -> None:
        self.network, self.chains, self.outputs, self.aim = network, chains, outputs, aim
        self.homes, self.masses = network.homes[cells], network.masses[:, :, cells]
        sorter = np.argsort(outputs)
        self.places = sorter[outputs.searchsorted(targets, sorter=sorter)]

        populations, strata = network.populations, network.parity.strata
        first, second = populations.pairs
        inside = populations.stratum[first] == (-1 if strata is None else strata[outputs[0]])
        self.differences = network.mix[first[inside]] - network.mix[second[inside]]
        self.form = (self.differences.T @ self.differences).toarray()

    def adjusted(self, rho: float, tolerance: float) -> Indices:
        """The new targets. Outputs are pooled only if the cuts alone miss the `tolerance`."""
        may_pool = self.network.reference is None and self.network.moves.allowed is None
        steps = iter(range(_MOST_STEPS))  # one allowance for all the rounds
        while True:
            for _ in islice(steps, _MOST_STEPS // 4):
                written = self._written()
                if self._disparity(written) <= rho + _NEAR or not self._step(written - self.aim):
                    break
            if not may_pool or self._disparity(self._written()) <= rho + tolerance - 1e-7:
                return self.outputs[self.places]
            for _ in range(1 + len(self.outputs) // 16):
                self._pool()

    def _written(self) -> Floats:
        """Array (parts of all groups, outputs)."""
        return np.array(
            [
                np.bincount(places, part, len(self.outputs))
                for places, parts in zip(self.places, self.masses, strict=True)
                for part in parts
            ]
        )

    def _disparity(self, written: Floats) -> float:
        return float(np.abs(self.differences @ written).sum(axis=1).max(initial=0)) / 2

    def _step(self, error: Floats) -> bool:
        """Make each kernel's best move, and say whether any helped."""
        parts, helped = self.masses.shape[1], False
        for kernel, places in enumerate(self.places):
            if kernel == self.network.reference:
                continue
            of_kernel = slice(kernel * parts, (kernel + 1) * parts)
            pull = self.form[of_kernel] @ error
            offers = (
                self._best(kernel, pull, self.form[of_kernel, of_kernel], way) for way in (1, -1)
            )
            gain, cells, place = max(offers, key=lambda offer: offer[0])
            if gain > 1e-14:
                moved = self.masses[kernel][:, cells].sum(axis=1)
                error[of_kernel, places[cells[0]]] -= moved
                error[of_kernel, place] += moved
                places[cells], helped = place, True
        return helped

    def _best(
        self, kernel: int, pull: Floats, form: Floats, way: int
    ) -> tuple[float, Indices, int]:
        """The best start of a run to hand down or, with `way` -1, end of a run to hand up: its
        gain, its cells and their new place among the outputs."""
        cells = np.arange(len(self.chains))[::way]
        places, opens_chain = self.places[kernel, cells], _changes(self.chains[cells])
        start = np.maximum.accumulate(np.arange(len(cells)) * (opens_chain | _changes(places)))
        new = np.where(opens_chain[start], places - way, places[start - 1])
        new = new.clip(0, len(self.outputs) - 1)

        moved = _sums_from(start, self.masses[kernel][:, ::way])
        gains = (moved * (pull[:, places] - pull[:, new] - form @ moved)).sum(axis=0)
        if self.network.moves.allowed is not None:
            barred = ~self.network.moves.permits(self.homes[cells], self.outputs[new])
            gains[_sums_from(start, barred[None].astype(np.float64))[0] > 0] = 0
        last = int(gains.argmax())
        return float(gains[last]), cells[start[last] : last + 1], int(new[last])

    def _pool(self) -> None:
        """Join the two neighbouring outputs whose boundary is furthest off, in the heavier one."""
        written = self._written()
        below = np.cumsum(written - self.aim, axis=1)[:, :-1]
        lower = int((below * (self.form @ below)).sum(axis=0).argmax())
        lighter = lower + int(written[:, lower : lower + 2].sum(axis=0).argmin())
        self.outputs = np.delete(self.outputs, lighter)
        self.aim = np.add.reduceat(self.aim, np.delete(np.arange(len(written.T)), lower + 1), 1)
        self.places -= self.places > lower


def _changes(values: Indices) -> NDArray[np.bool_]:
    return np.concatenate([[True], values[1:] != values[:-1]])


def _sums_from(start: Indices, values: Floats) -> Floats:
    """For each column, the sum of the columns from its `start` up to itself."""
    sums = np.cumsum(values, axis=1)
    return sums - (sums - values)[:, start]
