import numpy as np
import pandas as pd
import pytest

from tvrepair.bounds.probabilities import row_shares
from tvrepair.errors import InputError
from tvrepair.table.adapter import as_table
from tvrepair.table.probabilities import probability_columns, read_probabilities


def test_known_groups_give_the_ordinary_weighted_means():
    random = np.random.default_rng(0)
    groups, values, weights = random.integers(0, 3, 50), random.random(50), random.random(50)
    expected = np.bincount(groups, weights * values) / np.bincount(groups, weights)
    assert row_shares(np.eye(3)[groups], weights) @ values == pytest.approx(expected)


def test_calibrated_chances_give_the_true_rates():
    random = np.random.default_rng(1)
    chance = random.beta(1, 2, 100_000)
    member = random.random(len(chance)) < chance
    selected = random.random(len(chance)) < np.where(member, 0.2, 0.6)
    shares = row_shares(np.column_stack([chance, 1 - chance]))
    assert shares @ selected == pytest.approx([0.2, 0.6], abs=0.01)
    assert shares.sum(axis=1) == pytest.approx(1)


def test_chances_that_never_vary_are_refused():
    with pytest.raises(InputError, match="cannot tell the groups apart"):
        row_shares(np.tile([0.3, 0.7], (20, 1)))


@pytest.mark.parametrize(
    ("b", "words"), [(0.5, "sum to 1"), (70, "percentages"), (np.nan, "missing"), (-0.1, "range")]
)
def test_what_is_no_probability_is_refused(b, words):
    with pytest.raises(InputError, match=words):
        read_probabilities(as_table(pd.DataFrame({"a": [0.3, 0.3], "b": [0.7, b]})), ["a", "b"])


def test_rounded_chances_are_scaled_and_one_column_is_too_few():
    table = as_table(pd.DataFrame({"a": [0.33], "b": [0.33], "c": [0.33]}))
    assert read_probabilities(table, table.names)[0] == pytest.approx([1 / 3] * 3)
    with pytest.raises(InputError, match="two groups"):
        probability_columns("a", None, table.names)
