"""How fine the cells may be before a histogram stops saying anything about new rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from tvrepair.discretize.parts import Combinations
from tvrepair.histogram import count_codes
from tvrepair.table.values import Codes, Floats

MOST_ERROR = 0.05
FEWEST_CELLS = 8


def sampling_error(counts: Floats, sizes: Floats, doubt: Floats | float = 0.0) -> float:
    """The largest expected TV between a population and a sample of its (effective) size.

    `counts` is (populations, cells). `doubt` is added to every share.
    """
    totals = counts.sum(axis=1, keepdims=True)
    shares = counts / np.where(totals > 0, totals, 1)
    spread = np.sqrt((shares + np.reshape(doubt, (-1, 1))) * (1 - shares).clip(0)).sum(axis=1)
    return float((spread[sizes > 0] / np.sqrt(2 * np.pi * sizes[sizes > 0])).max(initial=0))


@dataclass(frozen=True, eq=False)
class Sizer:
    """Judges candidate cells on the sample.

    `populations` numbers each sampled row's group (and label, if the promise conditions on it).
    `sizes` are their effective sizes in the whole table, and `sampled` their rows in the sample,
    or infinity where that is all of them. `pinned` are the codes that all cells are split by.
    """

    populations: Codes
    weights: Floats
    sizes: Floats
    sampled: Floats
    most_cells: int
    pinned: Codes | None = None

    def measure(self, codes: Sequence[Codes]) -> tuple[int, float]:
        """The number of cells that these codes make, and their sampling error."""
        codes = [*codes, *([] if self.pinned is None else [self.pinned])]
        count, cells = _cells(codes)
        if count > self.most_cells:
            return count, np.inf
        counts = count_codes((len(self.sizes), count), [self.populations, cells], self.weights)
        # Square roots of sampled counts run low; three eighths of a row makes up for that.
        return count, sampling_error(counts, self.sizes, 0.375 / self.sampled)

    def finest(
        self, codes_at: Callable[[int], Sequence[Codes]], most: int, error: float = MOST_ERROR
    ) -> int:
        """The largest size up to `most` within `error`, or the least that gives enough cells."""
        floor = FEWEST_CELLS if self.pinned is None else FEWEST_CELLS // 2
        least = 1
        while least < most and _cells(codes_at(least))[0] < floor:
            least += 1
        while least < most:
            middle = (least + most + 1) // 2
            if self.measure(codes_at(middle))[1] <= error:
                least = middle
            else:
                most = middle - 1
        return least

    def room(self, error: float = MOST_ERROR) -> int:
        """A generous guess at the most cells that could be within `error`."""
        even = 2 * np.pi * error**2 * self.sizes[self.sizes > 0].min()
        return int(np.clip(3 * even, 2 * FEWEST_CELLS, max(self.most_cells, FEWEST_CELLS)))


def _cells(codes: Sequence[Codes]) -> tuple[int, Codes]:
    """How many cells these codes make, and each row's."""
    combinations, cells = Combinations.of(codes, [int(code.max()) + 1 for code in codes])
    return len(combinations), cells
