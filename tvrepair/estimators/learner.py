"""Fit copies of the user's estimator, and read their predictions."""

import os
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from tvrepair.errors import InputError
from tvrepair.fitted.labels.reading import Reading
from tvrepair.measure.models import Predictions
from tvrepair.table.adapter import Native, as_table, as_values
from tvrepair.table.values import Codes, Floats


def check_estimator(estimator: Any, is_real: bool) -> None:
    has_methods = all(callable(getattr(estimator, name, None)) for name in ("fit", "predict"))
    if isinstance(estimator, type) or not has_methods:
        example = "Ridge()" if is_real else "LogisticRegression()"
        raise InputError(
            f"`estimator` must be a model with `fit` and `predict`, such as {example}; got "
            f"{estimator!r}."
        )
    is_other = is_classifier if is_real else is_regressor
    if hasattr(estimator, "__sklearn_tags__") and is_other(estimator):
        kind = "Classifier" if is_real else "Regressor"
        raise InputError(
            f"{type(estimator).__name__} is a {kind.lower()}. Use `Fair{kind}` for it."
        )


class Repaired(NamedTuple):
    """Each row's `true` label and its `new` one, with the share of the row that changes."""

    true: Codes | Floats
    new: Codes | Floats
    shares: Floats

    @classmethod
    def wholly(cls, true: Codes | Floats, new: Codes | Floats) -> "Repaired":
        return cls(true, new, (true != new).astype(np.float64))

    def take(self, rows: Codes) -> "Repaired":
        return Repaired(*(values[rows] for values in self))


@dataclass(frozen=True, eq=False)
class Learner:
    """`classes` holds each label as the user gave it. It is None for a real-valued target."""

    estimator: Any
    reading: Reading
    classes: np.ndarray | None
    fit_params: dict[str, Any]

    @property
    def name(self) -> str:
        return type(_steps(self.estimator)[-1]).__name__

    @property
    def takes_shares(self) -> bool:
        """Whether a label can be turned in part, as two weighted rows.

        That suits a model that follows a loss in small steps, as boosting does. One that memorizes
        its rows would give each the label that weighs more, which is the old one.
        """
        *first, last = _steps(self.estimator)
        is_gradual = hasattr(last, "learning_rate") and not hasattr(last, "estimator")
        # Weights would not follow resampled rows, nor `fit_params` the added ones.
        is_plain = not (self.fit_params or any(hasattr(step, "fit_resample") for step in first))
        is_routed = get_config()["enable_metadata_routing"]
        return (
            is_gradual and is_plain and not is_routed and has_fit_parameter(last, "sample_weight")
        )

    def sharing_cores(self, fits: int) -> "Learner | None":
        """A learner of which so many can be fitted at once, if this one would take every core.

        LightGBM and XGBoost do, but gain little from that on a sample. Other models, a pipeline's
        steps and callbacks may not be safe in threads.
        """
        library = type(self.estimator).__module__.partition(".")[0]
        if library not in ("lightgbm", "xgboost") or self.fit_params:
            return None
        if self.estimator.n_jobs not in (None, -1):
            return None
        cores = max((os.cpu_count() or 1) // fits, 1)
        return replace(self, estimator=clone(self.estimator).set_params(n_jobs=cores))

    def fit(self, X: Native, labels: Repaired, weights: Floats | None) -> Any:
        """A row whose label is turned in part comes twice, first with the new label."""
        is_split = (labels.shares > 0) & (labels.shares < 1)
        if not is_split.any():
            return self._fit(X, labels.new, weights)
        rows = np.arange(len(is_split)).repeat(1 + is_split)
        is_second, (true, new, shares) = np.diff(rows, prepend=-1) == 0, labels.take(rows)
        parts = np.where(is_second | (shares == 0), 1 - shares, shares)
        table = as_table(X)
        X = table.select(table.names, rows)
        parts *= 1 if weights is None else weights[rows]
        return self._fit(X, np.where(is_second, true, new), parts)

    def _fit(self, X: Native, labels: Codes | Floats, weights: Floats | None) -> Any:
        model, y = clone(self.estimator, safe=False), labels
        more = {} if weights is None else {_weight_parameter(model): weights}
        try:
            model.fit(
                X, y if self.classes is None else self.classes[labels], **more, **self.fit_params
            )
        except (ValueError, TypeError, KeyError) as error:
            weighted = ", with `sample_weight`" if more else ""
            raise InputError(
                f"{type(model).__name__} could not be fitted. It gets X as it is, less the "
                f"sensitive columns{weighted}, and must work on that alone. If it needs numbers, "
                f"put it in a pipeline after an encoder and an imputer. It said: {error}"
            ) from error
        return model

    def labels(self, model: Any, X: Native) -> Codes | Floats:
        return self.reading.labels.encode(as_values(model.predict(X), "predictions", len(X)))

    def scores(self, model: Any, X: Native) -> Floats:
        """High ones are favourable. A model with no scores of its own gives its decisions."""
        method = getattr(model, "predict_proba", None) or getattr(model, "decision_function", None)
        if self.classes is None or method is None:
            return self.reading.outcomes(self.labels(model, X))
        scores = np.asarray(method(X), np.float64)
        if np.isnan(scores).any():
            raise InputError(
                f"{type(model).__name__} gives some rows no score. Mend the estimator."
            )
        scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
        classes = np.asarray(getattr(model, "classes_", np.sort(self.classes)))
        return scores[:, self.reading.outcomes(self.reading.labels.encode(classes)).argmax()]

    def predictions(self, model: Any, X: Native) -> Predictions:
        return Predictions(self.scores(model, X), self.labels(model, X))


def _steps(model: Any) -> list[Any]:
    if not isinstance(model, Pipeline):
        return [model]
    return [inner for _, step in model.steps for inner in _steps(step)]


def _weight_parameter(model: Any) -> str:
    """A pipeline takes the weights under the name of its last step, unless it routes them."""
    if isinstance(model, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last = model.steps[-1]
        return f"{name}__{_weight_parameter(last)}"
    return "sample_weight"
