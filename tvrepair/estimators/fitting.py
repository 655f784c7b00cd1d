"""From a table and the options to cells and their counts."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tvrepair.blocks import take
from tvrepair.discretize.base import SCORE, Request
from tvrepair.discretize.cells import Cells
from tvrepair.discretize.columns import Column, Encoded
from tvrepair.discretize.containers import as_table
from tvrepair.discretize.groups import Groups
from tvrepair.discretize.kinds import infer_columns, is_free_text
from tvrepair.discretize.labels import Labels
from tvrepair.discretize.learn import Blueprint, design, is_scored
from tvrepair.discretize.parts import joint_codes
from tvrepair.discretize.rules import check_listed, same
from tvrepair.discretize.sample import Sample
from tvrepair.discretize.sizing import FEWEST_CELLS, MOST_ERROR, Sizer, sampling_error
from tvrepair.discretize.stored import Stored
from tvrepair.discretize.table import Name
from tvrepair.discretize.values import Coded, Codes, Floats, as_coded, as_series, in_order
from tvrepair.errors import InputError, listing
from tvrepair.estimators.layout import Layout
from tvrepair.estimators.options import Options
from tvrepair.estimators.sources import Batch, Source
from tvrepair.estimators.survey import Budget, Survey, survey
from tvrepair.estimators.tally import NO_ROWS, Placed, Tally, locate

# No useful cells suit a group's few rows in a rare `given` value, so those do not set the size.
_THIN = 500
_SAMPLE = Budget(whole=50_000, sampled=10_000)
_LARGE_SAMPLE = Budget(whole=200_000, sampled=200_000)


@dataclass(frozen=True, eq=False)
class Counted(Stored):
    """A table reduced to counts on cells. `rewritten` is the share of its rows that differ from
    their cell's representative."""

    layout: Layout
    groups: Groups
    labels: Labels | None
    cells: Cells
    tally: Tally
    rewritten: float

    @property
    def error(self) -> float:
        """The expected TV between a group's histogram and its population, at worst."""
        return sampling_error(self.tally.cell_counts, self.tally.sizes)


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
    found = survey(source, options, budget)
    groups = options.groups.fitted(found.rows, options.categorical)
    labels = Labels.of(found.labels) if source.has_y else None
    return _sampled(source, found, groups, labels, options)


def count_on_cells(source: Source, options: Options, sampled: Sampled) -> Counted:
    """Learn cells from the sample, and count all the table's rows on them."""
    layout, groups, labels, request = (
        options.layout,
        sampled.groups,
        sampled.labels,
        sampled.request,
    )
    most_exact = options.most_exact_cells(len(groups.names))
    while True:
        blueprint = design(options.discretizer, request, options.given, options.allowed, most_exact)
        chosen_exact = blueprint.split.kind == "exact" and options.discretizer != "exact"
        cells = _covering(source, blueprint, most_exact if chosen_exact else None)
        if cells is not None:
            for name, wish in options.allowed.items():
                check_listed(cells.columns[name], wish)
            tally = _tally(source, cells, groups, labels, options.survey_weights)
            counted = Counted(
                layout, groups, labels, cells, tally, _rewritten(request.sample, cells)
            )
            if (
                not chosen_exact
                or counted.error <= MOST_ERROR
                or len(cells) <= FEWEST_CELLS
                or not most_exact
            ):
                return counted
        most_exact = 0  # the whole table has more distinct rows than its sample let on


