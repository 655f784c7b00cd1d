from itertools import combinations, permutations, product

import numpy as np
import pytest

from tvrepair.bounds.swap import swap_margins
from tvrepair.errors import InputError
from tvrepair.repair.swap.deal import deal, sitting_out


def test_with_nobody_sitting_out_it_is_serflings_bound():
    expected = np.sqrt(np.log(2 * 3 / 0.1) / 2 * (1 / 30 + 1 / 50) * (1 + 1 / 50))
    margins = swap_margins([400, 30, 50], confidence=0.9)
    assert margins[1] == pytest.approx(expected) and 0 == margins[0] < margins[2] < margins[1]


def test_only_pairs_that_meet_count():
    margins = swap_margins([[30, 50, 0], [0, 0, 9]])
    assert margins.ravel() == pytest.approx([swap_margins([30, 50])[0], 0, 0, 0, 0, 0])
    assert not swap_margins([30, 50], sitting=[30, 50]).any()


@pytest.mark.parametrize("sitting", [(0, 0, 0), (1, 1, 0), (0, 2, 1), (2, 1, 1), (1, 0, 2)])
def test_the_moment_bound_holds_over_every_deal_and_every_model(sitting):
    sizes = (2, 3, 2)
    groups, contrasts = np.repeat([0, 1, 2], sizes), []
    members = [np.flatnonzero(groups == s) for s in range(3)]
    for out in product(*map(combinations, members, sitting)):
        playing = np.delete(np.arange(7), [row for own in out for row in own])
        for shuffled in set(permutations(groups[playing])):
            dealt = groups.copy()
            dealt[playing] = shuffled
            contrasts.append([(dealt == s) / sizes[s] for s in range(3)])
    rates = np.array(contrasts) @ np.array(list(product([0, 1], repeat=7))).T
    spread = swap_margins(sizes, sitting).max() ** 2 * 2 / np.log(6 / 0.05)
    for (s, t), rate in product(combinations(range(3), 2), (0.1, 1, 4, 12)):
        gaps = rates[:, s] - rates[:, t]
        moments = np.exp(rate * (gaps - gaps.mean(axis=0))).mean(axis=0)
        assert np.log(moments).max() <= rate**2 * spread / 8 + 1e-12


@pytest.mark.parametrize("rho", [0, 0.3])
def test_the_margin_holds_at_its_confidence_and_is_not_idle(rho):
    strata, groups = np.repeat([0, 1], 150), np.tile(np.repeat([0, 1], [70, 80]), 2)
    sitting = sitting_out(strata, groups, groups.astype(np.uint64), None, rho, 2)
    margins, random = swap_margins([[70, 80]] * 2, sitting, 0.8)[:, 0], np.random.default_rng(0)
    dealt = np.array([deal(strata, groups, sitting, random).dealt for _ in range(2000)])
    dealt, accepted = dealt.reshape(-1, 2, 150), groups[:150] == 1
    gaps = abs((dealt == 1) @ (accepted / 80) - (dealt == 0) @ (accepted / 70))
    assert (gaps > rho + margins).any(axis=1).mean() <= 0.2
    assert (gaps > rho + margins / 3).any(axis=1).mean() > 0.2


def test_a_confidence_in_percent_is_refused():
    with pytest.raises(InputError, match="confidence"):
        swap_margins([10, 10], confidence=95)
