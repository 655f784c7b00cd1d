"""What a model says of each row: classes, or scores that a cut turns into decisions."""

from collections.abc import Hashable
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from tvrepair.errors import InputError, listing
from tvrepair.learn.supplied import predictor
from tvrepair.table.adapter import Native, as_values
from tvrepair.table.labels import MOST_NUMERIC_CLASSES, Labels
from tvrepair.table.values import Floats, Values, as_coded, as_names, finder, meaning

Model = Any  # an object with `predict`, or a function of a table

_STRAY = 0.05  # the share of rows that may be out of place without putting the rest in doubt
_SAY_WHO = "If they are scores, say who is selected: `select`, `selection_rate`, `top` or `cutoff`."


def gives_scores(model: Model) -> bool:
    """Whether this is a classifier that can give a score for each class."""
    return hasattr(model, "predict_proba") or hasattr(model, "decision_function")


def predicted(
    model: Model, table: Native, rows: int, wants_scores: bool, pos_label: Hashable
) -> Values:
    """The model's predictions, or if it has them and they are wanted, its scores for the
    favourable class."""
    if not (wants_scores and gives_scores(model)):
        return as_values(predictor(model)(table), "predictions", rows)
    classes = Labels(np.asarray(getattr(model, "classes_", [0, 1])).tolist())
    scores = np.asarray(predictor(model, "predict_proba", "decision_function")(table))
    if scores.ndim == 1:
        scores = np.column_stack([-scores, scores])
    return as_values(scores[:, classes.positive(pos_label, "A cut of scores")], "model", rows)


def predicted_classes(
    said: Values, labels: Labels | None, are_scores: bool, rows: Floats | None = None
) -> Labels | None:
    """The classes of predictions that each stand for some `rows`, or None if they are scores.

    The classes start with the labels. A few stray values never change what the predictions are,
    and those that could be either are refused.
    """
    rows = np.ones(len(said)) if rows is None else rows
    numbers = _numbers(said)
    if numbers is not None and not np.isfinite(numbers).all():
        raise InputError("Some predictions are missing or infinite. Give those rows a number.")
    if numbers is not None:
        fractions = np.average(numbers % 1 > 0, weights=rows)
        if are_scores or (labels and not labels.classes) or fractions > _STRAY:
            return None
        if fractions:
            raise InputError(
                f"The predictions are whole numbers, but for {fractions:.2%} of them. If they are "
                f"classes, correct those. {_SAY_WHO}"
            )
    totals = as_names(said).totals(rows)
    if are_scores:
        raise InputError(
            f"Only scores can be cut, but the predictions are {listing(totals, 4)}. Pass numbers, "
            "or name the favourable one with `pos_label` and no other rule."
        )
    if not (labels and labels.classes):
        if numbers is not None and len(totals) > MOST_NUMERIC_CLASSES:
            return None
        return Labels.of({*totals, 0, 1} if totals.keys() <= {0, 1} else totals)
    strays = [value for value in totals if finder(labels.classes)(value) < 0]
    share = sum(totals[value] for value in strays) / rows.sum()
    if share <= _STRAY or len(labels.classes) + len(strays) <= 2:
        return Labels([*labels.classes, *strays]) if strays else labels
    if numbers is not None and len(strays) > 2 and share > 0.5:
        return None
    raise InputError(
        f"The predictions hold {listing(totals)}, but the labels are {listing(labels.classes)}. "
        f"Pass them in the same form, or cutoff=1 if 1 or true selects a row. {_SAY_WHO}"
    )


def _numbers(said: Values) -> Floats | None:
    """The values as numbers, with NaN for a missing one, or None if some are not numbers."""
    if isinstance(said, np.ndarray):
        return said.astype(float) if said.dtype.kind in "biuf" else None
    coded = as_coded(said).compact()
    if all(isinstance(meaning(level), Real | Decimal | None) for level in coded.levels):
        return coded.map(lambda level: np.nan if level is None else meaning(level), float)
    return None
