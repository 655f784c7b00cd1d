"""From a table to its cells, and its counts on them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from tvrepair.discretize.cells import Cells
from tvrepair.discretize.custom import split_with
from tvrepair.discretize.grid import GridDiscretizer
from tvrepair.discretize.guided import guided_grid
from tvrepair.discretize.options import SCORE, CellOptions
from tvrepair.discretize.parts import Bins, Part, joint_codes, number_combinations
from tvrepair.discretize.refinement import refine
from tvrepair.discretize.representatives import choose_rows, typical_row
from tvrepair.discretize.rules import ColumnRule, ForcedSplit, check_listed, split_for_rule
from tvrepair.discretize.score import ScoreDiscretizer, class_chances
from tvrepair.discretize.sizing import (
    FEWEST_CELLS,
    MOST_ERROR,
    limiting_groups,
    most_cells,
    population_sizes,
    sampling_error,
)
from tvrepair.discretize.tally import Tally, count_table
from tvrepair.discretize.tree import TreeDiscretizer, grow
from tvrepair.errors import InputError, LimitError, check_choice, listing
from tvrepair.histogram import check_size, count_codes
from tvrepair.table.adapter import Name, Table
from tvrepair.table.batches import Batch, Source
from tvrepair.table.columns import HIDDEN
from tvrepair.table.rare import forget_rare, masked
from tvrepair.table.sample import Sample, draw_sample, stacked
from tvrepair.table.values import Coded, Codes, Values, as_series

DISCRETIZERS = {kind.kind: kind for kind in (GridDiscretizer, TreeDiscretizer, ScoreDiscretizer)}

MAX_EXACT = 1_000_000
_MOST_GRID_COLUMNS = 3


def sample_for_cells(source: Source, options: CellOptions) -> Sample:
    """The sample from which these options' cells are learned."""
    # A discretizer that comes as an object may ask for more cells than a small sample supports.
    # The defaults take a small one, so that a long table is quick.
    is_plain = (options.plainly() if options.kind == "auto" else options).objective == "tv"
    large = not is_plain or options.is_scored or not isinstance(options.discretizer, str)
    return draw_sample(
        source,
        options.roles,
        options.groups,
        survey_weights=options.survey_weights,
        ruled=options.allowed,
        large=large,
    )


def fit_cells(source: Source, sample: Sample, options: CellOptions) -> tuple[Cells, Tally]:
    """Learn cells from the merged sample, and count all the source's rows on them."""
    _check(sample, options)
    if options.kind == "exact":
        return _counted(_exact_cells(source, sample, options, MAX_EXACT), source, sample, options)
    if options.kind == "auto" and (exact := supported_exact_cells(source, sample, options)):
        return exact
    return _counted(_coarse_cells(source, sample, options), source, sample, options)


def supported_exact_cells(
    source: Source, sample: Sample, options: CellOptions
) -> tuple[Cells, Tally] | None:
    """One cell for each distinct row, if every group has enough rows to fill so many."""
    options = options.plainly()
    most = most_cells(options, len(sample.groups.names), exact=True)
    limiting = limiting_groups(sample, options)
    if not _suits_exact(sample, most, limiting):
        return None
    # The whole table may have more distinct rows than its sample lets on, so it has the last word.
    cells = _exact_cells(source, sample, options, most)
    if len(cells) > most:
        return None
    cells, tally = _counted(cells, source, sample, options)
    pooled = tally.pooled(np.eye(limiting.max() + 1)[:, limiting])
    error = sampling_error(pooled.cell_counts, pooled.sizes)
    return (cells, tally) if error <= MOST_ERROR or len(cells) <= FEWEST_CELLS else None


def _counted(
    cells: Cells, source: Source, sample: Sample, options: CellOptions
) -> tuple[Cells, Tally]:
    for name, entry in options.allowed.items():
        check_listed(cells.columns[name], entry)
    options = options.on_cells(cells.kind, len(cells))
    if options.refines(cells.kind):
        fine = refine(sample, cells.find(sample.data), len(cells), options, cells.kind == "exact")
        cells = replace(cells, derived=sample.data.derived, refinement=fine)
    return cells, count_table(source, cells, sample.groups, sample.labels, options.survey_weights)


