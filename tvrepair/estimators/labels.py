"""The estimator that repairs only the training labels."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from tvrepair.analysis.label_summary import LabelSummary, summarize_labels
from tvrepair.fitted.labels.fit import LabelSample
from tvrepair.fitted.labels.reading import read_sample
from tvrepair.fitted.labels.repair import FittedLabels, LabelTally
from tvrepair.lp import Solver, SolverLike
from tvrepair.repair.aim import Aim
from tvrepair.repair.labels.program import LabelProgram
from tvrepair.seeds import generator, seed_of
from tvrepair.table.adapter import Name, Native, as_table
from tvrepair.table.batches import Source, is_dask
from tvrepair.table.values import Codes


@dataclass(eq=False, repr=False)
class OnLabels(BaseEstimator):
    """The parameters that `LabelRepair`, `FairClassifier` and `FairRegressor` share."""

    sensitive: object = None
    _: KW_ONLY
    rho: float | None = None
    ratio: float | None = None
    selection_rate: float | None = None
    constraint: str = "demographic_parity"
    pos_label: Hashable = None
    groups: Mapping[Name, object] | None = None
    missing_group: str = "error"
    across: str = "intersections"
    given: object = None
    group_probabilities: object = None
    categorical: object = None
    solver: SolverLike = "auto"
    random_state: object = None

    def _checked(self) -> tuple[Aim, int]:
        """The aim, and one seed for the whole fit."""
        Solver.start(self.solver)
        seed = int(generator("labels", seed_of(self.random_state)).integers(1 << 63))
        return Aim.of(self.rho, self.ratio, self.selection_rate), seed

    def _read(
        self, source: Source, sensitive_features: Native, is_real: bool | None
    ) -> LabelSample:
        options = self.get_params(deep=False)
        return LabelSample.of(*read_sample(source, sensitive_features, is_real, **options))

    @property
    def n_features_in_(self) -> int:
        return len(self.reading_.roles.names)

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.reading_.roles.names_in

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


class LabelRepair(OnLabels):
    """Change as few training labels as will make a good model of them treat the groups alike.

    No feature changes, so what is trained on the result is an ordinary model, which needs neither
    the group nor this package. How much of the gap it keeps depends on the model: `FairClassifier`
    and `FairRegressor` measure that, and correct for it.

    Parameters
    ----------
    sensitive : column or list of columns
        The protected attribute; several give their intersections. Use positions for arrays.
    rho : float, optional
        The largest gap in selection rates to aim for, at every cut-off. It is 0 without `ratio`.
    ratio, selection_rate : float, optional
        In place of `rho`: the lowest group's rate over the highest's, such as 0.8, when this share
        of the rows is selected.
    constraint : "demographic_parity", "equal_opportunity" or "equalized_odds"
        Compare whole groups, their rows with the favourable label, or those with and without it.
    pos_label : label, optional
        The favourable class. With more than two, parity is about this one.
    groups : mapping, optional
        Bins or pools of sensitive values: `{"age": [25]}`, `{"race": {"Other": ["A", "B"]}}`.
    missing_group : "error", "own" or "skip"
        Refuse rows whose group is missing, make them a group, or leave them out of the comparison.
    across : "intersections" or "each"
        With several sensitive columns, compare their combinations or each column's values.
    given : list, optional
        Groups are compared within each value of these columns.
    group_probabilities : list of columns, optional
        In place of `sensitive`: each row's chance of each group.
    categorical : list, optional
        Numeric columns that are really codes.
    solver : str, Backend or Solver
        The back end for the linear program.
    random_state : int, optional
        With an integer, the same table gives the same labels every time.

    Examples
    --------
    >>> from tvrepair import LabelRepair
    >>> from tvrepair.datasets import load_adult
    >>> X = load_adult("test")[["sex", "age", "relationship", "education_num", "income"]]
    >>> X_fair, y_fair = LabelRepair("sex", random_state=0).fit_resample(X, "income")
    >>> list(X_fair), round(float((y_fair != X.income).mean()), 1)
    (['age', 'relationship', 'education_num'], 0.1)
    """

    kind = "labels"

    def fit(
        self,
        X: Native,
        y: object = None,
        sample_weight: object = None,
        row_ids: object = None,
        sensitive_features: Native = None,
    ) -> Self:
        """Plan the changes. `fit_resample` takes the same arguments, and makes them too."""
        self._fit(Source(X, y, sample_weight, row_ids), sensitive_features)
        return self

    def _fit(self, source: Source, sensitive_features: Native) -> Codes | None:
        """Returns each row's cell, if the sample was the whole table."""
        aim, seed = self._checked()
        counted = self._read(source, sensitive_features, None)
        self.reading_ = counted.reading
        program = LabelProgram(counted.counts, aim, self.solver)
        allowed = program.allowed(program.unmoved.rates)
        offset = program.usual_offset(allowed)
        self.plan_, rows = program.solve(allowed, offset), counted.observed
        changes = counted.changes(self.plan_)
        self.fitted_ = FittedLabels(self.reading_, counted.cells, changes, seed)
        first, second = rows.compared.pairs
        rates = program.unmoved.rates, self.plan_.rates + offset
        before, planned = (float((each[first] - each[second]).max()) for each in rates)
        self._about = aim, (before, planned), source.sides["sample_weight"] is not None
        self._count(counted.tally(counted.relabelled(self.plan_, seed)), written=False)
        return counted.homes if source.in_memory and len(counted.homes) == source.X.n_rows else None

    def _count(self, tally: LabelTally, written: bool) -> None:
        self.summary_ = summarize_labels(self.reading_, *self._about, tally, written)

    def fit_resample(
        self,
        X: Native,
        y: object = None,
        sample_weight: object = None,
        row_ids: object = None,
        sensitive_features: Native = None,
    ) -> tuple[Native, Native]:
        """`X` without its sensitive columns, and the repaired labels in the container of `y`.

        Parameters
        ----------
        X : table
            pandas, polars, Arrow, an array, a stream of batches, or Dask, which stays lazy.
        y, sample_weight : values or a column's name
            A column that is named is left out of the result.
        row_ids : values or a column's name, optional
            Each row's person, so that no row is scored by a model that saw the same person.
        sensitive_features : values or table, optional
            The groups, if they are not a column of `X`.
        """
        source = Source(X, y, sample_weight, row_ids)
        homes = self._fit(source, sensitive_features)
        source, reading = self.reading_.matched(source, sensitive_features), self.reading_
        if is_dask(X):
            return X[reading.roles.features], self.fitted_.lazily(source).rename(
                getattr(y, "name", y)
            )
        batches = list(self._relabelled(source, homes))
        parts = [(reading.features(batch.table), labels) for batch, labels in batches]
        X_fair, labels = (
            as_table(tables[0]).stack(tables) if len(tables) > 1 else tables[0]
            for tables in zip(*parts, strict=True)
        )
        return X_fair, _like(labels, y)

    def resample_batches(
        self, X: Native, y: str, sample_weight: str | None = None, row_ids: str | None = None
    ) -> Iterator[Native]:
        """The repaired labels of each batch of the fitted stream, as a table of one column, in
        bounded memory."""
        check_is_fitted(self)
        source = self.reading_.matched(Source(X, y, sample_weight, row_ids))
        return (labels for _, labels in self._relabelled(source))

    def _relabelled(self, source: Source, homes: Codes | None = None) -> Iterator[Any]:
        total = None
        for batch, labels, tally in self.fitted_.relabelled(source, homes):
            total = tally if total is None else total + tally
            yield batch, labels
        if total is not None:
            self._count(total, written=True)

    def summary(self) -> LabelSummary:
        """How many labels changed in each group. Print it, show it in a notebook or call
        `to_dict`."""
        check_is_fitted(self)
        return self.summary_


def _like(labels: Native, y: Any) -> Native:
    """A table of one column, in the shape in which `y` was given."""
    if hasattr(y, "columns") and not hasattr(y, "to_frame"):
        return labels
    if isinstance(labels, np.ndarray):
        return labels.reshape(np.shape(y))
    column = labels[as_table(labels).names[0]]
    return column.rename(y.name) if hasattr(y, "to_frame") else column
