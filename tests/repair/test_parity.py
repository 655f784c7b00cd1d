import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

from tvrepair.errors import InputError, LimitError
from tvrepair.repair.moves import Moves
from tvrepair.repair.parity import Parity
from tvrepair.repair.populations import shift_corners

# Two groups, four cells, two labels.
COUNTS = np.array([[[3, 1], [1, 1], [0, 2], [0, 0]], [[1, 0], [1, 2], [1, 1], [1, 1]]])


def test_whole_groups():
    gaps = Parity().gaps(COUNTS)
    assert gaps.tv.tolist() == [0.375]
    assert [gaps.first[0], gaps.second[0], gaps.stratum[0], gaps.label[0]] == [0, 1, -1, -1]


def test_each_label_and_the_favourable_one():
    odds = Parity("equalized_odds").gaps(COUNTS)
    assert (odds.label.tolist(), odds.tv.tolist()) == ([0, 1], [0.5, 0.5])
    assert Parity("equal_opportunity", 1).gaps(COUNTS).label.tolist() == [1]


def test_strata_skip_and_report_an_absent_group():
    gaps = Parity(strata=[4, 4, 2, 9]).gaps(COUNTS)
    assert gaps.stratum.tolist() == [2, 4]
    assert gaps.tv == pytest.approx([0, 4 / 6 - 1 / 4])
    assert gaps.absent == [(0, 9)]


def test_no_pair_is_no_gap():
    assert Parity(strata=[0, 1]).gaps([[1, 0], [0, 1]]).worst == 0
    assert Parity().gaps(np.zeros((2, 3))).worst == 0


def test_counts_pass_through_the_kernels():
    to_first = np.eye(4)[[0, 0, 0, 0]]
    assert Parity().gaps(COUNTS, [to_first, np.eye(4)]).worst == 7 / 8
    with pytest.raises(InputError, match="need 2 kernels"):
        Parity().gaps(COUNTS, [to_first])


def test_base_rates_centre_the_box():
    classes = np.array([np.eye(2), np.eye(2)])
    gaps = Parity(label_shift=0.1).gaps(classes, base_rates=[[0.95, 0.05], [0.6, 0.4]])
    assert sorted(gaps.tv) == pytest.approx([0.15, 0.3, 0.35, 0.5])


@given(st.integers(0, 1000), st.integers(2, 6), st.floats(0, 1))
def test_the_corners_hold_the_extreme_of_every_direction(seed, labels, shift):
    rng = np.random.default_rng(seed)
    rates, direction = rng.dirichlet(np.ones(labels)), rng.normal(size=labels)
    box = np.column_stack([rates - shift, rates + shift]).clip(0, 1)
    extreme = linprog(direction, A_eq=np.ones((1, labels)), b_eq=[1], bounds=box).fun
    assert (shift_corners(rates, shift) @ direction).min() == pytest.approx(extreme, abs=1e-6)


@given(st.integers(0, 1000))
def test_no_base_rate_in_the_box_is_worse_than_the_corners(seed):
    rng = np.random.default_rng(seed)
    counts, strata = rng.gamma(1, size=(2, 6, 3)), np.arange(6) % 2
    rates = counts.sum(axis=1) / counts.sum(axis=(1, 2))[:, None]
    worst = Parity(strata=strata, label_shift=0.2).gaps(counts).worst
    for other in rng.dirichlet(np.ones(3), (20, 2)):
        shifted = rates + (other - rates) * min(1, 0.2 / np.abs(other - rates).max())
        assert Parity(strata=strata).gaps(counts * (shifted / rates)[:, None]).worst <= worst + 1e-9


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Parity("equalised_odds"), "Did you mean 'equalized_odds'"),
        (lambda: Parity(label_shift=-0.1), "from 0 to 1"),
        (lambda: Parity(label_shift=np.nan), "from 0 to 1"),
        (lambda: Parity("equalized_odds", label_shift=0.1), "`label_shift` conflicts"),
        (lambda: Parity(strata=[0.5]), "non-negative integer"),
        (lambda: Parity(strata=[0]).gaps(COUNTS), "1 entries for 4 cells"),
        (lambda: Parity("equal_opportunity").gaps(COUNTS), "`pos_label`"),
        (lambda: Parity(label_shift=0.1).gaps(COUNTS, base_rates=[0.5, 0.5]), "`base_rates`"),
        (lambda: Moves("speed"), "objective='speed'"),
        (lambda: Moves(blind="no"), "True or False"),
        (lambda: Moves(allowed={"age": "up"}), "must be a function"),
    ],
)
def test_bad_options(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_too_many_classes_for_label_shift():
    with pytest.raises(LimitError, match="up to 12 classes"):
        Parity(label_shift=0.1).gaps(np.ones((2, 2, 13)))
