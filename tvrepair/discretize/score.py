"""Cells from bands of a model's score."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from tvrepair.discretize.custom import fitted_on
from tvrepair.discretize.options import SCORE, CellOptions, Computed, Discretizer, check_count
from tvrepair.discretize.parts import Bins, Part
from tvrepair.discretize.sizing import finest, most_cells, total_size
from tvrepair.errors import InputError, listing, warn
from tvrepair.learn.binning import cut
from tvrepair.learn.score import Score, out_of_fold
from tvrepair.learn.supplied import predictor
from tvrepair.table.adapter import Name
from tvrepair.table.columns import Column, Encoded, scaled
from tvrepair.table.sample import Sample
from tvrepair.table.values import Codes, Floats

MAX_BANDS = 20_000
_MOST_CHOSEN_BANDS = 24
_ROUNDS = 100
_GUIDE_ROUNDS, _GUIDE_WORK = (10, 50), 5_000_000
_ERROR = 0.03
# With finer inputs, bands are cheap. These counts put an edge at every round selection rate.
_REFINED_BANDS, _BAND_ROWS = (20, 10, 5), 25


class ScoreDiscretizer(Discretizer):
    """Quantile bands of a model's score, for one prediction task at the best accuracy.

    The output is one float column, `score`: the mean of the band. The score is the probability of
    the favourable (or else the last) of two classes, or the predicted number. For more classes it
    is the probability of `pos_label`. Without one, each class has a column, such as `score_red`.

    Parameters
    ----------
    bands : int, optional
        The most bands. By default, as many as the smallest group supports, up to 24. A blind or
        deterministic repair reads finer cells than it writes, and gets 20 unless rows are few.
    model : estimator, optional
        It gets the repaired columns as they are, never the sensitive ones. A fitted model is used
        as it is; any other is cloned and fitted. The default is a small boosted model.

    Examples
    --------
    >>> from tvrepair import TVRepair
    >>> from tvrepair.datasets import load_adult
    >>> X = load_adult("test")[["sex", "age", "education_num", "income"]]
    >>> fair = TVRepair("sex", discretizer=ScoreDiscretizer(5)).fit_transform(X, "income")
    >>> list(fair), fair.score.nunique()
    (['score'], 5)
    """

    kind = "score"

    def __init__(self, bands: int | None = None, model: Any = None) -> None:
        self.bands = bands
        self.model = model

    def split(
        self, sample: Sample, names: list[Name], options: CellOptions, forced: Codes | None
    ) -> list[Part]:
        """The score reads every feature, and is added to the sample's columns."""
        check_count("bands", self.bands, MAX_BANDS)
        names = [n for n in sample.features if sample.columns[n].kind != "identifier"]
        positive = sampled_positive(sample, options)
        if self.model is not None:
            model = fitted_on(self.model, sample, names, "ScoreDiscretizer's `model`", True)
            output = options.positive(sample.labels) if model is self.model else positive
            scorer = Scorer(Supplied(model, names), output)
        elif sample.target is None:
            raise InputError(
                "Score cells need `y`. Pass it, or use discretizer='tree'.",
                python="Or give ScoreDiscretizer a fitted `model`.",
            )
        else:
            scorer = Scorer(out_of_fold(sample, _ROUNDS), positive)
        classes = (sample.labels.classes or []) if sample.labels else []
        if options.plainly().deterministic and len(classes) == 2 and scorer.positive is None:
            warn(
                f"The score is the chance of the label {classes[1]!r}. To decide on it, set "
                f"`pos_label` to the favourable one of {listing(classes)}."
            )
        ranks_classes = add_score(sample, scorer).shape[1] > 2 and scorer.positive is None
        values, mass, _ = sample.distinct(SCORE)
        sample.columns[SCORE] = scaled(Column(SCORE, "number"), values, mass)
        likeliest = np.floor(values) if ranks_classes else np.zeros(len(values))

        def bins_at(bands: int) -> Bins:
            return Bins.of(SCORE, values, cut(mass, bands), likeliest)

        def codes_at(bands: int) -> list[Codes]:
            return [bins_at(bands).codes(sample.data)]

        if self.bands:
            return [bins_at(self.bands)]
        if options.refines(self.kind):
            return [bins_at(_refined_bands(sample, options, forced))]
        return [bins_at(finest(codes_at, _MOST_CHOSEN_BANDS, _ERROR, sample, options, forced))]


