from dataclasses import replace

import numpy as np
import pytest

from tvrepair.bounds import certify
from tvrepair.errors import InputError
from tvrepair.repair.parity import Parity

COUNTS = np.array([[[300, 100], [200, 400]], [[100, 50], [300, 50]]])


def margin(pairs, *inverse_sizes):
    return np.sqrt(np.log(pairs / 0.05) / 2 * sum(inverse_sizes))


def test_whole_groups():
    found = certify(COUNTS, [np.eye(2)] * 2)
    assert found.observed == pytest.approx(0.1)
    assert found.bound == pytest.approx(0.1 + margin(1, 1 / 1000, 1 / 500))
    assert found.rows.tolist() == [1000, 500] and not found.approximate


def test_labels_strata_and_corners_count_as_pairs():
    odds = certify(COUNTS, None, parity=Parity("equalized_odds"))
    assert odds.margins == pytest.approx([margin(2, 1 / 500, 1 / 400), margin(2, 1 / 500, 1 / 100)])
    given = certify(COUNTS, None, parity=Parity(strata=[3, 7]))
    assert given.margins == pytest.approx(
        [margin(2, 1 / 400, 1 / 150), margin(2, 1 / 600, 1 / 350)]
    )
    shifted = certify(COUNTS, None, parity=Parity(label_shift=0.1))
    corner = (0.4**2 + 0.6**2) / 500, 0.7**2 / 400 + 0.3**2 / 100
    assert shifted.margins.max() == pytest.approx(margin(4, *corner))


def test_survey_weights_use_the_effective_size():
    # Each group has 100 rows of weight 1 and 100 of weight 3.
    found = certify([[100, 300]] * 2, None, squares=[[100, 900]] * 2)
    assert found.rows.tolist() == [160, 160]
    assert found.bound == pytest.approx(margin(1, 2 / 160))
    assert found.approximate and "approximate" in str(found)


@pytest.mark.parametrize(
    ("parity", "emptied"),
    [
        (Parity(), np.s_[2]),
        (Parity(strata=[0, 1]), np.s_[2]),
        (Parity("equalized_odds"), np.s_[2, :, 1]),
        (Parity(label_shift=0.1), np.s_[2, :, 1]),
    ],
)
def test_a_population_with_no_rows_gives_one(parity, emptied):
    counts = np.full((3, 2, 2), 1000)
    counts[emptied] = 0
    found = replace(certify(counts, None, parity=parity), group_names=["a", "b", "c"])
    assert found.bound == 1
    assert "Nothing is known" in str(found) and "'c'" in str(found)


def test_a_group_absent_from_a_stratum_is_reported():
    found = certify([[900, 900], [900, 0]], None, parity=Parity(strata=[0, 1]))
    assert found.bound < 0.1 and "Not covered: 1" in str(found)
    assert certify([[900, 0], [0, 900]], None, parity=Parity(strata=[0, 1])).bound == 1


@pytest.mark.parametrize(
    "parity",
    [
        Parity(),
        Parity("equalized_odds"),
        Parity(strata=[0, 0, 1, 1]),
        Parity(label_shift=0.1),
        Parity(strata=[0, 0, 1, 1], label_shift=0.1),
    ],
    ids=lambda parity: parity.promise,
)
def test_the_bound_covers_the_population_95_times_in_100(parity):
    # Few cells and a wide gap: the held-out TV is then below the truth about half the time.
    joint = np.array([[[8, 4], [2, 1], [8, 4], [2, 1]], [[3, 2], [6, 4], [3, 2], [6, 4]]]) / 30
    kernels = [np.kron(np.eye(2), [[0.95, 0.05], [0, 1]]), np.eye(4)]
    rates, rng = joint.sum(axis=1), np.random.default_rng(0)
    truth = parity.gaps(joint, kernels).worst
    samples = rng.multinomial(1000, joint.reshape(2, -1), (400, 2)).reshape(400, *joint.shape)
    found = [certify(sample, kernels, parity=parity, base_rates=rates) for sample in samples]
    assert np.mean([each.bound >= truth for each in found]) >= 0.95
    assert np.mean([each.observed >= truth for each in found]) < 0.9
    assert np.mean([each.bound for each in found]) < truth + 0.25


@pytest.mark.parametrize("options", [{"confidence": 1}, {"confidence": np.nan}, {"squares": [[1]]}])
def test_bad_input(options):
    with pytest.raises(InputError, match=next(iter(options))):
        certify(COUNTS, None, **options)
