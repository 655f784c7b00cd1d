"""Cells from a discretizer of the user's own, such as a clustering."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from tvrepair.errors import InputError
from tvrepair.learn.conditions import Columns
from tvrepair.table.adapter import Name
from tvrepair.table.columns import Encoded
from tvrepair.table.sample import Sample
from tvrepair.table.values import Coded, Codes, as_coded, in_order

_METHODS = ("apply", "predict", "transform")


def fitted_on(model: Any, sample: Sample, names: Sequence[Name], what: str, needs_y: bool) -> Any:
    """The model if it is ready for use, or else a copy fitted on the sampled rows."""
    if not hasattr(model, "fit"):
        return model
    if hasattr(model, "__sklearn_tags__"):
        try:
            check_is_fitted(model)
        except NotFittedError:
            pass
        else:
            return model
    if sample.target is None and needs_y:
        raise InputError(f"{what} is not fitted, so it needs `y`. Pass `y`, or fit it first.")
    # Not every model takes weights, so rows are repeated in proportion to theirs.
    share = np.cumsum(sample.weights) / sample.weights.sum()
    count = int(min(max(sample.weights.sum().round(), len(sample)), 4 * len(sample) + 10_000))
    rows = share.searchsorted((np.arange(count) + 0.5) / count)
    y = None if sample.target is None else sample.target[rows]
    model = clone(model, safe=False)
    model.fit(sample.data.table.select(names, np.asarray(sample.data.rows)[rows]), y)
    return model


def _answers(model: Any, names: Sequence[Name], data: Encoded) -> Coded:
    method = next(getattr(model, name) for name in _METHODS if hasattr(model, name))
    answers = method(data.table.select(names, data.rows))
    answers = np.asarray(answers.toarray() if hasattr(answers, "toarray") else answers)
    if len(answers) != data.size:
        raise InputError("The discretizer must return one cell, or one row of codes, for each row.")
    if answers.ndim == 1:
        return as_coded(answers)
    distinct, codes = np.unique(answers.reshape(data.size, -1), axis=0, return_inverse=True)
    return Coded(codes.ravel(), [*map(tuple, distinct.tolist()), None])


@dataclass(frozen=True, eq=False)
class Custom:
    """The part that is the answer of the user's discretizer."""

    model: Any
    names: list[Name]
    known: dict[Any, int]

    @property
    def size(self) -> int:
        return len(self.known) + 1

    def codes(self, data: Encoded) -> Codes:
        answers = _answers(self.model, self.names, data)
        return answers.map(lambda answer: self.known.get(answer, len(self.known)), np.int32)

    def describe(self, code: int, columns: Columns) -> list[str]:
        return [f"{type(self.model).__name__} gives {list(self.known)[code]}"]


def split_with(model: Any, sample: Sample, names: list[Name]) -> Custom:
    """Cells from any object with `apply`, `predict` or `transform`, and optionally `fit`."""
    if not any(hasattr(model, name) for name in _METHODS):
        raise InputError(
            "`discretizer` must be 'auto', 'exact', 'grid', 'tree', 'score', one of our "
            f"discretizers, or an object with `fit` and `predict`; got {model!r}."
        )
    names = [name for name in names if sample.columns[name].kind != "identifier"]
    model = fitted_on(model, sample, names, "The discretizer", needs_y=False)
    answers = in_order(_answers(model, names, sample.data).totals())
    return Custom(model, names, {answer: code for code, answer in enumerate(answers)})
