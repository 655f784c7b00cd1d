"""Fit copies of the user's estimator, and read their predictions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline

from tvrepair.errors import InputError
from tvrepair.fitted.labels.reading import Reading
from tvrepair.measure.models import Predictions
from tvrepair.table.adapter import Native, as_values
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


@dataclass(frozen=True, eq=False)
class Learner:
    """`classes` holds each label as the user gave it. It is None for a real-valued target."""

    estimator: Any
    reading: Reading
    classes: np.ndarray | None
    fit_params: dict[str, Any]

    @property
    def name(self) -> str:
        model = self.estimator
        return type(model[-1] if isinstance(model, Pipeline) else model).__name__

    def fit(self, X: Native, labels: Codes | Floats, weights: Floats | None) -> Any:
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


def _weight_parameter(model: Any) -> str:
    """A pipeline takes the weights under the name of its last step, unless it routes them."""
    if isinstance(model, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last = model.steps[-1]
        return f"{name}__{_weight_parameter(last)}"
    return "sample_weight"
