"""Whether a table shares rows with the one that was fitted, without keeping any fitted row.

Shared rows pull a held-out total variation towards the planned one, in two ways, and each has a
test. Cells can fit the accidents of rows that are all different: `Probes` recognizes some of those
rows. Where equal rows are natural nothing can be recognized, but a bound then fails only if the
table's counts are nearer to the fitted ones than the population's are: `follows_counts` sees that.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tvrepair.hashes import Hashes, rounded_hashes
from tvrepair.histogram import Floats, count_codes
from tvrepair.repair.populations import Indices
from tvrepair.seeds import generator

# Each test accuses an independent table at most this often, for all groups together.
_FALSE_ALARM = 4e-5
_MOST_PROBES = 1000
# A bucket is shared by all the rows that hash to it, so no row can be read back from a probe.
_BUCKETS_PER_ROW = 32
# A population that has drifted towards its commoner rows may meet the probes this much more often.
_DRIFT = 1.25
_FEW_COUNTS = 30
_SURELY_SEEN = 6
# A table of fewer distinct rows, or of more copies of each, is taken to list kinds of people.
_FEWEST_PEOPLE = 200
_MOST_COPIES = 100


def names_people(keys: Hashes, groups: Indices) -> bool:
    """Whether many rows repeat a key, and do so within one group, as one person's rows would."""
    rows, repeats = len(keys), _repeats(keys)
    if repeats < rows / 4 or rows - repeats < max(_FEWEST_PEOPLE, rows / _MOST_COPIES):
        return False
    return _repeats(keys + groups.astype(np.uint64)) >= 0.99 * repeats


def plainly_repeated(columns: Sequence[NDArray[np.number]], groups: Indices) -> bool:
    """Whether equal rows are one person written several times, rather than people who are alike.
    For that, they must also be far more common than the columns' own ties explain."""
    hashes, random = rounded_hashes(columns, len(groups)), generator("repeats", 0)
    if not names_people(hashes, groups):
        return False
    shuffled = rounded_hashes((random.permutation(column) for column in columns), len(groups))
    return _repeats(shuffled) < _repeats(hashes) / 4


def _repeats(keys: Hashes) -> int:
    return int(np.count_nonzero(np.diff(np.sort(keys)) == 0))


@dataclass(frozen=True, eq=False)
class Probes:
    """The hash buckets, out of `n_buckets`, of some fitted rows that no other resembled.

    Other fitted rows show how often chance meets them: of each group's `tried`, `met` did. An
    independent table is exchangeable with those rows, and one that holds fitted rows meets more.
    """

    buckets: NDArray[np.uint32]
    n_buckets: int
    tried: Floats
    met: Floats

    @classmethod
    def of(cls, hashes: Hashes, groups: Indices, n_groups: int, n_rows: int) -> Probes:
        """From rows drawn at random within each group, out of a table of `n_rows`."""
        n_buckets = min(_BUCKETS_PER_ROW * n_rows, 2**32)
        buckets = hashes % np.uint64(n_buckets)
        choosing, trying = np.array_split(generator("probes", 0).permutation(len(groups)), 2)
        _, first, counts = np.unique(buckets[choosing], return_index=True, return_counts=True)
        alone = choosing[np.sort(first[counts == 1])]
        # The groups take turns, since a small one is the likeliest to set the bound.
        alone = alone[np.argsort(groups[alone], kind="stable")]
        turns = np.arange(len(alone)) - np.searchsorted(groups[alone], groups[alone])
        chosen = np.sort(buckets[alone[np.argsort(turns, kind="stable")[:_MOST_PROBES]]])
        meeting = trying[np.isin(buckets[trying], chosen)]
        tried, met = (count_codes((n_groups,), [groups[chosen]]) for chosen in (trying, meeting))
        return cls(chosen.astype(np.uint32), n_buckets, tried, met)

    @property
    def are_blunt(self) -> bool:
        """Whether equal rows are so common that meeting one says little."""
        too_few = max(2 * self.met.sum(), min(self.tried.sum(), _MOST_PROBES) / 10)
        return bool(len(self.buckets) <= too_few)

    def meets(self, hashes: Hashes) -> NDArray[np.bool_]:
        """Which of these rows fall in a probe's bucket."""
        return np.isin(hashes % np.uint64(self.n_buckets), self.buckets)

    def recognizes(self, tried: Floats, met: Floats) -> bool:
        """Whether another table meets the probes too often, with `met` of each group's `tried`."""
        from scipy.special import rel_entr

        # Given all the meetings, the other table's are hypergeometric. Chernoff's bound covers it.
        both = met + self.met
        expected = both * _DRIFT * tried / (_DRIFT * tried + self.tried).clip(1e-300)
        met, both, expected = (np.append(counts, counts.sum()) for counts in (met, both, expected))
        surprise = rel_entr(met, expected) + rel_entr(both - met, (both - expected).clip(0))
        return _is_rare(np.where(met > expected, np.exp(-surprise), 1.0))


def follows_counts(new: Floats, fitted: Floats) -> bool:
    """Whether counts (groups, cells) follow the fitted ones more closely than independent rows
    could: the lower tail of Pearson's test that two samples have one source."""
    from scipy.special import chdtr

    statistic, freedom = (np.append(terms, terms.sum()) for terms in _pearson(new, fitted))
    return _is_rare(np.where(freedom > 0, chdtr(freedom.clip(1), statistic), 1.0))


def unnoticed_share(new: Floats, fitted: Floats) -> float:
    """The share of a much longer table that could be fitted rows, unseen by `follows_counts` and
    yet on enough cells to use up a certificate's margin. For most tables it is 0."""
    share, freedom = fitted.sum() / new.sum(), _pearson(new, fitted)[1].sum()
    if freedom < _FEW_COUNTS or share > 0.5 or (new < fitted).any():
        return 0.0
    # Those rows would lower Pearson's statistic by this many of its standard deviations.
    deviations = 2 * share / (1 + share) * np.sqrt(freedom / 2)
    return float(share) if deviations < _SURELY_SEEN else 0.0


def _pearson(new: Floats, fitted: Floats) -> tuple[Floats, Floats]:
    """Each group's statistic, and its degrees of freedom."""
    both = new + fitted
    share = new.sum(axis=1, keepdims=True) / both.sum(axis=1, keepdims=True).clip(1e-300)
    variance = both * share * (1 - share)
    # Whole numbers agree by chance more often than normal ones. Leaving out the thinnest cells and
    # adding the variance of rounding makes up for that.
    used = variance >= 0.5
    terms = ((new - both * share) ** 2 + 1 / 12) / variance.clip(0.5)
    return (terms * used).sum(axis=1), (used.sum(axis=1) - 1).clip(0)


def _is_rare(chances: Floats) -> bool:
    """From each group's chance and then that of all together, which gets most of the risk."""
    each, together = chances[:-1], chances[-1]
    return bool(together < 0.75 * _FALSE_ALARM or each.min() < 0.25 * _FALSE_ALARM / len(each))