def class_chances(sample: Sample, bands: Part, options: CellOptions) -> dict[Name, Floats]:
    """For a score of several classes, each one's mean chance in each band. One number would put
    the classes in an order that they need not have."""
    scorer = sample.data.derived[SCORE]
    assert isinstance(scorer, Scorer)
    if scorer.positive is not None or options.allowed:  # a rule is about the one score
        return {}
    codes, predicted = bands.codes(sample.data), scorer.model.predict(sample.data)
    if (count := predicted.shape[1]) <= 2:
        return {}
    classes = getattr(getattr(options.discretizer, "model", None), "classes_", range(count))
    if sample.labels and (known := sample.labels.classes):
        held = np.unique(np.asarray(sample.target))
        classes = [known[code] for code in held] if len(held) == count else classes
    shares = sample.weights / np.bincount(codes, sample.weights)[codes]
    return {
        Computed(f"score_{label}"): np.bincount(codes, shares * chances)
        for label, chances in zip(classes, predicted.T, strict=True)
    }


def _refined_bands(sample: Sample, options: CellOptions, forced: Codes | None) -> int:
    strata = 1 if forced is None else int(forced.max()) + 1
    most = min(total_size(sample) / _BAND_ROWS, most_cells(options, 1)) / strata
    return next((bands for bands in _REFINED_BANDS if bands <= most), _REFINED_BANDS[-1])


def add_score(sample: Sample, scorer: Scorer) -> Floats:
    """Let the sample compute a score. Returns the model's outputs for its rows."""
    predicted = scorer.model.predict(sample.data)
    sample.data.derived[SCORE], sample.data[SCORE] = scorer, scorer.single(predicted)
    return predicted


def add_guide(sample: Sample, options: CellOptions) -> Floats:
    """`add_score` for cells of another kind, which a smaller model guides and cuts."""
    model = out_of_fold(sample, guide_rounds(sample))
    return add_score(sample, Scorer(model, sampled_positive(sample, options)))


def guide_rounds(sample: Sample) -> int:
    """Every row of the table passes through each tree, so a long table gets fewer."""
    rows = sample.copies @ sample.stands_for[sample.group_codes]
    return int(np.clip(_GUIDE_WORK / rows, *_GUIDE_ROUNDS))


def sampled_positive(sample: Sample, options: CellOptions) -> int | None:
    """The favourable label's place among the outputs of a model of the sample, which has outputs
    only for the classes that the sample holds."""
    positive = options.positive(sample.labels)
    if positive is None or sample.target is None:
        return positive
    classes = np.unique(sample.target).tolist()
    return classes.index(positive) if positive in classes else None


@dataclass(frozen=True, eq=False)
class Supplied:
    """A user's fitted model."""

    model: Any
    names: list[Name]

    def predict(self, data: Encoded) -> Floats:
        predict = predictor(self.model, "predict_proba", "decision_function")
        scores = predict(data.table.select(self.names, data.rows))
        return np.asarray(scores, np.float64).reshape(data.size, -1)


@dataclass(frozen=True, eq=False)
class Scorer:
    """One number for each row, from a model's outputs."""

    model: Score | Supplied
    positive: int | None = None

    def __call__(self, data: Encoded) -> Floats:
        # Few models of a user's own take a table without rows.
        return self.single(self.model.predict(data)) if data.size else np.empty(0)

    def single(self, predicted: Floats) -> Floats:
        outputs = predicted.shape[1]
        if outputs == 1:
            # It is the chance of the last of two classes.
            return 1 - predicted[:, 0] if self.positive == 0 else predicted[:, 0]
        if self.positive is not None or outputs == 2:
            return predicted[:, -1 if self.positive is None else self.positive].copy()
        return predicted.argmax(axis=1) + predicted.max(axis=1).clip(0, 0.999)
