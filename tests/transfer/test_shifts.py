import numpy as np
import pytest

from tvrepair import Histogram, transfer
from tvrepair.errors import InputError

SOURCE = np.array([[[3, 1], [2, 4]], [[4, 1], [4, 1]]])
TARGET = np.array([[[1, 1], [2, 6]], [[8, 2], [8, 2]]])


@pytest.mark.parametrize(
    ("shift", "expected"),
    [
        ("tv", 0.2),
        ("variance", 0.4 * (0.5 - 1) ** 2 + 0.6 * (4 / 3 - 1) ** 2),
        ("label", 0.2),
        ("norm", np.sqrt(0.04 / 4 + 0.04 * 4 / 6)),
    ],
)
def test_each_measure(shift, expected):
    measured = transfer.measure_shift(Histogram(SOURCE), TARGET, shift)
    np.testing.assert_allclose(measured, [expected, 0], atol=1e-12)


def test_equation_36_starts_with_the_sources_own_product():
    before, after = SOURCE[0].sum(axis=1) / 10, TARGET[0].sum(axis=1) / 10
    s = np.array([1 / 4, 4 / 6])
    rest = (s * after * after).sum() - 2 * (s * before * after).sum()
    squared = transfer.measure_shift(SOURCE, TARGET, "norm")[0] ** 2
    assert squared == pytest.approx((s * before * before).sum() + rest)
    assert squared != pytest.approx((s * before * after).sum() + rest)
    # Going the other way, the printed form is the root of a negative number.
    assert (s * before * before).sum() - (s * before * after).sum() < 0


@pytest.mark.parametrize("shift", ["tv", "variance", "label", "norm"])
def test_sampling_noise_is_what_two_samples_show(shift):
    random = np.random.default_rng(0)
    truth = random.dirichlet(np.full(40, 5))
    first, second = (random.multinomial(n, truth, 400).reshape(-1, 20, 2) for n in (4000, 1500))
    expected = transfer.sampling_noise(truth.reshape(1, 20, 2), 4000, 1500, shift)
    assert transfer.measure_shift(first, second, shift).mean() == pytest.approx(
        expected[0], rel=0.1
    )


def test_drift_is_zero_exactly_under_its_assumption():
    relabelled, reweighted = SOURCE * [1, 3], SOURCE * np.array([1, 3])[:, None]
    assert transfer.label_shift_drift(SOURCE, relabelled) == pytest.approx([0, 0])
    assert transfer.covariate_shift_drift(SOURCE, reweighted) == pytest.approx([0, 0])
    assert transfer.label_shift_drift(SOURCE, reweighted).min() > 0.1
    assert transfer.covariate_shift_drift(SOURCE, relabelled)[0] > 0.05


def test_a_label_that_the_source_lacks_is_all_drift():
    assert transfer.label_shift_drift([[[1, 0], [1, 0]]], [[[3, 0], [3, 4]]]) == pytest.approx(
        [0.4]
    )


def test_mismatched_counts_are_an_error():
    with pytest.raises(InputError, match="same ones"):
        transfer.measure_shift(SOURCE, TARGET[:1])
    with pytest.raises(InputError, match="labels"):
        transfer.measure_shift(SOURCE[..., 0], TARGET[..., 0], "label")
    with pytest.raises(InputError, match="Did you mean 'variance'"):
        transfer.measure_shift(SOURCE, TARGET, "varience")