def _check(sample: Sample, options: CellOptions) -> None:
    if isinstance(options.discretizer, str):
        check_choice("discretizer", options.discretizer, ["auto", "exact", *DISCRETIZERS])
    options.positive(sample.labels)
    given, is_exact = options.roles.given, options.kind == "exact"
    split_by = sample.features if is_exact else [*given, *options.allowed]
    ids = [n for n in sample.features if n in split_by and sample.columns[n].kind == "identifier"]
    if ids:
        raise InputError(
            f"{'Exact cells' if is_exact else '`given` and `allowed`'} cannot use {listing(ids)}, "
            "whose values identify rows. Leave such columns out with `columns`, or carry them "
            "along with `keep`."
        )
    strata = int(joint_codes((sample.data[name] for name in given), len(sample)).max()) + 1
    rows = sample.copies.sum()
    if strata > max(20, sample.table_rows / 4) or strata > max(5000, 0.8 * rows):
        raise InputError(
            f"`given` parts {rows:,.0f} rows into {strata:,} values of {listing(given)}, so few "
            "rows have any to be compared with and almost nothing would be repaired. Bin or pool "
            "those columns first."
        )
    if is_exact and (distinct := _distinct_rows(sample)[1]) > MAX_EXACT:
        raise LimitError(
            f"The table has about {distinct:,.0f} distinct rows, past the limit of {MAX_EXACT:,} "
            "exact cells. Use discretizer='auto', or repair fewer `columns`."
        )


def _distinct_rows(sample: Sample) -> tuple[Codes, float]:
    """Each sampled row's number among the distinct ones, and about how many the table has."""
    cells = joint_codes(map(sample.ranks, sample.varying(sample.features)), len(sample))
    seen = np.bincount(cells, sample.copies)
    if (sample.stands_for == 1).all():
        return cells, len(seen)
    # Chao's estimate of the rows that the sample missed, from those that it holds once or twice.
    once, twice = np.count_nonzero(seen == 1), np.count_nonzero(seen == 2)
    return cells, min(len(seen) + once * (once - 1) / (2 * twice + 2), sample.table_rows)


def _suits_exact(sample: Sample, most: int, limiting: Codes) -> bool:
    if any(len(sample.values(name)) > most for name in sample.varying(sample.features)):
        return False
    cells, distinct = _distinct_rows(sample)
    if distinct > most:
        return False
    groups = limiting[sample.group_codes]
    sizes, doubt = population_sizes(sample, groups)
    shape = len(sizes), int(cells.max()) + 1
    counts = count_codes(shape, [groups, cells], sample.weights)
    return shape[1] <= FEWEST_CELLS or sampling_error(counts, sizes, doubt) <= MOST_ERROR


def _forced_splits(
    sample: Sample, options: CellOptions, exact: bool
) -> tuple[list[ForcedSplit], list[Name]]:
    """The splits that `given` and `allowed` need, and the columns that those leave free."""
    forced = [ForcedSplit(name, ColumnRule(name)) for name in options.roles.given]
    for name, entry in options.allowed.items():
        if name != SCORE:
            forced.append(split_for_rule(sample, name, entry, exact))
    taken = [split.name for split in forced]
    return forced, [name for name in sample.features if name not in taken]


def _exact_cells(source: Source, sample: Sample, options: CellOptions, most: int) -> Cells:
    forced, free = _forced_splits(sample, options, exact=True)
    forced += [ForcedSplit(name) for name in free if sample.columns[name].kind != "identifier"]
    build = partial(_build, "exact", [], forced, options.roles.given)
    return _covering(
        source, sample, build, sample.features, most if options.kind == "auto" else None
    )