def _sampled(
    source: Source, found: Survey, groups: Groups, labels: Labels | None, options: Options
) -> Sampled:
    features = options.layout.features
    codes = groups.codes(found.groups)
    target = None
    if labels is not None and found.target is not None:
        _refuse_leak(found, features)
        target = labels.encode(found.target)
    positive = options.positive(labels)

    # Each sampled row stands for `stands_for` rows of its group.
    sampled = np.bincount(codes, minlength=len(groups.names))
    stands_for = np.array([found.rows[name] for name in groups.names]) / sampled.clip(1)
    weights = found.weights * stands_for[codes]
    total = sum(found.rows.values()) if options.survey_weights else weights.sum()
    columns = _columns(source, found, options, total)
    sample = Sample.of(found.table, columns, weights, codes, target, labels)

    rows = Sample(Encoded(found.table, sample.columns), weights, codes, target, labels)
    _refuse_fine_strata(rows, options.given, total)
    most_cells = options.most_cells(len(groups.names))

    def sizer(populations: Callable[[Sample], Codes]) -> Sizer:
        own = populations(rows)
        sizes: Floats = np.bincount(own, weights)
        if options.survey_weights:
            squares = np.bincount(own, weights * found.weights)
            sizes = sizes**2 / np.where(squares > 0, squares, 1)
        seen = np.bincount(own).astype(float)
        seen[np.bincount(own, stands_for[codes] > 1) == 0] = np.inf
        return Sizer(populations(sample), sample.weights, sizes, seen, most_cells)

    by_group = compared = sizer(lambda own: own.groups)
    # Cells suit each population that the promise compares, unless accuracy needs the detail.
    by_label = options.constraint != "demographic_parity"
    if options.objective == "tv" and (by_label or options.given):
        compared = sizer(
            lambda own: joint_codes(
                [
                    own.groups,
                    *(own.data[name] for name in options.given),
                    *[np.asarray(own.target)] * by_label,
                ],
                len(own),
            )
        )
        sizes = compared.sizes
        if options.given and sizes.max() > _THIN:
            sizes[sizes < _THIN] = 0
        if by_label:  # `transform` cannot balance its draws within labels, which adds noise
            sizes /= 2
    request = Request(
        sample,
        features,
        features,
        compared,
        by_group,
        total,
        for_accuracy=options.objective == "accuracy",
        for_parity=options.constraint == "demographic_parity",
        blind=options.layout.blind,
        positive=positive,
    )
    return Sampled(found, groups, labels, weights, request)


def _columns(source: Source, found: Survey, options: Options, total: float) -> list[Column]:
    ruled, frequencies = (
        [*options.given, *options.allowed],
        None if options.survey_weights else found.weights,
    )
    columns = infer_columns(
        found.table, options.layout.features, total, options.categorical, ruled, frequencies
    )
    if found.table.n_rows == sum(found.rows.values()):
        return columns

    def confirmed(column: Column) -> Column:
        """Rare categories are all distinct in a sample too, so the whole column has the last
        word."""
        values = found.table.read(column.name)
        if not isinstance(values, Coded) or len(values.totals()) > found.table.n_rows / 10:
            return column
        totals = source.fold(
            lambda batch: Counter(as_coded(batch.table.read(column.name)).totals()), operator.add
        )
        assert totals is not None
        return (
            column
            if is_free_text(totals, total)
            else replace(column, kind="category", categories=in_order(totals))
        )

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


def _covering(source: Source, blueprint: Blueprint, most: int | None) -> Cells | None:
    """Cells in which every row of the table lies, where that is needed; None past `most` cells."""
    cells = blueprint.cells()
    if not blueprint.must_cover:
        return cells
    names = [name for name in cells.columns if name not in cells.derived]
    compared = [name for name in names if name not in cells.hidden]

    def distinct(native: Any) -> Any:
        table = as_table(native).renamed(names)
        return table.select(names, table.distinct_rows(compared)[:most])

    def outside(batch: Batch) -> list[Any]:
        _, rows = batch.memo["located", cells] = locate(batch.table, cells)
        return [distinct(batch.table.select(names, rows))] if len(rows) else []

    def merge(first: list[Any], second: list[Any]) -> list[Any]:
        return (
            [distinct(as_table(first[0]).stack(first + second))]
            if first and second
            else first + second
        )

    if not (extra := source.fold(outside, merge)):
        return cells
    covering = blueprint.cells(as_table(extra[0]).renamed(names))
    if most and len(covering) > most:
        return None
    if source.in_memory:  # its rows need not all be located again
        renumbered = np.zeros(len(cells) + 1, np.min_scalar_type(len(covering)))
        renumbered[cells.find(blueprint.sample.data)] = covering.find(blueprint.sample.data)
        (batch,) = source.batches()
        if located := batch.memo.pop(("located", cells), None):
            codes, rows = take(renumbered, located[0]), located[1]
            codes[rows] = covering.locate(batch.table, rows)
            batch.memo["located", covering] = codes, NO_ROWS
    return covering


def _tally(
    source: Source, cells: Cells, groups: Groups, labels: Labels | None, survey: bool
) -> Tally:
    def count(batch: Batch) -> Tally:
        placed = batch.memo["placed"] = Placed.of(batch, cells, groups)
        return Tally.of(batch, placed, labels, survey)

    tally = source.fold(count, Tally.__add__)
    assert tally is not None
    return tally


def _rewritten(sample: Sample, cells: Cells) -> float:
    if cells.kind == "exact" and not cells.hidden:
        return 0.0
    if cells.hidden or SCORE in cells.values:
        return 1.0
    own = cells.find(sample.data).clip(0, len(cells) - 1)
    kept = np.ones(len(sample), bool)
    for name, values in cells.encoded.items():
        kept &= same(sample.data[name], values[own])
        if not kept.any():
            break
    return float(np.average(~kept, weights=sample.weights))
