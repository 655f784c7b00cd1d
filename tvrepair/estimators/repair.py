"""The estimator that repairs a table."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Self, TypeVar

import pandas as pd
from sklearn.utils import Tags

from tvrepair.analysis.evaluation import Evaluation, evaluate
from tvrepair.analysis.explanation import explain
from tvrepair.analysis.frontier import Frontier
from tvrepair.analysis.summary import Summary, summarize
from tvrepair.analysis.transfer_report import TransferCheck, check_transfer
from tvrepair.bounds import Certificate
from tvrepair.discretize.tally import Tally
from tvrepair.estimators.base import RepairOnCells
from tvrepair.estimators.tracing import trace
from tvrepair.fitted.cells.fit import count_on_cells
from tvrepair.fitted.cells.options import checked_options
from tvrepair.fitted.cells.repair import FittedRepair
from tvrepair.fitted.cells.saved import decode_repair, encode_repair
from tvrepair.histogram import Histogram
from tvrepair.io.archive import Fields
from tvrepair.lp import SolverLike
from tvrepair.measure.certify.held_out import HeldOut
from tvrepair.measure.compare.original import warn_if_emptied, warn_if_erased
from tvrepair.measure.predictions import Model
from tvrepair.measure.shift.shifts import Budget
from tvrepair.repair.parity import Gaps, Parity
from tvrepair.repair.plan import RepairPlan
from tvrepair.seeds import seed_of
from tvrepair.table.adapter import Name, Native
from tvrepair.table.batches import Source, as_source
from tvrepair.table.groups import Groups
from tvrepair.table.labels import Labels


@dataclass(eq=False, repr=False)
class TVRepair(RepairOnCells[FittedRepair]):
    """Repair a model's input, so that no model can treat groups differently by more than `rho`.

    Rows are put in cells, and a linear program decides what share of each group's rows moves from
    one cell to another. With `y`, it keeps as much accuracy as it can, and gives equal rows equal
    outputs. Without `y`, or on exact cells, it draws lots and moves as few rows as it can:

        minimize    sum_s w_s TV(repaired_s, original_s)
        subject to  TV(repaired_s, repaired_t) <= rho

    Every output row, moved or not, is the representative of its cell, so the repair can serve rows
    one at a time. To keep a table's detail, use `SwapRepair`.

    Parameters
    ----------
    sensitive : column or list of columns
        The protected attribute; several give their intersections. Use positions for arrays.
    rho : float
        The largest total variation between two groups, from 0 to 1.
    objective : "auto", "accuracy" or "tv"
        Change the rows' chances of each label the least (needs `y`), or move the fewest rows.
        "auto" is accuracy if there is a `y` and the cells are not exact.
    constraint : "demographic_parity", "equal_opportunity" or "equalized_odds"
        Compare whole groups, or their rows with the favourable label, or with each label.
    discretizer : "auto", "exact", "grid", "tree", "score" or an object
        `GridDiscretizer`, `TreeDiscretizer` and `ScoreDiscretizer` take sizes. An object of your
        own needs `predict`, `apply` or `transform`.
    weights : "size", "equal" or mapping
        What it costs to move each group. Under "tv", the lighter of two does all the moving.
    reference : group, optional
        A group that is never moved.
    columns : list, optional
        The columns to repair. By default all that have no other role. The rest are dropped.
    keep : list, optional
        Columns that pass through unchanged, outside the promise.
    categorical : list, optional
        Numeric columns that are really codes.
    groups : mapping, optional
        Bins or pools of sensitive values: edges as in `{"age": [25]}`, a number of equal bins as
        in `{"age": 4}`, or `{"race": {"Other": ["A", "B"]}}`.
    missing_group : "error", "own" or "skip"
        Rows with no sensitive value are refused, are a group of their own, or (under `blind`) are
        repaired but left out of the promise.
    pos_label : label, optional
        The favourable outcome. The default is 1 or True, for labels {0, 1}, {-1, 1} or booleans.
    blind : bool
        Use one kernel for all groups, so that `transform` does not read the sensitive columns.
        It acts on an estimate of the group from the other columns, which some rules forbid.
    deterministic : "auto" or bool
        Draw no lots: equal rows get equal outputs, and the plan meets `rho` within 0.02. With score
        cells and without `blind`, a higher score never gets a lower output within a group.
        "auto" is True under the same conditions as above, but where no such plan is found it
        draws lots for as few rows as it can.
    across : "intersections" or "each"
        Compare the combinations of several sensitive columns, or the values of each by itself.
    given : list, optional
        Columns that never change. Parity holds within each of their values.
    allowed : mapping, optional
        For a column: "up", "down", "fixed", a largest change, a pair (least, greatest change), a
        mapping from each value to those it may become, or a function of (old, new).
    cost : mapping, optional
        For a column, how many times more it costs to change it.
    label_shift : float, optional
        Keep `rho` for all base rates within this distance of the fitted ones.
    weight_kind : "survey" or "frequency"
        Whether sample weights are survey weights or counts of rows.
    solver : "auto", "highs", "scipy", "cvxpy", "cvxpy:NAME" or a back end
    formulation : "auto", "layer", "marginal", "kernel" or "flow"
    random_state : int, optional
        With an integer, a table of 64 rows or more gives the same output every time.

    Attributes
    ----------
    plan_ : RepairPlan
    histogram_ : Histogram
        The counts on the cells that the kernels read. A blind or deterministic repair reads finer
        cells than it writes, and `cells_.homes` has the written cell in which each lies.
    cells_ : Cells
    groups_ : Groups
        Its `names` are in the order of the plan's rows.
    labels_ : Labels or None
        Its `classes` are in the order of the histogram's last axis.
    parity_ : Parity
    written_ : Gaps or None
        The TV between the rows that `fit_transform` wrote; `worst` is the largest.

    Examples
    --------
    >>> import pandas as pd
    >>> hours = [20] * 300 + [40] * 100 + [20] * 150 + [40] * 450
    >>> X = pd.DataFrame({"sex": ["f"] * 400 + ["m"] * 600, "hours": hours})
    >>> repair = TVRepair("sex", rho=0.1, random_state=0)
    >>> fair = repair.fit_transform(X)
    >>> (fair.hours == 40).groupby(X.sex).mean().round(2).to_dict()
    {'f': 0.65, 'm': 0.75}
    >>> repair.transform(pd.DataFrame({"sex": ["m"], "hours": [20]})).hours.tolist()
    [20]
    """

    kind = "cells"
    title = "a model on cells"
    _encode, _decode = staticmethod(encode_repair), staticmethod(decode_repair)

    sensitive: object = None
    _: KW_ONLY
    rho: float = 0.0
    objective: str = "auto"
    constraint: str = "demographic_parity"
    discretizer: object = "auto"
    weights: str | Mapping[Hashable, float] = "size"
    reference: Hashable = None
    columns: object = None
    keep: object = None
    categorical: object = None
    groups: Mapping[Name, object] | None = None
    missing_group: str = "error"
    pos_label: Hashable = None
    blind: bool = False
    deterministic: bool | str = "auto"
    across: str = "intersections"
    given: object = None
    allowed: Mapping[Name, object] | None = None
    cost: Mapping[Name, float] | None = None
    label_shift: float | None = None
    weight_kind: str = "survey"
    solver: SolverLike = "auto"
    formulation: str = "auto"
    random_state: object = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.__sklearn_is_fitted__():
            tags.non_deterministic = self.fitted_.draws_lots
        else:  # what a fit with `y` will be, if it can
            tags.non_deterministic = not self.deterministic or self.discretizer == "exact"
        return tags

    @property
    def plan_(self) -> RepairPlan:
        return self._fitted.plan

    @property
    def histogram_(self) -> Histogram:
        return self._fitted.histogram

    @property
    def groups_(self) -> Groups:
        return self._fitted.groups

    @property
    def labels_(self) -> Labels | None:
        return self._fitted.labels

    @property
    def parity_(self) -> Parity:
        return self._fitted.parity

    @property
    def written_(self) -> Gaps | None:
        return self._fitted.written

    def fit(self, X: Native, y: object = None, sample_weight: object = None) -> Self:
        """Learn the cells and solve for the repair.

        `X` is a pandas, polars, Arrow or Dask table, an array, or a stream of batches. `y` and
        `sample_weight` hold a value for each row, or name a column of `X`.
        """
        self._fit(as_source(X, y, sample_weight))
        return self

    def fit_transform(
        self, X: Native, y: object = None, sample_weight: object = None, row_ids: object = None
    ) -> Native:
        """Fit and repair `X`. The TV of the rows written is measured, and shown by `summary`."""
        source = self._fit(Source(X, y, sample_weight, row_ids))
        return self._output(source.with_columns(self.roles_.keep), measure=True)

    def _fit(self, source: Source) -> Source:
        """Returns the source as it was read, whose batch in memory knows its rows' cells."""
        seed = seed_of(self.random_state)
        options = checked_options(source, **self.get_params(deep=False))
        source = source.matched(options.roles, options.groups)
        (self.fitted_,) = count_on_cells(source, options, seed).solved([self.rho])
        self.fitted_.start_stream(seed)
        warn_if_emptied(self.fitted_)
        if not source.has_y:
            warn_if_erased(self.fitted_)
        return source

    def with_rho(self, rho: float) -> Self:
        """A fitted copy for another `rho`, on the same cells. The table is not read again."""
        return holding(self, self._fitted.solved([rho])[0])

    def explain(self, X: Native) -> pd.DataFrame:
        """For each row: its `cell`, the `rule` that defines that cell and its `chance` of moving,
        with the rule of its `likeliest` destination. A deterministic repair adds the row's
        `score`, and its `cell_after` and `rule_after` (-1 and missing, if it needs a lot)."""
        return explain(self._fitted, X)

    def summary(self) -> Summary:
        """What was done, in plain words. Print it, show it in a notebook or call `to_dict`."""
        return summarize(self._fitted)

    def count(
        self, X: Native, y: object = None, sample_weight: object = None
    ) -> tuple[Tally, Tally]:
        """Any table's counts on the fitted cells: as it is, and in expectation after the repair."""
        sample_weight = self.roles_.weights_in(X, sample_weight)
        before, after = self._fitted.count(Source(X, y, sample_weight))
        return before.through(self._fitted.unmoved), after

    def certify(
        self,
        X: Native,
        y: object = None,
        confidence: float = 0.95,
        *,
        sample_weight: object = None,
        row_ids: object = None,
    ) -> Certificate:
        """The bound for new rows and every model, from held-out rows that the fit has not seen.

        `y` is needed only where the constraint depends on the label. If a person has several
        rows, pass `row_ids`: people are then counted, not rows. Here and in every measure, a column
        of weights that the fit named is used again if `X` has it.
        """
        sample_weight = self.roles_.weights_in(X, sample_weight)
        held = HeldOut.of(self._fitted, as_source(X, y, sample_weight, row_ids))
        return held.certificate(self._fitted, confidence)

    def evaluate(
        self,
        model: object,
        X: Native,
        y: object = None,
        sample_weight: object = None,
        *,
        selection_rate: float | None = None,
    ) -> Evaluation:
        """One model's disparate impact and loss on `X`, beside the bounds for every model.

        With `selection_rate`, the model's scores are cut so that it accepts that share.
        """
        sample_weight = self.roles_.weights_in(X, sample_weight)
        return evaluate(self._fitted, model, Source(X, y, sample_weight), selection_rate)

    def frontier(
        self,
        rhos: Sequence[float] | None = None,
        X: Native = None,
        y: object = None,
        sample_weight: object = None,
        confidence: float = 0.95,
        *,
        row_ids: object = None,
        selection_rate: float = 0.5,
    ) -> Frontier[Self]:
        """Change, accuracy, impact ratio and bound against `rho`, on these cells. `X` and `y` are
        held-out rows; without them there is no bound, and the scores are on the fitted rows."""
        sample_weight = self.roles_.weights_in(X, sample_weight)
        held = None if X is None else as_source(X, y, sample_weight, row_ids)
        return trace(self._fitted, rhos, held, confidence, selection_rate, partial(holding, self))

    def check_transfer(
        self,
        X: Native = None,
        y: object = None,
        *,
        sample_weight: object = None,
        budget: Budget | None = None,
        shift: str | None = None,
        model: Model = None,
        gap: float = 0.1,
    ) -> TransferCheck:
        """How far the repair's promise holds on the target `X`, or on any target within `budget`.

        Parameters
        ----------
        X, y, sample_weight
            The target, as for `fit`. `y` adds the label-shift bound, and a constraint on the label
            needs it.
        budget : number, or mapping from each group to one
            The most that each group may shift, in place of a target.
        shift : "tv", "variance" or "label"
            The kind of shift. The default is "label" for a repair fitted with `label_shift` (unless
            the target has no `y`), and otherwise "tv", which assumes nothing.
        model : optional
            A model of the repaired columns that gives classes or chances of acceptance: an object
            with `predict`, a function of a table, or an array with the outcome of each cell.
        gap : float
            The result says how much shift keeps the gap within this. Its `tolerance` takes others.
        """
        sample_weight = self.roles_.weights_in(X, sample_weight)
        return check_transfer(self._fitted, X, y, sample_weight, budget, shift, model, gap)

    def _saved_parameters(self) -> Fields:
        parameters = super()._saved_parameters()
        if not isinstance(self.solver, str):
            parameters["solver"] = "auto"
        if self.allowed and any(map(callable, self.allowed.values())):
            # A function is code, so the moves that it allowed are stored in its place.
            cells = self.cells_
            rules = [rule for rule in cells.rules if rule.name not in cells.given]
            parameters["allowed"] = {
                key: cells.listed_moves(rule) if callable(entry) else entry
                for (key, entry), rule in zip(self.allowed.items(), rules, strict=True)
            }
        return parameters

    def _repr_mimebundle_(self, **options: object) -> dict[str, str]:
        bundle = super()._repr_mimebundle_(**options)
        if self.__sklearn_is_fitted__() and "text/html" in bundle:
            bundle["text/html"] += self.summary()._repr_html_()
        return bundle


Repair = TypeVar("Repair", bound=TVRepair)


def holding(template: Repair, fitted: FittedRepair) -> Repair:
    """A copy of an estimator that holds this fit, and has its `rho`."""
    repair = type(template)(**template.get_params(deep=False)).set_params(rho=fitted.plan.rho)
    repair.fitted_ = fitted
    fitted.start_stream(seed_of(template.random_state))
    return repair.set_output(transform=template._container)