def _coarse_cells(source: Source, sample: Sample, options: CellOptions) -> Cells:
    forced, free = _forced_splits(sample, options, exact=False)
    forget_rare(source, sample, free)
    codes = [split.part(sample).codes(sample.data) for split in forced]
    forced_codes = joint_codes(codes, len(sample)) if forced else None
    kind, discretizer = options.kind, options.discretizer
    if kind == "auto":
        is_narrow = len(sample.varying(free)) <= _MOST_GRID_COLUMNS
        kind = "grid" if is_narrow and not options.for_accuracy else "tree"
    parts: list[Part]
    if kind == "custom":
        parts = [split_with(discretizer, sample, free)]
    elif options.kind == "auto" and kind == "tree":
        parts = grow(sample, free, options, forced_codes)
    elif options.kind == "auto" and sample.target is not None:
        parts = guided_grid(sample, free, options, forced_codes)
    else:
        discretizer = DISCRETIZERS[kind]() if isinstance(discretizer, str) else discretizer
        parts = discretizer.split(sample, free, options, forced_codes)
    if SCORE in options.allowed:  # the bands themselves become the bins that the rule needs
        bands, *parts = parts
        assert isinstance(bands, Bins)
        split = split_for_rule(sample, SCORE, options.allowed[SCORE], exact=False)
        forced.append(split if split.edges is None else replace(split, edges=bands.edges))
    build = partial(_build, kind, parts, forced, options.roles.given)
    if forced or (isinstance(discretizer, GridDiscretizer) and discretizer.bins is not None):
        cells = _covering(source, sample, build, [*options.roles.given, *options.allowed])
    else:
        cells = build(sample)
    if kind != "score":
        return cells
    of_cells = cells.part_codes(np.arange(len(cells)))[0]
    chances = class_chances(sample, cells.parts[0], options)
    return replace(cells, chances={name: by_band[of_cells] for name, by_band in chances.items()})


def _covering(
    source: Source,
    sample: Sample,
    build: Callable[[Sample], Cells],
    exact: list[Name],
    most: int | None = None,
) -> Cells:
    """Cells in which every row of the table lies, or else more than `most` cells. In the `exact`
    columns, they know every category."""
    cells, names = build(sample), sample.features
    compared = [name for name in names if name not in cells.hidden]

    def distinct(table: Table) -> Table:
        return table.subset(names, table.distinct_rows(compared)[:most])

    def outside(batch: Batch) -> list[Table]:
        _, rows = cells.locate(batch.table)
        return [distinct(batch.table.subset(names, rows))] if len(rows) else []

    def merge(first: list[Table], second: list[Table]) -> list[Table]:
        return [distinct(stacked(first + second))] if first and second else first + second

    extra = source.fold(outside, merge) if (sample.stands_for > 1).any() else []
    return build(sample.extended(extra[0], exact)) if extra else cells


def _build(
    kind: str, parts: list[Part], forced: list[ForcedSplit], given: list[Name], sample: Sample
) -> Cells:
    """The cells that the sample's rows occupy, with their representatives."""
    parts = [*parts, *(split.part(sample) for split in forced)]
    codes = [part.codes(sample.data) for part in parts] or [np.zeros(len(sample), np.intp)]
    keys, cells = number_combinations(codes, [part.size for part in parts] or [1])
    count = int(cells.max()) + 1
    check_size(1, count)
    outputs = [SCORE, *given] if kind == "score" else sample.features
    by_name = {split.name: split for split in forced}
    shown = [name for name in outputs if sample.columns[name].kind != "identifier"]
    rows = choose_rows(sample, cells, shown, by_name, kind)
    values: dict[Name, Values] = {}
    for name in outputs:
        if name not in rows:
            values[name] = _neutral(sample.data.table.read(name, slice(1)), count)
        elif name == SCORE and name not in by_name:
            weights = sample.weights + 1e-9 * sample.weights.max()
            sums = np.bincount(cells, weights * sample.data[name])
            values[name] = sums / np.bincount(cells, weights)
        else:
            values[name] = masked(sample.columns[name], sample.raw(name, rows[name]))
    rules = [rule for split in forced if (rule := split.final_rule(sample))]
    derived = sample.data.derived if kind == "score" else {}
    spares = {
        name: masked(sample.columns[name], sample.raw(name, typical_row(sample, name)))
        for name in sample.varying([name for name in shown if name not in by_name])
        if as_series(values[name]).isna().any()
    }
    return Cells(
        kind, dict(sample.columns), parts, keys, derived, values, given, rules, spares=spares
    )


def _neutral(example: Values, count: int) -> Values:
    if isinstance(example, Coded) and not isinstance(example.levels[0], int | float):
        return Coded(np.zeros(count, np.int8), [HIDDEN, None])
    return np.zeros(count, np.int64)
