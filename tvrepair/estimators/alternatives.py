"""Train the user's estimator at several values of `rho`, and measure each."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.utils import _safe_indexing

from tvrepair.analysis.model_frontier import Alternative, ModelFrontier
from tvrepair.errors import InputError, checked_share
from tvrepair.estimators.correcting import places
from tvrepair.estimators.fair import FairClassifier, FairModel, FairRegressor, Training, in_memory
from tvrepair.estimators.refusals import accepted_round, best_round
from tvrepair.repair.aim import Aim
from tvrepair.seeds import generator, seed_of
from tvrepair.table.adapter import Native

Rows = list[Native]  # X, y, sample_weight, row_ids and sensitive_features

_POINTS = 6


def alternatives(
    estimator: Any,
    fitting: Rows,
    testing: Rows,
    holdout: float | None,
    rhos: Sequence[float] | None,
    confidence: float,
    **options: Any,
) -> ModelFrontier:
    """The arguments are those of `frontier`."""
    if options.get("rho") is not None or options.get("ratio") is not None:
        raise InputError("A frontier tries each of `rhos`. Leave out `rho` and `ratio`.")
    checked_share(confidence, "confidence")
    is_real = hasattr(estimator, "__sklearn_tags__") and is_regressor(estimator)
    model = (FairRegressor if is_real else FairClassifier)(estimator, **options)
    # A column that is named for the fitted rows serves the held-out ones too.
    named = (
        a if b is None and isinstance(a, str) else b for a, b in zip(fitting, testing, strict=True)
    )
    held = None if testing[0] is None else list(named)
    if held is None and holdout:
        fitting, held = _split(fitting, checked_share(holdout, "holdout"), model.random_state)
    training = Training(model, in_memory(*fitting[:-1]), fitting[-1])
    corrector, rate = training.corrector, model.selection_rate
    if rhos is None:
        gap = corrector.rows.compared.largest_gaps(corrector.baseline.scores).max()
        rhos = (np.linspace(0, 1, _POINTS)[:-1] * gap).round(2).tolist()
    aims = {Aim.of(rho, None, rate) for rho in np.ravel(rhos).tolist()}
    if not aims:
        raise InputError("`rhos` is empty. Give values from 0 to 1, or leave it out.")
    found, fitted = [], {}
    for aim in sorted(aims, key=lambda aim: aim.rho):
        tried, summary, fault = best_round(corrector, aim)
        at_rho = clone(model).set_params(rho=aim.rho).holding(training, tried, summary)
        if held is None:
            summary = corrector.summary(tried, aim, confidence)
        else:
            summary = at_rho.evaluate(*held, confidence=confidence)
        found.append(Alternative(aim.rho, summary, fault))
        if fault is None:
            fitted[aim.rho] = at_rho

    def fitted_at(rho: float) -> FairModel:
        if rho not in fitted:
            accepted = accepted_round(corrector, Aim.of(rho, None, rate))
            fitted[rho] = clone(model).set_params(rho=rho).holding(training, *accepted)
        return fitted[rho]

    return ModelFrontier(found, fitted_at)


def _split(rows: Rows, holdout: float, random_state: object) -> tuple[Rows, Rows]:
    """The rows to fit and those held out. A person is on one side."""
    batch = next(in_memory(*rows[:-1]).batches())
    table = batch.table
    ids = np.arange(table.n_rows) if batch.ids is None else batch.ids
    people = np.unique(ids, return_inverse=True)[1]
    random = generator("holdout", seed_of(random_state) or 0)
    is_held = places(np.zeros_like(people), people, random) < holdout * (people.max() + 1)

    def side(picked: np.ndarray) -> Rows:
        beside = [
            each if each is None or isinstance(each, str) else _safe_indexing(each, picked)
            for each in rows[1:]
        ]
        return [table.select(table.names, picked), *beside]

    return side(np.flatnonzero(~is_held)), side(np.flatnonzero(is_held))
