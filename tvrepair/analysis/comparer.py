"""Compare a repaired table with the original, whichever repair or tool made it."""

import warnings
from collections.abc import Hashable, Iterable, Iterator, Sequence
from numbers import Integral

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tvrepair.analysis.comparison import (
    SMALL_GROUP,
    ColumnComparison,
    Comparison,
    GroupComparison,
    Person,
)
from tvrepair.blocks import map_threads
from tvrepair.errors import InputError, RepairWarning
from tvrepair.measure.compare.matched_columns import MatchedColumns
from tvrepair.measure.compare.outcome import Outcome, as_outcomes, model_gaps
from tvrepair.measure.compare.paired_column import MeasuredRows, PairedColumn
from tvrepair.measure.compare.paired_rows import PairedRows
from tvrepair.table.adapter import Name, Native, Table, as_table, as_values, check_order
from tvrepair.table.batches import Source
from tvrepair.table.columns import Column
from tvrepair.table.groups import Groups
from tvrepair.table.kinds import infer_columns
from tvrepair.table.roles import resolve
from tvrepair.table.values import Codes, Floats, as_coded

MOST_PEOPLE = 100
_UNKNOWN = "(unknown)"


def compare(
    X: Native,
    fair: Native,
    *,
    sensitive: object = None,
    groups: object = None,
    columns: object = None,
    categorical: object = None,
    label: object = None,
    pos_label: Hashable = None,
    sample_weight: object = None,
    people: int = 0,
) -> Comparison:
    """What a repair did to the table `X`: the rows and values that come back unchanged, each
    column's shift and lost values, and the columns made constant, dropped or added.

    Rows are matched by position and columns by name. Either table may be in any container, a
    Dask table or a file from `open_table`, and is read once. A table of over 200,000 rows, or
    fewer if it is wide, is measured on a random sample, and the result says so.

    Parameters
    ----------
    fair : table
        The repaired copy. An array must hold the `columns`, or all but the sensitive ones.
    sensitive : column or list of columns of `X`, optional
        Adds each group's shifts, and each column's gap between groups before and after.
    groups : mapping, or a fitted repair's `groups_`, optional
        Bins or pools for sensitive values, as for `TVRepair`.
    columns : list of columns, optional
        Those to compare, by default all that both tables have. Name the repaired ones, or a label
        and kept columns will count as unchanged values.
    categorical : list of columns, optional
        Numeric columns that are really codes, and so have no mean.
    label : array or column name, optional
        Adds the label's rate by each column before and after, and with `sensitive`, the gap that a
        model trained on `fair` has on the original rows. If `fair` has that column, it is used.
    pos_label : label, optional
        The class whose rate is shown. By default 1, or else the last in order.
    sample_weight : array or column name, optional
        If `fair` has that column too, as after a swap, each table uses its own weights.
    people : int
        How many changed rows to show before and after. These are real rows, so by default the
        result has none.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"sex": ["F", "F", "M", "M"], "hours": [20, 40, 40, 60]})
    >>> found = compare(X, pd.DataFrame({"hours": [20, 40, 40, 20]}), sensitive="sex")
    >>> found.rows_unchanged, found.columns["hours"].gap.after
    (0.75, 0.0)
    >>> print(found.lost["hours"])
    1 value, held by 25.0% of rows: all above 40 (25.0%)
    """
    comparer = Comparer(
        X,
        sensitive=sensitive,
        groups=groups,
        columns=columns,
        categorical=categorical,
        label=label,
        pos_label=pos_label,
        sample_weight=sample_weight,
        people=people,
    )
    # An index that only counts the rows may have been reset, and says nothing of their order.
    if isinstance(fair, pd.DataFrame) and not fair.index.equals(pd.RangeIndex(len(fair))):
        check_order(X, fair, "fair")
    for batch in Source(fair).batches():
        comparer.add(batch.table)
    return comparer.result()


