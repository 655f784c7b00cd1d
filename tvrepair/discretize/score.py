"""Cells from bands of a model's score."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from tvrepair.discretize.boosting import Forest, boost, boost_groups
from tvrepair.discretize.custom import fitted_on
from tvrepair.discretize.options import SCORE, Computed, Discretizer, Options, check_count
from tvrepair.discretize.parts import Bins, Part, cut
from tvrepair.discretize.sizing import finest
from tvrepair.errors import InputError
from tvrepair.table.adapter import Name
from tvrepair.table.columns import Column, Encoded, scaled
from tvrepair.table.sample import Sample
from tvrepair.table.values import Codes, Floats

MAX_BANDS = 20_000
_MOST_CHOSEN_BANDS = 24
_ROUNDS = 100
_ERROR = 0.03
_LIKENESS = Computed("group likeness")


class ScoreDiscretizer(Discretizer):
    """Quantile bands of a model's score, for one prediction task at the best accuracy.

    The output is one float column, `score`: the mean of the band. The score is the probability of
    the favourable (or else the last) of two classes, or the predicted number. For more classes it
    is the probability of `pos_label`, or else the likeliest class's position plus its probability.

    Parameters
    ----------
    bands : int, optional
        The most bands. By default, as many as the smallest group supports, up to 24.
    model : estimator, optional
        It gets the repaired columns as they are, never the sensitive ones. A fitted model is used
        as it is; any other is cloned and fitted. The default is a small boosted model.
    """

    kind = "score"

    def __init__(self, bands: int | None = None, model: Any = None) -> None:
        self.bands = bands
        self.model = model

    def split(
        self, sample: Sample, names: list[Name], options: Options, forced: Codes | None
    ) -> list[Part]:
        """The score reads every feature, and is added to the sample's columns."""
        check_count("bands", self.bands, MAX_BANDS)
        names = [n for n in sample.features if sample.columns[n].kind != "identifier"]
        positive = favourable = options.positive(sample.labels)
        if positive is not None and sample.target is not None:
            # A model that is fitted here has outputs only for the classes in the sample.
            classes = np.unique(sample.target).tolist()
            positive = classes.index(positive) if positive in classes else None
        if self.model is not None:
            model = fitted_on(self.model, sample, names, "ScoreDiscretizer's `model`", True)
            own = favourable if model is self.model else positive
            scorer = Scorer(Supplied(model, names), own)
        elif sample.target is None:
            raise InputError(
                "Score cells need `y`. Pass it, or use discretizer='tree'.",
                python="Or give ScoreDiscretizer a fitted `model`.",
            )
        else:
            scorer = Scorer(boost(sample, sample.varying(names), _ROUNDS), positive)
        derived: dict[Name, Scorer] = {SCORE: scorer}
        if options.roles.blind:
            derived[_LIKENESS] = Scorer(boost_groups(sample, sample.varying(names), _ROUNDS // 2))
        by_class = {name: _add(sample, name, scorer) for name, scorer in derived.items()}

        def parts_at(bands: int) -> list[Part]:
            parts: list[Part] = []
            for name in derived:
                values, mass, _ = sample.distinct(name)
                size = bands if name == SCORE else max(2, bands // 2)
                parts.append(
                    Bins.of(name, values, cut(mass, size), np.floor(values) * by_class[name])
                )
            return parts

        def codes_at(bands: int) -> list[Codes]:
            return [part.codes(sample.data) for part in parts_at(bands)]

        return parts_at(
            self.bands or finest(codes_at, _MOST_CHOSEN_BANDS, _ERROR, sample, options, forced)
        )


def _add(sample: Sample, name: Name, scorer: Scorer) -> bool:
    """Add a score to the sample's columns, and say whether it ranks several classes."""
    predicted = scorer.model.predict(sample.data)
    sample.data.derived[name], sample.data[name] = scorer, scorer.single(predicted)
    sample.columns[name] = scaled(Column(name, "number"), *sample.distinct(name)[:2])
    return predicted.shape[1] > 2 and scorer.positive is None


@dataclass(frozen=True, eq=False)
class Supplied:
    """A user's fitted model."""

    model: Any
    names: list[Name]

    def predict(self, data: Encoded) -> Floats:
        for method in ("predict_proba", "decision_function", "predict"):
            if hasattr(self.model, method):
                scores = getattr(self.model, method)(data.table.select(self.names, data.rows))
                return np.asarray(scores, np.float64).reshape(data.size, -1)
        raise InputError("The `model` needs predict_proba, decision_function or predict.")


@dataclass(frozen=True, eq=False)
class Scorer:
    """One number for each row, from a model's outputs."""

    model: Forest | Supplied
    positive: int | None = None

    def __call__(self, data: Encoded) -> Floats:
        return self.single(self.model.predict(data))

    def single(self, predicted: Floats) -> Floats:
        outputs = predicted.shape[1]
        if outputs == 1:
            # It is the chance of the last of two classes.
            return 1 - predicted[:, 0] if self.positive == 0 else predicted[:, 0]
        if self.positive is not None or outputs == 2:
            return predicted[:, -1 if self.positive is None else self.positive].copy()
        return predicted.argmax(axis=1) + predicted.max(axis=1).clip(0, 0.999)
