"""The estimator that repairs a score or a ranking."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Self

from sklearn.utils import Tags

from tvrepair.analysis.score_summary import ScoreSummary, summarize_scores
from tvrepair.estimators.base import BaseRepair
from tvrepair.fitted.scores.fit import fit_scores
from tvrepair.fitted.scores.repair import FittedScores
from tvrepair.fitted.scores.saved import decode_scores, encode_scores
from tvrepair.table.adapter import Name, Native, as_table
from tvrepair.table.batches import Source, is_in_parts
from tvrepair.table.groups import Groups


@dataclass(eq=False, repr=False)
class ScoreRepair(BaseRepair[FittedScores]):
    """Adjust a score so that every cut-off selects the groups alike, and keep each group's order.

    It needs no labels and draws no lots. It reads each person's group at the decision, which the
    United States forbids for employment tests and for credit: there, use `FairClassifier`.

    Parameters
    ----------
    sensitive : column or list of columns
        The protected attribute; several give their intersections. Use positions for arrays.
    score : column, optional
        The score. It need not be named if no other column is without a role.
    rho : float, optional
        The most by which two groups' shares selected may differ, at any cut-off. It is 0 unless
        `ratio` is given.
    ratio : float, optional
        In place of `rho`: the least that one group's share selected may be over another's, such as
        0.8. A score that needs no change for the goal comes back untouched.
    select : "high" or "low"
        Which end of the score is selected. Risks and ranks are "low". It matters for `ratio`.
    groups : mapping, optional
        Bins or pools of sensitive values: `{"age": [25]}`, `{"race": {"Other": ["A", "B"]}}`.
    missing_group : "error" or "own"
        Refuse rows whose group is missing, or make them a group.
    given : list, optional
        Groups are compared within each value of these columns, such as the job applied for.
    keep : list, optional
        Columns that pass through unchanged, outside the promise.
    categorical : list, optional
        Sensitive columns whose many numbers are really codes.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"sex": list("fffmmm"), "test": [50, 60, 70, 60, 80, 90]})
    >>> ScoreRepair("sex", score="test").fit_transform(X).test.tolist()
    [55.0, 70.0, 80.0, 55.0, 70.0, 80.0]
    """

    kind = "scores"
    title = "a repair of a score, whose summary has the bound for new rows"
    _encode, _decode = staticmethod(encode_scores), staticmethod(decode_scores)
    random_state = None  # it draws nothing

    sensitive: object = None
    score: object = None
    _: KW_ONLY
    rho: float | None = None
    ratio: float | None = None
    select: str = "high"
    groups: Mapping[Name, object] | None = None
    missing_group: str = "error"
    given: object = None
    keep: object = None
    categorical: object = None

    @property
    def groups_(self) -> Groups:
        return self._fitted.groups

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.non_deterministic, tags.transformer_tags.preserves_dtype = False, ["float64"]
        return tags

    def fit(self, X: Native, y: object = None, sample_weight: object = None) -> Self:
        """Learn each group's quantiles, and what they are to become.

        `X` is a pandas, polars, Arrow or Dask table, an array, or a stream of batches. `y` is not
        used. `sample_weight` holds a survey weight for each row, or names a column.
        """
        source = Source(X, y if isinstance(y, str) else None, sample_weight)
        self.fitted_ = fit_scores(source, **self.get_params(deep=False))
        return self

    def fit_transform(self, X: Native, y: object = None, sample_weight: object = None) -> Native:
        """Fit, and repair the scores of `X`. A missing score stays missing."""
        table = X if is_in_parts(X) else as_table(X)  # so that its columns are looked up once
        return self._output(self.fit(table, y, sample_weight)._fitted.matched(Source(table)))

    def summary(self, confidence: float = 0.95) -> ScoreSummary:
        """What changed for whom, the gap that is left, and the bound for new rows. Print it, show
        it in a notebook or call `to_dict`."""
        return summarize_scores(self._fitted, confidence)
