"""The estimator that repairs a whole table and keeps its detail."""

from collections.abc import Hashable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Self

from tvrepair.analysis.swap_summary import SwapSummary, summarize_swap
from tvrepair.estimators.base import BaseRepair
from tvrepair.fitted.swap.fit import SwapFitting
from tvrepair.fitted.swap.repair import FittedSwap
from tvrepair.fitted.swap.saved import decode_swap, encode_swap
from tvrepair.table.adapter import Name, Native
from tvrepair.table.batches import Source
from tvrepair.table.groups import Groups


@dataclass(eq=False, repr=False)
class SwapRepair(BaseRepair[FittedSwap]):
    """Deal a table's records to the groups at random, and give each person one close to their own.

    People keep their place, index, label and kept columns, and each record is written once. Any
    model that was built before the swap then accepts the groups at rates within `rho` of each
    other, apart from luck. Each call to `transform` makes a deal of its own, so it needs a whole
    table or a large batch of all the groups. To repair rows one at a time, use `TVRepair`.

    Parameters
    ----------
    sensitive : column or list of columns
        The protected attribute; several give their intersections. Use positions for arrays.
    rho : float
        The largest expected total variation between two groups, from 0 to 1.
    columns : list, optional
        The columns of a record. By default all that have no other role. The rest are dropped.
    keep : list, optional
        Columns that stay with the person, outside the promise.
    categorical : list, optional
        Numeric columns that are really codes.
    groups : mapping, optional
        Bins or pools of sensitive values: `{"age": [25]}`, `{"race": {"Other": ["A", "B"]}}`.
    given : list, optional
        Columns that never change. Records are dealt, and parity holds, within each of their values.
    cost : mapping, optional
        For a column, how many times more it costs to change it.
    pos_label : label, optional
        The class whose score guides the match. By default every class does.
    missing_group : "error" or "own"
        Refuse rows whose group is missing, or make them a group.
    random_state : int, optional
        With an integer, the same table gives the same output every time on one machine.

    Examples
    --------
    >>> from tvrepair import SwapRepair
    >>> from tvrepair.datasets import load_adult
    >>> X = load_adult("test")[["sex", "age", "hours_per_week"]]
    >>> fair = SwapRepair("sex", random_state=0).fit_transform(X)
    >>> (X.hours_per_week > 40).groupby(X.sex, observed=True).mean().round(1).tolist()
    [0.2, 0.4]
    >>> (fair.hours_per_week > 40).groupby(X.sex, observed=True).mean().round(1).tolist()
    [0.3, 0.3]
    >>> sorted(fair.age) == sorted(X.age)
    True
    """

    kind = "swap"
    title = "a swap, whose promise holds for any table that it is applied to"
    _encode, _decode = staticmethod(encode_swap), staticmethod(decode_swap)

    sensitive: object = None
    _: KW_ONLY
    rho: float = 0.0
    columns: object = None
    keep: object = None
    categorical: object = None
    groups: Mapping[Name, object] | None = None
    given: object = None
    cost: Mapping[Name, float] | None = None
    pos_label: Hashable = None
    missing_group: str = "error"
    random_state: object = None

    @property
    def groups_(self) -> Groups:
        return self._fitted.groups

    def fit(self, X: Native, y: object = None, sample_weight: str | None = None) -> Self:
        """Learn the columns' scales and, with `y`, a score that guides the match.

        `X` is a pandas, polars, Arrow or Dask table, an array, or a stream of batches. `y` holds a
        value for each row or names a column. `sample_weight` names a column of survey weights,
        which travel with their records and are then scaled so that each group keeps its total.
        """
        self._fit(X, y, sample_weight, swaps=False).fitted_.next_census = None
        return self

    def fit_transform(
        self, X: Native, y: object = None, sample_weight: str | None = None
    ) -> Native:
        """Fit, and swap `X` itself, which may be of any size."""
        return self._fit(X, y, sample_weight, swaps=True).transform(X)

    def _fit(self, X: Native, y: object, sample_weight: str | None, swaps: bool) -> Self:
        source = Source(X, y, sample_weight)
        self.fitted_ = SwapFitting(source, swaps, **self.get_params(deep=False)).fitted()
        return self

    def summary(self, confidence: float = 0.95) -> SwapSummary:
        """The promise for the fitted table, with its margin and its conditions. Print it, show it
        in a notebook or call `to_dict`."""
        return summarize_swap(self._fitted, confidence)
