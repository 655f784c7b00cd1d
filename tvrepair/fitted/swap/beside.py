"""What stays beside a person when their record goes: kept columns, the index and their place.

None of it is repaired, so this measures how far each gives the group away, on a sample of the rows.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tvrepair.errors import InputError
from tvrepair.fitted.swap.records import Records
from tvrepair.io.source import FileSource
from tvrepair.learn.people import lasting
from tvrepair.seeds import generator
from tvrepair.table.adapter import Name, Native, Table
from tvrepair.table.groups import Groups
from tvrepair.table.hashes import value_hashes
from tvrepair.table.kinds import is_named_like_id
from tvrepair.table.sample import stacked
from tvrepair.table.values import Codes, as_series

ORDER = "the order of the rows"
_INDEX = "the index"
_ROWS, _FEWEST_ROWS = 20_000, 500  # from the first batch, and from any later one
_COMPARED = 2_000  # rows in which an index must equal a column
_BINS = 32
_PERIOD = 12  # rows, after which an order that takes two to four groups in turn starts again
_MOST_GROUPS = 50
_CHANCE = 1e-4  # of naming something that tells nothing


@dataclass(frozen=True, eq=False)
class Glimpse:
    """Some `rows` of a batch, with what stands `beside` them under its name in words."""

    rows: Codes
    beside: pd.DataFrame
    table: Table | None

    @classmethod
    def of(cls, table: Table, number: int, names: Sequence[Name], has_index: bool) -> Glimpse:
        """Later batches give ever fewer rows, so that memory hardly grows with the table."""
        size = min(table.n_rows, max(_ROWS // (number + 1), _FEWEST_ROWS))
        rows = generator("glimpse", number).choice(table.n_rows, size, replace=False)
        arrays = {f"the kept column {name!r}": table.array(name, rows) for name in names}
        if has_index:
            index = table.native.index[rows]
            for level, name in enumerate(index.names):
                suffix = f" {name!r}" if name else f" level {level}" if index.nlevels > 1 else ""
                arrays[_INDEX + suffix] = index.get_level_values(level).to_numpy()
        beside = pd.DataFrame({title: _comparable(array) for title, array in arrays.items()})
        return cls(rows, beside, table.subset(table.names, rows) if arrays else None)


def _comparable(array: Native) -> pd.Series:
    """Numbers or text, since a column that is only carried may hold anything."""
    if isinstance(array, np.ndarray) and array.dtype.kind in "iuf":
        return pd.Series(array)
    return pd.Series(_texts(array), dtype=object)


def _texts(array: Native) -> list[str]:
    return [str(value) for value in array.tolist()]


@dataclass(frozen=True, eq=False)
class Beside:
    """The glimpses of a whole table, with the row at which each batch `starts` and the group of
    each row that was glimpsed."""

    glimpses: list[Glimpse]
    starts: Sequence[int]
    groups: Codes

    @classmethod
    def in_file(cls, source: FileSource, groups: Groups, names: list[Name]) -> Beside:
        """For the columns in `names`, whether or not a repair knows of them."""
        glimpses, named, starts = [], [], [0]
        batches = zip(
            source.batches(groups.columns), source.tables(names or groups.columns), strict=True
        )
        for number, (sensitive, carried) in enumerate(batches):
            glimpses.append(Glimpse.of(Table(carried), number, names, False))
            named.append(as_series(groups.read(Table(sensitive))[glimpses[-1].rows]))
            starts.append(starts[-1] + len(carried))
        return cls(glimpses, starts, pd.factorize(pd.concat(named), use_na_sentinel=False)[0])

    def _columns(self) -> Iterator[tuple[str, pd.Series]]:
        return pd.concat([each.beside for each in self.glimpses], ignore_index=True).items()

    def giveaways(self) -> dict[str, float]:
        """For each thing that tells of the group, the gap of a simple model that reads it alone."""
        rows = np.concatenate(
            [each.rows + self.starts[at] for at, each in enumerate(self.glimpses)]
        )
        found = {ORDER: [rows * _BINS // self.starts[-1], rows % _PERIOD]}
        for title, values in self._columns():
            numbers = pd.to_numeric(values, errors="coerce")
            ranks = pd.factorize(numbers if numbers.notna().mean() > 0.5 else values, sort=True)[0]
            bins = np.where(ranks < 0, 0, 1 + ranks * _BINS // (ranks.max() + 2))  # 0 if missing
            found[title] = [pd.factorize(values)[0] + 1, bins]
        gaps = {title: max(map(self._gap, codings)) for title, codings in found.items()}
        return {title: gap for title, gap in gaps.items() if gap}

    def _gap(self, codes: Codes) -> float:
        """Half the rows choose the codes that favour a group over the rest, and the other half
        measure that choice. The result is 0 unless Hoeffding's inequality rules chance out."""
        size, sizes, gaps = codes.max() + 1, np.bincount(self.groups), [0.0]
        halves = codes + size * (np.arange(len(codes)) % 2)
        everyone = np.bincount(halves, minlength=2 * size).reshape(2, -1)
        for group in np.argsort(-sizes)[:_MOST_GROUPS]:
            inside = np.bincount(halves[self.groups == group], minlength=2 * size).reshape(2, -1)
            counts = np.array([inside, everyone - inside])
            if (rows := counts.sum(axis=2, keepdims=True)).all():
                chosen, measured = np.subtract(*(counts / rows))
                gap = float(measured[chosen > 0].sum())
                if gap**2 > np.log(len(sizes) / _CHANCE) / 2 * (1 / rows[:, 1]).sum():
                    gaps.append(gap)
        return max(gaps)

    def check(self, records: Records) -> None:
        """Refuse an index that is a sensitive column, and anything that links a person's rows."""
        tables = [each.table for each in self.glimpses if each.table]
        for title, values in self._columns():
            table, key = stacked(tables), pd.factorize(values, use_na_sentinel=False)[0]
            if title.startswith(_INDEX):
                for name in set(records.roles.sensitive).difference(records.roles.keep):
                    if _texts(values[:_COMPARED]) == _texts(table.array(name)[:_COMPARED]):
                        raise InputError(
                            f"The index holds the sensitive {name!r}, and the output keeps the "
                            "index. Pass X.reset_index(drop=True)."
                        )
            if lasting(key, self.groups, {}) is None:
                continue
            data = records.encoded(table)
            codes = {name: pd.factorize(value_hashes(data, name))[0] for name in records.moving}
            is_id = is_named_like_id(title.partition("'")[2])
            if is_id or lasting(key, self.groups, codes):
                raise InputError(
                    f"{title[0].upper()}{title[1:]} seems to link several rows of one person. A "
                    "swap would give those rows different people's records, and how much they "
                    "differ would give the group away. Leave it out, or swap one row a person.",
                    python="To repair a panel, use `TVRepair` with `row_ids`, or `LabelRepair`.",
                    shell="To repair a panel, use method='cells' with `row_ids`, or "
                    "method='labels'.",
                )
