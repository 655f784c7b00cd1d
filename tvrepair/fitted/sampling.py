"""From the first pass over a table to what a discretizer is asked: columns, weights and sizes."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from tvrepair.discretize.base import Request
from tvrepair.discretize.learn import is_scored
from tvrepair.discretize.parts import joint_codes
from tvrepair.discretize.sample import Sample
from tvrepair.discretize.sizing import Sizer
from tvrepair.errors import InputError, listing
from tvrepair.fitted.options import Options
from tvrepair.fitted.survey import Budget, Survey, survey
from tvrepair.table.adapter import Name
from tvrepair.table.batches import Source
from tvrepair.table.columns import Column, Encoded
from tvrepair.table.groups import Groups
from tvrepair.table.kinds import infer_columns, is_free_text
from tvrepair.table.labels import Labels
from tvrepair.table.values import Coded, Codes, Floats, as_coded, as_series, in_order

# No useful cells suit a group's few rows in a rare `given` value, so those do not set the size.
_THIN = 500
_SAMPLE = Budget(whole=50_000, sampled=10_000)
_LARGE_SAMPLE = Budget(whole=200_000, sampled=200_000)


@dataclass(frozen=True, eq=False)
class Sampled:
    """What the first pass found. `weights` make the sampled rows stand for the whole table."""

    found: Survey
    groups: Groups
    labels: Labels | None
    weights: Floats
    request: Request


def sample_of(source: Source, options: Options) -> Sampled:
    """Find the table's groups and labels, and draw the sample from which cells are learned."""
    modelled = options.objective == "accuracy" or is_scored(options.discretizer)
    # A discretizer that comes as an object may ask for more cells than a small sample supports.
    budget = _LARGE_SAMPLE if modelled or not isinstance(options.discretizer, str) else _SAMPLE
    found, features = survey(source, options, budget), options.layout.features
    groups = options.groups.fitted(found.rows, options.categorical)
    codes, labels, target = groups.codes(found.groups), None, None
    if found.target is not None:
        labels = Labels.of(found.labels)
        _refuse_leak(found, features)
        target = labels.encode(found.target)
    positive = options.positive(labels)

    sampled = np.bincount(codes, minlength=len(groups.names))
    stands_for = (np.array([found.rows[name] for name in groups.names]) / sampled.clip(1))[codes]
    weights = found.weights * stands_for
    total = sum(found.rows.values()) if options.survey_weights else weights.sum()
    columns = _columns(source, found, options, total)
    sample = Sample.of(found.table, columns, weights, codes, target, labels)
    rows = Sample(Encoded(found.table, sample.columns), weights, codes, target, labels)
    _refuse_fine_strata(rows, options.given, total)

    def sizer(populations: Callable[[Sample], Codes]) -> Sizer:
        own = populations(rows)
        sizes: Floats = np.bincount(own, weights)
        if options.survey_weights:
            squares = np.bincount(own, weights * found.weights)
            sizes = sizes**2 / np.where(squares > 0, squares, 1)
        seen = np.where(np.bincount(own, stands_for > 1), np.bincount(own), np.inf)
        most = options.most_cells(len(groups.names))
        return Sizer(populations(sample), sample.weights, sizes, seen, most)

    by_group = sizer(lambda own: own.groups)
    request = Request(
        sample,
        features,
        features,
        _population_sizer(sizer, options) or by_group,
        by_group,
        total,
        for_accuracy=options.objective == "accuracy",
        for_parity=options.constraint == "demographic_parity",
        blind=options.layout.blind,
        positive=positive,
    )
    return Sampled(found, groups, labels, weights, request)


def _population_sizer(make: Callable[..., Sizer], options: Options) -> Sizer | None:
    """Cells suit each population that the promise compares, unless accuracy needs the detail."""
    by_label = options.constraint != "demographic_parity"
    if options.objective != "tv" or not (by_label or options.given):
        return None

    def populations(rows: Sample) -> Codes:
        given = [rows.data[name] for name in options.given]
        labels = [np.asarray(rows.target)] if by_label else []
        return joint_codes([rows.groups, *given, *labels], len(rows))

    sizer = make(populations)
    sizes = sizer.sizes
    if options.given and sizes.max() > _THIN:
        sizes = np.where(sizes < _THIN, 0, sizes)
    # `transform` cannot balance its draws within labels, which adds noise.
    return replace(sizer, sizes=sizes / 2 if by_label else sizes)


def _columns(source: Source, found: Survey, options: Options, total: float) -> list[Column]:
    ruled = [*options.given, *options.allowed]
    frequencies = None if options.survey_weights else found.weights
    features, codes = options.layout.features, options.categorical
    columns = infer_columns(found.table, features, total, codes, ruled, frequencies)
    if found.table.n_rows == sum(found.rows.values()):
        return columns

    def confirmed(column: Column) -> Column:
        """Rare categories are all distinct in a sample too, so the whole column decides."""
        values = found.table.read(column.name)
        if not isinstance(values, Coded) or len(values.totals()) > found.table.n_rows / 10:
            return column
        totals = source.fold(
            lambda batch: Counter(as_coded(batch.table.read(column.name)).totals()), operator.add
        )
        if is_free_text(totals, total):
            return column
        return replace(column, kind="category", categories=in_order(totals))

    return [confirmed(column) if column.kind == "identifier" else column for column in columns]


def _refuse_fine_strata(rows: Sample, given: list[Name], total: float) -> None:
    usable = [name for name in given if rows.columns[name].kind != "identifier"]
    count = int(joint_codes((rows.data[name] for name in usable), len(rows)).max()) + 1
    if count > max(20, total / 4) or count > max(5000, 0.8 * len(rows)):
        raise InputError(
            f"`given` parts {len(rows):,} rows into {count:,} values of {listing(given)}, so "
            "few rows have any to be compared with and almost nothing would be repaired. Bin "
            "or pool those columns first."
        )


def _refuse_leak(found: Survey, features: list[Name]) -> None:
    assert found.target is not None
    head = as_series(found.target[:20]).tolist()
    for name in features:
        if as_series(found.table.read(name, slice(20))).tolist() == head:
            column, y = as_series(found.table.read(name)).tolist(), as_series(found.target).tolist()
            if column == y and len(set(y)) > 1:
                raise InputError(
                    f"The feature {name!r} is equal to `y`, so the repair would read and rewrite "
                    "the label. Drop that column from X, or leave it out with `columns`."
                )
