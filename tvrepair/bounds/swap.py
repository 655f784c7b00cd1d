"""How far chance can take one model's gap above `rho`, on a swapped table.

Fix a model `f` with values in [0, 1], chosen without sight of the deal, and two groups `s` and `t`
of one stratum. Group `g` has `n_g` rows, of which `k_g` sit out and `m_g = n_g - k_g` play; `m`
play in all. The gap `D` is the mean of `f` over the records that `s` ends with, less that of `t`.

The deal is a chain of simple random samples. For the sum of `k` out of `n` numbers in [0, 1],
Serfling's bound on the moment generating function is that of a Hoeffding sum of

    v(k, n) = (k (n - k) + min(k, n - k)) / n

terms. With `e = m_s / n_s - m_t / n_t`, which only rounding keeps from zero, each link moves the
conditional mean of `D` by a fixed multiple of its sample's sum:

1. the rows of `g` that sit out, by `[g = s] / n_s - [g = t] / n_t - e / m`;
2. the `m_s + m_t` records in play that go to `s` or `t`, by `e / (m_s + m_t)`;
3. the `m_s` of those that go to `s`, by `1 / n_s + 1 / n_t`.

So with `V` the sum of each multiple squared times its `v`, `D` is more than `x` from its mean with
probability at most `2 exp(-2 x^2 / V)`. That mean is at most `rho` in size. A union bound over all
pairs in all strata gives the margin. At `rho = 0` only the third link is left, and

    V = (1 / n_s + 1 / n_t) (1 + 1 / max(n_s, n_t)).
"""

import numpy as np
from numpy.typing import ArrayLike

from tvrepair.bounds.checks import numbers
from tvrepair.errors import InputError
from tvrepair.histogram import Floats


def swap_margins(rows: ArrayLike, sitting: ArrayLike = 0, confidence: float = 0.95) -> Floats:
    """The most by which each group's gap to any other of at least its size exceeds `rho`.

    `rows`, `sitting` and the result are arrays (groups,) or (strata, groups). The confidence holds
    for all the margins at once. A group that is absent, or larger than all others, has none.

    >>> swap_margins([10_771, 21_790]).round(3)
    array([0.016, 0.   ])
    """
    if not 0 < confidence < 1:
        raise InputError(f"`confidence` must lie between 0 and 1, such as 0.95; got {confidence}.")
    sizes = np.atleast_2d(numbers(rows, "rows", 0))
    playing = numbers(sizes - numbers(sitting, "sitting", 0), "rows - sitting", 0)
    present = np.count_nonzero(sizes, axis=1)
    pairs = max(1, int((present * (present - 1)).sum()) // 2)
    largest = [_spreads(sizes, playing, s).max(axis=1) for s in range(sizes.shape[1])]
    margins = np.sqrt(np.log(2 * pairs / (1 - confidence)) / 2 * np.transpose(largest))
    return margins.reshape(np.shape(rows))


def _spreads(sizes: Floats, playing: Floats, s: int) -> Floats:
    """Array (strata, groups): `V` for group `s` and each other that is no smaller."""
    inverse = 1 / sizes.clip(1)
    everyone, both = playing.sum(axis=1, keepdims=True), playing[:, [s]] + playing
    uneven = (playing * inverse)[:, [s]] - playing * inverse
    pooled, sits = uneven / everyone.clip(1), _terms(playing, sizes)
    spreads = (
        (inverse[:, [s]] - pooled) ** 2 * sits[:, [s]]
        + (inverse + pooled) ** 2 * sits
        + pooled**2 * (sits.sum(axis=1, keepdims=True) - sits[:, [s]] - sits)
        + (uneven / both.clip(1)) ** 2 * _terms(both, everyone)
        + (inverse[:, [s]] + inverse) ** 2 * _terms(playing, both)
    )
    spreads[:, s] = 0
    return np.where((sizes >= sizes[:, [s]]) & (sizes[:, [s]] > 0), spreads, 0)


def _terms(sampled: Floats, among: Floats) -> Floats:
    rest = among - sampled
    return (sampled * rest + np.minimum(sampled, rest)) / among.clip(1)
