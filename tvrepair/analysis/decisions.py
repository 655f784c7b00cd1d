"""A model's decisions, group by group."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from tvrepair import bounds
from tvrepair.discretize.cells import Cells
from tvrepair.discretize.options import Options
from tvrepair.errors import InputError
from tvrepair.histogram import check_size, count_codes
from tvrepair.table.adapter import as_values
from tvrepair.table.batches import Batch, Source
from tvrepair.table.labels import Labels, distinct_labels
from tvrepair.table.roles import Roles
from tvrepair.table.sample import Sample
from tvrepair.table.values import Floats, Values


@dataclass(frozen=True)
class Decisions:
    """Gaps are the largest between two groups, for any outcome. With `given`, they are the largest
    within one of its values. `rates` and the four-fifths ratio need a favourable outcome, and the
    last three figures need `y`."""

    parity_gap: float
    rates: list[float] | None
    four_fifths_ratio: float | None
    accuracy: float | None
    equalized_odds_gap: float | None
    equal_opportunity_gap: float | None


def _predicted(batch: Batch, roles: Roles, model: Any, predictions: Any) -> Values:
    table = batch.table
    if isinstance(predictions, str):
        return table.read(predictions)
    if model is not None:
        names = list(getattr(model, "feature_names_in_", []))
        if not names or not set(names) <= set(table.names):
            reads_all = getattr(model, "n_features_in_", None) == len(roles.names)
            names = roles.names if reads_all else roles.features
        predictions = getattr(model, "predict", model)(table.select(names))
    return as_values(predictions, "predictions", table.n_rows)


def judge(
    source: Source, sample: Sample, cells: Cells, options: Options, model: Any, predictions: Any
) -> Decisions:
    """Count the decisions of `model`, or the `predictions`, by group, stratum and label."""
    truth = outcomes = sample.labels
    if outcomes is None:
        seen = (
            distinct_labels(_predicted(b, options.roles, model, predictions))
            for b in source.batches()
        )
        outcomes = Labels.of(set().union(*seen))
    if outcomes.classes is None:
        raise InputError(
            "Gaps are between decisions, and these are real numbers. Apply a threshold."
        )
    shape = (
        cells.n_strata,
        len(sample.groups.names),
        len(outcomes.classes) if truth else 1,
        len(outcomes.classes),
    )
    check_size(shape[1], shape[0], shape[2] * shape[3])

    counts = np.zeros(shape)
    for whole in source.batches():
        guesses = _predicted(whole, options.roles, model, predictions)
        batch = whole.weighted()
        if batch is not whole:
            guesses = guesses[np.flatnonzero(whole.weights)]  # type: ignore[arg-type]
        try:
            decided = outcomes.encode(guesses)
        except InputError as error:
            message = str(error).replace("`y`", "The prediction").replace(" at fit were", " are")
            raise InputError(f"{message} Scores need a threshold first.") from None
        strata, groups = cells.strata_of(batch), sample.groups.codes(batch.group_names)
        labels = (
            truth.encode(batch.target)
            if truth and batch.target is not None
            else np.zeros_like(decided)
        )
        codes: list[Any] = [strata, groups, labels, decided]
        counts += count_codes(shape, codes, batch.weights)

    positive = outcomes.positive(options.pos_label)
    rates = None if positive is None else _rates(counts.sum(axis=(0, 2)))[:, positive]
    by_label = [_gap(counts[:, :, label]) for label in range(shape[2])]
    return Decisions(
        parity_gap=_gap(counts.sum(axis=2)),
        rates=None if rates is None else rates.tolist(),
        four_fifths_ratio=None if rates is None else bounds.four_fifths_ratio(rates),
        accuracy=float(np.einsum("sgyy->", counts) / counts.sum()) if truth else None,
        equalized_odds_gap=max(by_label) if truth else None,
        equal_opportunity_gap=by_label[positive] if truth and positive is not None else None,
    )


def _rates(counts: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return counts / counts.sum(axis=-1, keepdims=True)


def _gap(counts: Floats) -> float:
    """For counts (strata, groups, outcomes), the worst disparate impact within a stratum."""
    return max((bounds.disparate_impact(_rates(own)) for own in counts if own.any()), default=0.0)
