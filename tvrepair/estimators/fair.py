"""The user's own model, trained on repaired labels."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self
from zlib import crc32

import numpy as np
from sklearn.base import ClassifierMixin, MetaEstimatorMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from tvrepair.analysis.model_summary import ModelSummary, summarize_models
from tvrepair.errors import InputError
from tvrepair.estimators.correcting import Corrector, Round
from tvrepair.estimators.labels import OnLabels
from tvrepair.estimators.learner import Learner, Repaired, check_estimator
from tvrepair.estimators.refusals import accepted_round
from tvrepair.fitted.labels.repair import label_column
from tvrepair.repair.aim import Aim, checked_rate
from tvrepair.table.adapter import Native, as_table
from tvrepair.table.batches import Batch, Source


def in_memory(X: Native, y: object, sample_weight: object, row_ids: object) -> Source:
    source = Source(X, y, sample_weight, row_ids)
    if not source.in_memory:
        raise InputError(
            "A model is fitted and measured on a table in memory. For a larger one, use "
            "`LabelRepair` and train on its labels."
        )
    return source


def _fingerprint(learner: Learner, model: Any, batch: Batch) -> tuple[int, int]:
    """Tells the training table from others, and holds none of it."""
    reading, batch = learner.reading, batch.weighted()
    assert batch.target is not None
    scores = learner.scores(model, batch.table.select(reading.roles.features, slice(50)))
    return crc32(scores.tobytes()), crc32(reading.labels.encode(batch.target).tobytes())


class Training:
    """One table, read and cross-validated once, on which a model is trained for any aim."""

    def __init__(
        self, model: FairModel, source: Source, sensitive_features: Native, **fit_params: Any
    ) -> None:
        check_estimator(model.estimator, model._is_real)
        _, seed = model._checked()
        counted = model._read(source, sensitive_features, model._is_real)
        reading = counted.reading
        self._batch = batch = next(reading.matched(source, sensitive_features).batches())
        assert batch.target is not None
        self._labels, classes = reading.labels.encode(batch.target), None
        if not model._is_real:
            given = np.asarray(label_column(source, batch).native).ravel()
            classes = given[np.unique(self._labels, return_index=True)[1]]
        self.learner = Learner(model.estimator, reading, classes, fit_params)
        self.corrector = Corrector(
            self.learner, counted, batch.weights is not None, model.solver, seed
        )
        self._features = reading.features(batch.table)
        unchanged = Repaired.wholly(self._labels, self._labels)
        self.baseline = self.learner.fit(self._features, unchanged, batch.weights)
        self.fingerprint = _fingerprint(self.learner, self.baseline, batch)

    def trained(self, tried: Round) -> Any:
        """The estimator, fitted on all rows with the labels of this round."""
        if tried.plan is None:
            return self.baseline
        counted, batch, labels = self.corrector.counted, self._batch, tried.labels
        if len(labels.new) < len(self._labels):
            cells = counted.cells.find(batch.table, counted.reading.strata(batch.table), batch.ids)
            labels = self.corrector.repaired(tried.plan, cells, self._labels)
        return self.learner.fit(self._features, labels, batch.weights)


@dataclass(eq=False, repr=False)
class _Wrapper(MetaEstimatorMixin):
    estimator: Any  # in a base of its own, so that it is the first parameter


@dataclass(eq=False, repr=False)
class FairModel(OnLabels, _Wrapper):
    """What the classifier and the regressor share."""

    kind = "model"
    _is_real: ClassVar[bool]

    def fit(
        self,
        X: Native,
        y: object = None,
        sample_weight: object = None,
        row_ids: object = None,
        sensitive_features: Native = None,
        **fit_params: Any,
    ) -> Self:
        """Repair the labels, correct them for this estimator, and train it on them.

        The arguments are those of `LabelRepair.fit_resample`, for a table in memory. `row_ids`
        keep a person in one fold. `fit_params` go unchanged to every fit of the estimator.

        Raises `InfeasibleError`, with a `rho` that works, if the model would rank no better than
        chance, keep over half of its excess gap or miss its `ratio`.
        """
        training = Training(
            self, in_memory(X, y, sample_weight, row_ids), sensitive_features, **fit_params
        )
        return self.holding(training, *accepted_round(training.corrector, self._checked()[0]))

    def holding(self, training: Training, tried: Round, summary: ModelSummary) -> Self:
        self.estimator_, self.baseline_ = training.trained(tried), training.baseline
        self.reading_, self.summary_ = training.learner.reading, summary
        self._learner, self._trained_on = training.learner, training.fingerprint
        return self

    def _features(self, X: Native) -> Native:
        check_is_fitted(self)
        table, roles = as_table(X), self.reading_.roles
        if table.names == roles.features:
            return table.native
        roles.check_width(table.names, table.named, type(self).__name__)
        return self.reading_.features(roles.match(table))

    def predict(self, X: Native) -> np.ndarray:
        """What `estimator_` predicts. `X` may lack the sensitive columns, which are never read."""
        features = self._features(X)
        return self.estimator_.predict(features)

    def summary(self) -> ModelSummary:
        """The model before and after, by cross-validation: what parity cost, and who gains and who
        loses. The fit chose its labels by these figures, so `evaluate` is the stronger evidence."""
        check_is_fitted(self)
        return self.summary_

    def evaluate(
        self,
        X: Native,
        y: object,
        sample_weight: object = None,
        row_ids: object = None,
        sensitive_features: Native = None,
        *,
        selection_rate: float | None = None,
        confidence: float = 0.95,
    ) -> ModelSummary:
        """As `summary`, on held-out rows with their groups and true labels, and with a `bound` on
        this model's gap at every cut-off.

        With `selection_rate`, that share of the rows is selected. By default it is the fitted one,
        or else those predicted to have the favourable label, or the upper half of a real target.
        """
        check_is_fitted(self)
        reading, fitted = self.reading_, self.summary_
        source = in_memory(X, y, reading.roles.weights_in(X, sample_weight), row_ids)
        batch = next(reading.matched(source, sensitive_features).batches()).weighted()
        rows, features = reading.observe_batch(batch), reading.features(batch.table)
        if self._trained_on == _fingerprint(self._learner, self.baseline_, batch):
            raise InputError(
                "These are the training rows, on which a model looks better than it is. Pass "
                "held-out rows, or use `summary` for figures by cross-validation."
            )
        before, after = (
            self._learner.predictions(model, features)
            for model in (self.baseline_, self.estimator_)
        )
        return summarize_models(
            reading,
            rows,
            (before, after),
            model=fitted.model,
            aim=Aim(fitted.rho, fitted.ratio, fitted.selection_rate),
            changed=fitted.changed,
            held_out=True,
            weighted=batch.weights is not None,
            selection_rate=checked_rate(selection_rate),
            confidence=confidence,
        )


def _offers(method: str) -> Callable[[FairModel], bool]:
    return lambda model: hasattr(getattr(model, "estimator_", model.estimator), method)


class FairClassifier(ClassifierMixin, FairModel):
    """Your own classifier, trained on labels that were changed so that it treats the groups alike.

    It is cross-validated on the repaired labels, which are corrected until its gap is within chance
    of the aim. The result is an ordinary model, which reads raw rows and never their group.
    Parity is an aim: `summary` and `evaluate` give the measured gap, and what it cost.

    Parameters
    ----------
    estimator : classifier or pipeline
        It gets the columns of `X` as they are, less the sensitive ones. A boosted model may get a
        row twice, with two labels that share its weight.
    sensitive, rho, ratio, selection_rate, constraint, pos_label, groups, missing_group
        As for `LabelRepair`.
    across, given, group_probabilities, categorical, solver
        As for `LabelRepair`.
    random_state : int, optional
        It fixes the labels and the folds. The estimator has its own.

    Attributes
    ----------
    estimator_ : a copy of `estimator`, fitted on the repaired labels. A service needs no more.
    baseline_ : another, fitted on the true labels, for comparison

    Examples
    --------
    >>> from lightgbm import LGBMClassifier
    >>> from tvrepair import FairClassifier
    >>> from tvrepair.datasets import load_adult
    >>> X, new = load_adult("train"), load_adult("test")
    >>> model = FairClassifier(LGBMClassifier(verbose=-1, n_jobs=1), "sex", random_state=0)
    >>> result = model.fit(X, "income").evaluate(new, "income")
    >>> round(result.before["gap"].value, 1), round(result.after["gap"].value, 1)
    (0.2, 0.0)
    """

    _is_real = False

    @property
    def classes_(self) -> np.ndarray:
        return self.estimator_.classes_

    @available_if(_offers("predict_proba"))
    def predict_proba(self, X: Native) -> np.ndarray:
        """The chances of the repaired labels. They are not calibrated within groups."""
        features = self._features(X)
        return self.estimator_.predict_proba(features)

    @available_if(_offers("decision_function"))
    def decision_function(self, X: Native) -> np.ndarray:
        features = self._features(X)
        return self.estimator_.decision_function(features)


class FairRegressor(RegressorMixin, FairModel):
    """Your own regressor, trained on targets that were shifted so that it treats the groups alike:
    at every cut-off, the same share of each group is predicted above it.

    The parameters and attributes are those of `FairClassifier`. High predictions are favourable.

    Examples
    --------
    >>> from lightgbm import LGBMRegressor
    >>> from tvrepair import FairRegressor
    >>> from tvrepair.datasets import load_adult
    >>> model = FairRegressor(LGBMRegressor(verbose=-1, n_jobs=1), "sex", random_state=0)
    >>> summary = model.fit(load_adult("test"), "hours_per_week").summary()
    >>> summary.before["largest_gap"].value > 0.3, summary.after["largest_gap"].value < 0.06
    (True, True)
    """

    _is_real = True