class Comparer:
    """`compare` for an output that is still being written, so that it need not be read again."""

    def __init__(
        self,
        X: Native,
        *,
        sensitive: object = None,
        groups: object = None,
        columns: object = None,
        categorical: object = None,
        label: object = None,
        pos_label: Hashable = None,
        sample_weight: object = None,
        people: int = 0,
    ) -> None:
        is_count = isinstance(people, Integral) and not isinstance(people, bool)
        if not is_count or not 0 <= people <= MOST_PEOPLE:
            raise InputError(f"`people` must be a count from 0 to {MOST_PEOPLE}; got {people!r}.")
        self._source, self._people = Source(X, label, sample_weight), people
        self._pos_label = pos_label
        names = self._source.names
        self._groups = _declared_groups(self._source, sensitive, groups, categorical)
        self._categorical = resolve("categorical", categorical, names)
        self._asked = None if columns is None else resolve("columns", columns, names)
        self._started: tuple[MatchedColumns, PairedRows] | None = None

    def watch(self, tables: Iterable[Native]) -> Iterator[Native]:
        """The output's batches, each added as it passes."""
        for table in tables:
            self.add(table)
            yield table

    def add(self, fair: Native) -> None:
        """The next rows of the output."""
        table = as_table(fair)
        self._started = self._started or self._start(table)
        names, rows = self._started
        sides = (self._source.sides[what] for what in ("y", "sample_weight"))
        written = [
            side if isinstance(side, str) and side in names.written else None for side in sides
        ]
        rows.add(next(Source(table.renamed(names.written), *written).batches()))

    def _start(self, first: Table) -> tuple[MatchedColumns, PairedRows]:
        """Only the output's first batch shows which columns it has."""
        names = MatchedColumns.of(self._source, first, self._groups.columns, self._asked)
        before = list(dict.fromkeys([*self._groups.columns, *names.compared, *names.replaced]))
        return names, PairedRows(
            self._source.narrowed(before), before, names.compared + names.added
        )

    def result(self) -> Comparison:
        """The comparison, once all of the output has been added."""
        if self._started is None:
            raise InputError("The repaired table is empty. Pass some rows.")
        names, rows = self._started
        pairs = rows.finish()
        if not pairs.weights.any(axis=0).all():
            raise InputError("Every sample weight is zero. Pass some rows that have a weight.")
        titles, codes = _group_codes(self._groups, pairs.before)
        favourable, side = None, self._source.sides["y"]
        label = side if isinstance(side, str) else None
        labels: Sequence[Floats | None] = None, None
        if self._source.has_y:
            both = [as_values(side, "label", len(codes)) for side in pairs.labels]
            favourable, labels = as_outcomes(both, self._pos_label)
        old, new = (
            MeasuredRows(weights, codes, _in_gaps(titles, codes), numbers)
            for weights, numbers in zip(pairs.weights.T, labels, strict=True)
        )

        def compared(column: Column) -> tuple[ColumnComparison, PairedColumn]:
            written = rows.written[column.name]
            both = pairs.before.read(column.name), pairs.after.read(column.name)
            paired = PairedColumn.of(column, *both, written.parts())
            is_complete = written.complete or len(codes) == rows.count
            lost, constant = paired.losses(old) if is_complete else (None, False)
            share = float(np.average(paired.same, weights=old.weights))
            return ColumnComparison(share, lost, constant, *paired.shifts(old, new)), paired

        # The fit has already told the user how the columns were read.
        with warnings.catch_warnings(action="ignore", category=RepairWarning):
            found = map_threads(compared, self._typed(pairs.before, names.compared, rows.count))
        columns = dict(zip(names.compared, (column for column, _ in found), strict=True))
        same = sum((paired.same for _, paired in found), np.zeros(len(codes)))
        same /= len(names.compared) + len(names.replaced)
        groups = [
            GroupComparison(
                title,
                int(old.rows[g]),
                *_unchanged(same, old.weights * (codes == g)),
                bool(old.in_gaps[g]),
            )
            for g, title in enumerate(titles)
        ]
        people = [
            Person(
                int(pairs.positions[row]),
                titles[codes[row]] if titles else None,
                _as_text(pairs.before, names.compared + names.replaced, row),
                _as_text(pairs.after, pairs.after.names, row),
            )
            for row in np.sort(np.lexsort((pairs.keys, same == 1))[: self._people])
        ]
        outcome = None
        if self._source.has_y:
            read = [] if names.replaced else [paired for _, paired in found]
            (before,), (after,) = (side.rates(np.zeros_like(codes), 1) for side in (old, new))
            outcome = Outcome(favourable, before, after, model_gaps(read, old, new, pairs.keys))
        rows_unchanged, values_unchanged = _unchanged(same, old.weights)
        return Comparison(
            rows=rows.count,
            measured=len(codes),
            weighted=self._source.sides["sample_weight"] is not None,
            rows_unchanged=rows_unchanged,
            values_unchanged=values_unchanged,
            columns=columns,
            constant=[name for name, column in columns.items() if column.constant],
            dropped=[name for name in names.dropped if name != label],
            added=names.added,
            sensitive=self._groups.columns,
            groups=groups,
            people=people,
            outcome=outcome,
        )

    def _typed(self, table: Table, names: list[Name], n_rows: int) -> list[Column]:
        """A column that a repair would refuse to read is still compared, value against value."""
        try:
            return infer_columns(table, names, n_rows, self._categorical)
        except InputError:
            if len(names) == 1:
                return [Column(names[0], "identifier")]
            return [column for name in names for column in self._typed(table, [name], n_rows)]


def _unchanged(same: Floats, weights: Floats) -> tuple[float, float]:
    """The shares of rows and of values, from each row's share of values that are the same."""
    total = weights.sum() or 1
    return float((weights * (same == 1)).sum() / total), float((weights * same).sum() / total)


def _in_gaps(titles: list[str], codes: Codes) -> NDArray[np.bool_]:
    """The known groups, less the small ones if that leaves two to compare."""
    is_known = np.array([title != _UNKNOWN for title in titles] or [False])
    is_large = is_known & (np.bincount(codes) >= SMALL_GROUP)
    return is_large if is_large.sum() > 1 else is_known


def _as_text(table: Table, names: list[Name], row: int) -> dict[Name, str]:
    texts = {}
    for name in names:
        (value,) = as_coded(table.read(name, np.array([row]))).totals()
        is_whole = isinstance(value, float) and value.is_integer()
        texts[name] = "missing" if value is None else f"{value:.0f}" if is_whole else str(value)
    return texts


def _declared_groups(
    source: Source, sensitive: object, groups: object, categorical: object
) -> Groups:
    if isinstance(groups, Groups):
        resolve("groups", groups.columns, source.names)
        return groups
    if sensitive is None and groups is None:
        return Groups([])
    return source.groups(source.roles(sensitive=sensitive, categorical=categorical), groups)


def _group_codes(groups: Groups, table: Table) -> tuple[list[str], Codes]:
    """The titles of the groups in these rows, and each row's position among them. Rows whose
    group is not known come last, so that they too are described."""
    if not groups.columns:
        return [], np.zeros(table.n_rows, np.intp)
    named = groups.read(table)
    if not groups.names:
        groups = groups.fitted({name: n for name, n in named.totals().items() if name is not None})
    positions = {name: position for position, name in enumerate(groups.names)}
    found, codes = np.unique(
        named.map(lambda name: positions.get(name, len(positions)), np.intp), return_inverse=True
    )
    titles = [*groups.titles, _UNKNOWN]
    return [titles[position] for position in found], codes
