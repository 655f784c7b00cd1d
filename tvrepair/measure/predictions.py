"""What a model says of each row: classes, or scores that a cut turns into decisions."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from tvrepair.errors import InputError, listing
from tvrepair.table.adapter import Native, as_values
from tvrepair.table.labels import Labels
from tvrepair.table.values import Values

Model = Any  # an object with `predict`, or a function of a table


def predicted(
    model: Model, table: Native, rows: int, wants_scores: bool, pos_label: Hashable
) -> Values:
    """The model's predictions, or if it has them and they are wanted, its scores for the
    favourable class."""
    method = getattr(model, "predict_proba", None) or getattr(model, "decision_function", None)
    if not wants_scores or method is None:
        predict: Model = getattr(model, "predict", model)
        if not callable(predict):
            raise InputError("`model` must have `predict`, or be a function of a table.")
        return as_values(predict(table), "predictions", rows)
    classes = Labels(np.asarray(getattr(model, "classes_", [0, 1])).tolist())
    scores = np.asarray(method(table))
    if scores.ndim == 1:
        scores = np.column_stack([-scores, scores])
    return as_values(scores[:, classes.positive(pos_label, "`selection_rate`")], "model", rows)


def predicted_classes(
    distinct: Collection[Hashable], labels: Labels | None, selection_rate: float | None
) -> Labels | None:
    """The classes of predictions that take these values, or None if they are scores."""
    if any(value is None or value != value or value in (np.inf, -np.inf) for value in distinct):
        raise InputError("Some predictions are missing or infinite. Give every row one.")
    are_numbers = all(isinstance(value, Real | Decimal) for value in distinct)
    if selection_rate is not None:
        if not are_numbers:
            raise InputError(
                f"`selection_rate` cuts scores, but the predictions are {listing(distinct, 4)}. "
                "Pass numbers, or leave `selection_rate` out."
            )
        return None
    if labels is None or (labels.classes is None and not are_numbers):
        found = Labels.of(distinct)
        return found if found.classes else None
    if labels.classes is None:
        return None
    if set(distinct) <= set(labels.classes):
        return labels
    if are_numbers and (len(distinct) > 2 or (np.array(list(distinct), float) % 1).any()):
        return None
    raise InputError(
        f"The predictions hold {listing(distinct)}, but the labels are {listing(labels.classes)}. "
        "Pass them in the same form, or pass `selection_rate` if they are scores."
    )
