"""The estimator that repairs a table."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from tvrepair.analysis.summary import Summary, summarize, warn_if_above
from tvrepair.errors import InputError
from tvrepair.estimators.base import BaseRepair, seed_of
from tvrepair.fitted.fitting import count_on_cells
from tvrepair.fitted.model import Model, Problem
from tvrepair.fitted.options import Options, group_weights
from tvrepair.fitted.sampling import sample_of
from tvrepair.fitted.tally import Placed, Tally
from tvrepair.repair.borrow import borrow
from tvrepair.repair.draws import Moved, generator
from tvrepair.repair.parity import Gaps, LackingLabelError
from tvrepair.repair.plan import RepairPlan
from tvrepair.repair.problem import checked_rho
from tvrepair.repair.solve import solve_frontier
from tvrepair.table.adapter import as_table
from tvrepair.table.batches import Batch, Source
from tvrepair.table.values import Codes, Floats

if TYPE_CHECKING:
    import pandas as pd

    from tvrepair.analysis.evaluation import Evaluation
    from tvrepair.analysis.frontier import Frontier
    from tvrepair.bounds import Certificate


class TVRepair(BaseRepair):
    """Change a table as little as possible so that no model can treat groups differently by more
    than `rho`:

        minimize    sum_s w_s TV(repaired_s, original_s)
        subject to  TV(repaired_s, repaired_t) <= rho

    Rows are put in cells, and a linear program decides what share of each group's rows moves from
    one cell to another. Every output row is the representative of its cell.

    Parameters
    ----------
    sensitive : column or list of columns
        The protected attribute; several give their intersections. Use positions for arrays.
    rho : float
        The largest total variation between two groups, from 0 to 1.
    objective : "tv" or "accuracy"
        Move the fewest rows, or change the rows' chances of each label the least (needs `y`).
    constraint : "demographic_parity", "equal_opportunity" or "equalized_odds"
        Compare whole groups, or their rows with the favourable label, or with each label.
    discretizer : "auto", "exact", "grid", "tree", "score" or an object
        `GridDiscretizer`, `TreeDiscretizer` and `ScoreDiscretizer` take sizes. An object of your
        own needs `predict`, `apply` or `transform`.
    weights : "size", "equal" or mapping
        What it costs to move each group. By size, the smaller of two groups does all the moving.
    reference : group, optional
        A group that is never moved.
    columns : list, optional
        The columns to repair. By default all that have no other role. The rest are dropped.
    keep : list, optional
        Columns that pass through unchanged, outside the promise.
    categorical : list, optional
        Numeric columns that are really codes.
    groups : mapping, optional
        Bins or pools of sensitive values: `{"age": [25]}`, `{"race": {"Other": ["A", "B"]}}`.
    pos_label : label, optional
        The favourable outcome. The default is 1 or True, for labels {0, 1}, {-1, 1} or booleans.
    blind : bool
        Use one kernel for all groups, so that `transform` does not read the sensitive columns.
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
    cells_ : Cells
    groups_ : Groups
        Its `names` are in the order of the plan's rows.
    labels_ : Labels or None
        Its `classes` are in the order of the histogram's last axis.
    parity_ : Parity
    written_ : Gaps or None
        The TV between the rows that `fit_transform` wrote; `worst` is the largest.
    """

    def __init__(
        self,
        sensitive: Any = None,
        *,
        rho: float = 0.0,
        objective: str = "tv",
        constraint: str = "demographic_parity",
        discretizer: Any = "auto",
        weights: Any = "size",
        reference: Any = None,
        columns: Any = None,
        keep: Any = None,
        categorical: Any = None,
        groups: Any = None,
        pos_label: Any = None,
        blind: bool = False,
        given: Any = None,
        allowed: Any = None,
        cost: Any = None,
        label_shift: float | None = None,
        weight_kind: str = "survey",
        solver: Any = "auto",
        formulation: str = "auto",
        random_state: Any = None,
    ) -> None:
        self.sensitive = sensitive
        self.rho = rho
        self.objective = objective
        self.constraint = constraint
        self.discretizer = discretizer
        self.weights = weights
        self.reference = reference
        self.columns = columns
        self.keep = keep
        self.categorical = categorical
        self.groups = groups
        self.pos_label = pos_label
        self.blind = blind
        self.given = given
        self.allowed = allowed
        self.cost = cost
        self.label_shift = label_shift
        self.weight_kind = weight_kind
        self.solver = solver
        self.formulation = formulation
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the cells and solve for the repair.

        `X` is a pandas, polars, Arrow or Dask table, an array, or a stream of batches. `y` and
        `sample_weight` hold a value for each row, or name a column of `X`.
        """
        return self._fit(Source(X, y, sample_weight))

    def _fit(self, source: Source) -> Self:
        checked_rho(self.rho)
        problem, seed = self._problem(source), seed_of(self.random_state)
        key = int(generator("key", seed).integers(1 << 63))
        return self._adopt(Model(problem, self._solve(problem, [self.rho])[0], key), seed)

    def _problem(self, source: Source) -> Problem:
        options = Options.of(self, source)
        counted = count_on_cells(
            source, options, sample_of(source.laid_out(options.layout), options)
        )
        parity = options.parity(counted.cells, counted.labels)
        return Problem(counted, parity, self.objective, options.cost, options.survey_weights)

    def _solve(self, problem: Problem, rhos: Sequence[float]) -> list[RepairPlan]:
        groups, labels = problem.counted.groups, problem.counted.labels
        reference = None if self.reference is None else groups.position(self.reference, "reference")
        try:
            plans = solve_frontier(
                problem.histogram,
                rhos,
                weights=group_weights(self.weights, groups),
                reference=reference,
                solver=self.solver,
                formulation=self.formulation,
                parity=problem.parity,
                moves=problem.moves,
            )
        except LackingLabelError as error:
            assert labels is not None and labels.classes is not None
            raise InputError(
                f"The group {groups.names[error.group]!r} has no row with the label "
                f"{labels.classes[error.label]!r}, which {problem.parity.label_option} needs. Pool "
                "the group with `groups`, or leave its rows out."
            ) from None
        return [borrow(plan, problem.histogram, problem.parity, problem.moves) for plan in plans]

    def _adopt(self, model: Model, seed: int | None = None) -> Self:
        counted = model.problem.counted
        self.model_, self.plan_ = model, model.plan
        self.written_: Gaps | None = None
        self.histogram_, self.parity_ = model.problem.histogram, model.problem.parity
        self.cells_, self.groups_, self.labels_ = counted.cells, counted.groups, counted.labels
        self._begin(counted.layout, seed)
        return self

    def _state(self) -> Any:
        return {"model": self.model_, "written": self.written_}

    def _restore(self, state: Any) -> None:
        self._adopt(state["model"]).written_ = state["written"]

    def _parameters(self) -> dict[str, Any]:
        parameters = super()._parameters()
        if not isinstance(self.solver, str):
            parameters["solver"] = "auto"
        if self.allowed and any(map(callable, self.allowed.values())):
            # A function is code, so the moves that it allowed are stored in its place.
            cells = self.cells_
            rules = [rule for rule in cells.rules if rule.name not in cells.given]
            parameters["allowed"] = {
                key: cells.listed_moves(rule) if callable(wish) else wish
                for (key, wish), rule in zip(self.allowed.items(), rules, strict=True)
            }
        return parameters

    def with_rho(self, rho: float) -> Self:
        """A fitted copy for another `rho`, on the same cells. The table is not read again."""
        self._check_fitted()
        return self._with_plan(self._solve(self.model_.problem, [rho])[0])

    def _with_plan(self, plan: RepairPlan) -> Self:
        other = copy.copy(self).set_params(rho=plan.rho)
        return other._adopt(replace(self.model_, plan=plan), seed_of(self.random_state))

    def fit_transform(
        self, X: Any, y: Any = None, sample_weight: Any = None, row_ids: Any = None
    ) -> Any:
        """Fit and repair `X`. The TV of the rows written is measured, and shown by `summary`."""
        source = Source(X, y, sample_weight, row_ids)
        self._fit(source)
        if not source.in_memory:
            return self.transform(source.X, source.sides["row_ids"])
        (batch,) = source.batches()
        model, tally = self.model_, self.model_.problem.counted.tally
        if placed := batch.memo.get("placed"):
            moved = model.draw(batch, placed, self.random_state, self._runtime.stream, tally.rows)
            outputs, written = _outputs(placed, moved), model.written(batch, placed, tally, moved)
        else:  # some rows have no weight, and so need no label
            outputs, counted = self._draw(replace(batch, y=None)), batch.weighted
            placed = replace(model.place(counted, grouped=True), cells=outputs[batch.weights > 0])  # type: ignore[operator]
            written = model.tally(counted, placed).counts
        self._record(written, row_ids is not None)
        return self._write(batch.table, outputs)

    def _record(self, written: Floats, keyed: bool) -> None:
        problem = self.model_.problem
        self.written_ = problem.parity.gaps(written, base_rates=problem.base_rates)
        unfitted = bool(written.sum() > problem.histogram.sizes.sum() * (1 + 1e-9))
        warn_if_above(self.written_, self.model_, keyed, unfitted)

    def _draw(self, batch: Batch) -> Codes:
        placed = self.model_.place(batch)
        return _outputs(
            placed, self.model_.draw(batch, placed, self.random_state, self._runtime.stream)
        )

    def draw_batches(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        row_ids: Any = None,
        *,
        measure: bool = False,
    ) -> Iterator[Codes]:
        """For each batch of a stream, every row's output cell: a row of `representatives`.

        With `measure`, `summary` then shows the TV of these rows, as after `fit_transform`.
        """
        self._check_fitted()
        model, source = self.model_, Source(X, y, sample_weight, row_ids)
        total: Floats | None = None
        for batch in source.laid_out(self.layout_, grouped=measure).batches():
            placed = model.place(batch, grouped=measure)
            moved = model.draw(batch, placed, self.random_state, self._runtime.stream)
            if measure:
                written = model.written(batch, placed, model.tally(batch, placed), moved)
                total = written if total is None else total + written
            yield _outputs(placed, moved)
        if total is not None:
            self._record(total, row_ids is not None)

    def discretize(self, X: Any) -> Any:
        """`X` with each row replaced by its cell's representative, and no row moved."""
        self._check_fitted()
        batch = Batch(self.layout_.match(as_table(X)))
        return self._write(batch.table, Placed.of(batch, self.cells_, None).cells)

    def explain(self, X: Any) -> pd.DataFrame:
        """For each row: its `cell`, the `rule` that defines that cell and its `chance` of moving,
        with the rule of its `likeliest` destination."""
        from tvrepair.analysis.explanation import explain

        self._check_fitted()
        return explain(self.model_, Batch(self.layout_.match(as_table(X))))

    def summary(self) -> Summary:
        """What was done, in plain words. Print it, show it in a notebook or call `to_dict`."""
        self._check_fitted()
        return summarize(self.model_, self.written_)

    def count(self, X: Any, y: Any = None, sample_weight: Any = None) -> tuple[Tally, Tally]:
        """Any table's counts on the fitted cells: as it is, and in expectation after the repair."""
        self._check_fitted()
        return self.model_.expected(Source(X, y, sample_weight))

    def certify(
        self, X: Any, y: Any = None, confidence: float = 0.95, *, sample_weight: Any = None
    ) -> Certificate:
        """The bound for new rows and every model, from held-out rows that the fit has not seen.

        `y` is needed only where the constraint depends on the label.
        """
        from tvrepair.analysis.held_out import HeldOut

        self._check_fitted()
        return HeldOut.of(self.model_, X, y, sample_weight).certificate(self.plan_, confidence)

    def evaluate(self, model: Any, X: Any, y: Any = None, sample_weight: Any = None) -> Evaluation:
        """One model's disparate impact and loss on `X`, beside the bounds for every model."""
        from tvrepair.analysis.evaluation import evaluate

        self._check_fitted()
        return evaluate(self, model, X, y, sample_weight)

    def frontier(self, rhos: Any = None, X: Any = None, y: Any = None, **options: Any) -> Frontier:
        """Change, accuracy and bound against `rho`, on these cells. `X` and `y` are held-out rows;
        without them there is no bound, and accuracy is that on the fitted rows."""
        from tvrepair.analysis.frontier import trace

        self._check_fitted()
        return trace(self, rhos, X, y, **options)

    def check_transfer(self, X: Any = None, y: Any = None, **options: Any) -> Any:
        """How far the promise holds on a shifted table, or under budgets of shift."""
        from tvrepair.analysis.transfer_check import check_transfer

        self._check_fitted()
        return check_transfer(self, X, y, **options)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        bundle = super()._repr_mimebundle_(**options)
        if self.__sklearn_is_fitted__() and "text/html" in bundle:
            bundle["text/html"] += self.summary()._repr_html_()
        return bundle


def _outputs(placed: Placed, moved: Moved) -> Codes:
    cells = placed.cells
    if len(moved.rows):
        cells = cells.copy()
        cells[moved.rows] = moved.targets
    return cells
