"""A pandas side in another order than its table is never paired by position in silence."""

import numpy as np
import pandas as pd
import pytest

from tests.tables import people
from tvrepair import SwapRepair, TVRepair
from tvrepair.errors import InputError
from tvrepair.table.batches import Source


@pytest.mark.parametrize("side", ["y", "sample_weight", "row_ids"])
@pytest.mark.parametrize(
    "index",
    [range(6), list("abcdef"), [0, 0, 1, 1, 2, 2], pd.MultiIndex.from_product([[1, 2], [3, 4, 5]])],
)
def test_each_remedy_gives_the_order_that_it_names(side, index):
    X = pd.DataFrame({"x": np.arange(1.0, 7)}, index=index)
    turned = X.x[::-1]
    with pytest.raises(InputError, match=rf"{side}\.loc\[X.index\].*{side}\.set_axis\(X.index\)"):
        Source(X, **{side: turned})
    assert next(Source(X, turned.set_axis(X.index)).batches()).target[0] == 6
    if X.index.is_unique:
        assert next(Source(X, turned.loc[X.index]).batches()).target[0] == 1


@pytest.mark.parametrize("index", [[10, 11, 12, 13], [0, 1, 0, 1], list("abcd")])
def test_other_labels_say_nothing_of_the_order(index):
    X, y = pd.DataFrame({"x": range(4)}), pd.Series([4, 3, 2, 1], index=index)
    assert next(Source(X, y).batches()).target.tolist() == [4, 3, 2, 1]


@pytest.mark.parametrize("repair", [TVRepair("sex"), SwapRepair("sex")])
def test_a_fit_refuses_the_label_of_the_unsorted_table(repair):
    X, y = people(200)
    with pytest.raises(InputError, match="another order"):
        repair.fit(X.sort_values("hours"), pd.Series(y))
