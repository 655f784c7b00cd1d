"""Call a model of the user's own."""

from collections.abc import Callable
from typing import Any

from tvrepair.errors import InputError
from tvrepair.table.adapter import Native


def predictor(model: Any, *preferred: str) -> Callable[[Native], Any]:
    """The first of the `preferred` methods that the model has, or else what gives its predictions
    for a table."""
    # The `predict` of XGBoost's native booster takes only that library's own matrices.
    for name in (*preferred, "inplace_predict", "predict", "__call__"):
        if hasattr(model, name):
            return getattr(model, name)
    raise InputError("`model` must have `predict`, or be a function of a table.")
