"""How far apart one model's scores put the populations, at one cut-off and at all of them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from tvrepair.bounds.probabilities import row_shares
from tvrepair.errors import InputError, LimitError
from tvrepair.histogram import Floats, count_codes
from tvrepair.repair.parity import Parity
from tvrepair.repair.populations import Indices, kernel_to

MAX_POPULATIONS = 1_000


@dataclass(frozen=True, eq=False)
class Members:
    """Which rows make up each population that a promise compares.

    Attributes
    ----------
    shares : array (populations, rows). Its product with any values gives each population's mean.
        Where groups are known only as probabilities, some entries are negative.
    groups : each population's compared group
    families : the runs of populations that are compared with each other
    people : each row's person, numbered from 0. Different people are independent.
    """

    shares: sparse.csr_array
    groups: Indices
    families: list[slice]
    people: Indices

    @classmethod
    def of(
        cls,
        parity: Parity,
        groups: NDArray[Any],
        strata: Indices,
        labels: Indices,
        weights: Floats,
        people: Indices,
    ) -> Members:
        """`groups` are the rows' codes, or their probabilities (rows, groups). `labels` are 0 or 1,
        and `parity.strata` numbers the `strata`."""
        is_known, shape = groups.ndim == 1, (strata.max() + 1, 2)
        if is_known:
            size = groups.max() + 1 if parity.attributes is None else len(parity.attributes)
            counts = count_codes((size, *shape), [groups, strata, labels], weights)
        else:
            counts = np.array([count_codes(shape, [strata, labels], weights)] * groups.shape[1])
        found, compared = parity.populations(counts), parity.members(len(counts))
        runs = [run for run in found.families if run.stop - run.start > 1]
        ends = np.cumsum([run.stop - run.start for run in runs]).tolist()
        if not runs:
            raise InputError(
                "No two groups have rows to compare. Pass rows of two groups or more, and name "
                "only coarse columns in `given`."
            )
        if ends[-1] > MAX_POPULATIONS:
            raise LimitError(
                f"The promise compares {ends[-1]:,} sets of rows, past the limit of "
                f"{MAX_POPULATIONS:,}. Pool the groups, or bin the columns in `given`."
            )
        blocks = []
        for run in runs:
            stratum, label = found.stratum[run.start], found.label[run.start]
            inside = ((strata == stratum) | (stratum < 0)) & ((labels == label) | (label < 0))
            (rows,) = inside.nonzero()
            if is_known:
                belongs = sparse.csc_array(compared[found.group[run]])
                block = belongs[:, groups[rows]] * weights[rows]
                block = sparse.coo_array(block / block.sum(axis=1)[:, None])
            else:
                block = sparse.coo_array(row_shares(groups[rows], weights[rows]))
            entries = block.data, (block.row, rows[block.col])
            blocks.append(sparse.csr_array(entries, (block.shape[0], len(weights))))
        families = list(map(slice, [0, *ends], ends))
        owners = np.concatenate([found.group[run] for run in runs])
        return cls(sparse.vstack(blocks, format="csr"), owners, families, people)

    @cached_property
    def _products(self) -> Floats:
        """For each two populations, the sum over people of the products of their shares' sizes."""
        by_person = abs(self.shares) @ kernel_to(self.people, self.people.max() + 1)
        return (by_person @ by_person.T).toarray()

    @property
    def sizes(self) -> Floats:
        """The number of equal, independent rows that each population is worth."""
        return 1 / self._products.diagonal()

    @cached_property
    def pairs(self) -> tuple[Indices, Indices]:
        """Each two populations of a family, in both orders."""
        compared = np.zeros(self._products.shape, bool)
        for family in self.families:
            compared[family, family] = True
        np.fill_diagonal(compared, False)
        first, second = compared.nonzero()
        return first, second

    def margins(self, risk: float) -> Floats:
        """For each pair, how far the difference of its rates can fall short of the true one at a
        cut-off that is fixed in advance, but for this `risk`. It is Hoeffding's inequality."""
        (first, second), squares = self.pairs, self._products.diagonal()
        ranges = squares[first] + squares[second] + 2 * self._products[first, second]
        return np.sqrt(ranges * np.log(1 / risk) / 2)

    def largest_gaps(self, scores: Floats) -> Floats:
        """For each pair, the most by which the first's rate passes the second's at any cut-off."""
        gaps = np.zeros(self._products.shape)
        for family in self.families:
            block = self.shares[family]
            ranks = np.unique(-scores[block.indices], return_inverse=True)[1]
            rows = list(map(slice, block.indptr, block.indptr[1:]))

            def rates(row: slice, ranks: Indices = ranks, shares: Floats = block.data) -> Floats:
                return np.bincount(ranks[row], shares[row], ranks.max() + 1).cumsum()

            # A lead can only grow at a score of the population's own rows.
            at_own_scores = np.concatenate([rates(row)[ranks[row]] for row in rows])
            for other, row in enumerate(rows, family.start):
                leads = at_own_scores - rates(row)[ranks]
                gaps[family, other] = np.maximum.reduceat(leads, block.indptr[:-1])
        return gaps[self.pairs].clip(0, 1)

    def gap_limits(self, scores: Floats, confidence: float) -> tuple[float, float, float]:
        """The largest gap between two populations at any cut-off, and two limits for the true one.

        The upper limit is a bound, if the scores' model never saw these rows. The true gap belongs
        to one pair and one cut-off, which do not depend on the rows. There the measured difference
        is within its margin of the truth, and the pair's largest is at least as large. So the bound
        pays nothing for the number of pairs or cut-offs. The lower limit must pay for the pairs,
        and is that of the Kolmogorov-Smirnov test.
        """
        gaps, risk = self.largest_gaps(scores), 1 - confidence
        low, high = gaps - self.margins(risk / len(gaps)), gaps + self.margins(risk)
        return float(gaps.max()), max(float(low.max()), 0.0), min(float(high.max()), 1.0)
