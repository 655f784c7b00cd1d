"""Choose `rho` for a `TVRepair`: see what each value costs, or meet a bound on new rows."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from tvrepair.analysis.frontier import Frontier
from tvrepair.analysis.meet_bound import Choice, Goal
from tvrepair.analysis.model_frontier import ModelFrontier
from tvrepair.errors import InputError
from tvrepair.estimators.alternatives import alternatives
from tvrepair.estimators.choosing import choose
from tvrepair.estimators.repair import TVRepair, holding
from tvrepair.estimators.tracing import trace
from tvrepair.fitted.cells.fit import count_on_cells
from tvrepair.fitted.cells.options import checked_options
from tvrepair.measure.certify.people import People
from tvrepair.measure.certify.split import split
from tvrepair.seeds import seed_of
from tvrepair.table.adapter import Native
from tvrepair.table.batches import Source, as_source


def frontier(
    X: Native,
    y: object = None,
    *,
    sensitive: object = None,
    estimator: Any = None,
    rhos: Sequence[float] | None = None,
    holdout: float | None = 0.25,
    X_test: Native = None,
    y_test: object = None,
    sample_weight: object = None,
    test_weight: object = None,
    row_ids: object = None,
    test_ids: object = None,
    selection_rate: float | None = None,
    confidence: float = 0.95,
    **options: Any,
) -> Frontier[TVRepair] | ModelFrontier:
    """Change, accuracy, AUC, impact ratio and bound against `rho`, from one discretization.

    Parameters
    ----------
    estimator : classifier or regressor, optional
        Your own model, to be trained on repaired labels at each `rho`. The `options` are then those
        of `FairClassifier`, and `sensitive_features` and `test_features` as its `fit` takes them.
    rhos : sequence, optional
        By default, 11 values from 0 to the table's own TV, or 5 below the estimator's own gap.
    holdout : float or None
        The share of rows kept out of the fit, for the accuracy and the bound, unless `X_test` is
        given. With None every row is fitted, and there is no bound.
    row_ids, test_ids : values or a column's name, optional
        The person of each row of `X` and of `X_test`. A person is held out whole, and counts once.
    selection_rate : float, optional
        The share of rows that are accepted, for the impact ratio. By default a half, or those that
        a classifier predicts to have the favourable label.
    **options
        Any parameter of `TVRepair`.

    Examples
    --------
    >>> from tvrepair.datasets import load_adult
    >>> X = load_adult("train")[["sex", "education_num", "hours_per_week", "income"]]
    >>> table = frontier(X, "income", sensitive="sex", rhos=[0, 1], selection_rate=0.25).table
    >>> (table.impact_ratio > 0.8).tolist()
    [True, False]
    """
    if estimator is not None:
        fitting = [X, y, sample_weight, row_ids, options.pop("sensitive_features", None)]
        testing = [X_test, y_test, test_weight, test_ids, options.pop("test_features", None)]
        options |= {"sensitive": sensitive, "selection_rate": selection_rate}
        return alternatives(estimator, fitting, testing, holdout, rhos, confidence, **options)
    rate = 0.5 if selection_rate is None else selection_rate
    repair, source = TVRepair(sensitive, **options), Source(X, y, sample_weight, row_ids)
    checked = checked_options(source, **repair.get_params(deep=False))
    seed = seed_of(repair.random_state)
    held = None if X_test is None else _held_out(source, X_test, y_test, test_weight, test_ids)
    if held is None and holdout:
        source, held = split(source, checked, holdout, seed or 0)
    counted = count_on_cells(source.matched(checked.roles, checked.groups), checked, seed)
    return trace(counted, rhos, held, confidence, rate, partial(holding, repair))


def meet_bound(
    X: Native,
    y: object,
    X_test: Native,
    y_test: object = None,
    *,
    sensitive: object,
    bound: float | None = None,
    ratio: float | None = None,
    selection_rate: float | None = None,
    confidence: float = 0.95,
    sample_weight: object = None,
    test_weight: object = None,
    row_ids: object = None,
    test_ids: object = None,
    **options: Any,
) -> Choice[TVRepair]:
    """Find the repair that gives up least while its certificate should still be within `bound`.

    Half of the held-out rows choose among sizes of cells and values of `rho`: of those that pass,
    the one with the best AUC or R², or without labels the finest and then the least changed. The
    other half certify that one choice.

    Parameters
    ----------
    bound : float, optional
        The largest gap in acceptance rates.
    ratio, selection_rate : float, optional
        In place of `bound`: the least impact ratio, such as 0.8, of any model that accepts this
        share of the rows or more.
    row_ids, test_ids : values or a column's name, optional
        The person of each row of `X` and of `X_test`, so that people are counted, not rows.
    **options
        Any parameter of `TVRepair` but `rho`. `y` may be None.

    Examples
    --------
    >>> from tvrepair.datasets import load_adult
    >>> names = ["sex", "education_num", "hours_per_week", "income"]
    >>> X, new = load_adult("train")[names], load_adult("test")[names]
    >>> goal = {"ratio": 0.8, "selection_rate": 0.6}
    >>> choice = meet_bound(X, "income", new, "income", sensitive="sex", **goal)
    >>> choice.bound, choice.met
    (0.12, True)
    """
    if "rho" in options:
        raise InputError("`meet_bound` chooses `rho`. Leave it out.")
    repair, source = TVRepair(sensitive, **options), as_source(X, y, sample_weight, row_ids)
    checked = checked_options(source, **repair.get_params(deep=False))
    goal = Goal.checked(bound, ratio, selection_rate, checked)
    held = _held_out(source, X_test, y_test, test_weight, test_ids)
    return choose(repair, checked, source, held, goal, confidence)


def _held_out(fitting: Source, X: Native, y: object, weights: object, ids: object) -> Source:
    """The test rows. A column that holds the fitted rows' ids holds theirs too."""
    if ids is None and isinstance(fitting.sides["row_ids"], str):
        ids = fitting.sides["row_ids"]
    held = as_source(X, y, weights, ids)
    if not fitting.has_ids:
        return held
    if not held.has_ids:
        raise InputError("`row_ids` are those of `X`. Pass those of `X_test` as `test_ids`.")
    if shared := len(np.intersect1d(People.of(fitting).ids, People.of(held).ids)):
        raise InputError(
            f"{shared:,} of the ids in `X_test` are among the training rows too, and on those "
            "people the repair looks better than it is. Keep each person on one side."
        )
    return held
