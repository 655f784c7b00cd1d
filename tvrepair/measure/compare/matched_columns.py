"""Which columns of a repaired table stand for which of the original's."""

from __future__ import annotations

from dataclasses import dataclass

from tvrepair.discretize.options import SCORE
from tvrepair.errors import InputError, listing
from tvrepair.table.adapter import Name, Table
from tvrepair.table.batches import Source


@dataclass(frozen=True)
class MatchedColumns:
    """The columns of both tables, by their names in the original.

    `written` are those of the output. The `replaced` ones were to be repaired and are gone, so
    they count as changed in every row.
    """

    written: list[Name]
    compared: list[Name]
    replaced: list[Name]
    dropped: list[Name]
    added: list[Name]

    @classmethod
    def of(
        cls, source: Source, fair: Table, sensitive: list[Name], asked: list[Name] | None
    ) -> MatchedColumns:
        written = _original_names(fair, source, sensitive, asked)
        others = [name for name in source.names if name not in sensitive]
        added = [name for name in written if name not in source.names]
        wanted = [n for n in (others if asked is None else asked) if n not in source.side_columns]
        compared, replaced = [name for name in wanted if name in written], []
        if asked is not None or str(SCORE) in added:
            replaced = [name for name in wanted if name not in written]
        if not compared and not replaced:
            raise InputError(
                f"The tables have no column to compare: X has {listing(source.names)}, and the "
                f"repaired table has {listing(written)}. Columns are matched by name."
            )
        return cls(written, compared, replaced, [n for n in others if n not in written], added)


def _original_names(
    fair: Table, source: Source, sensitive: list[Name], asked: list[Name] | None
) -> list[Name]:
    """The repaired table's columns, by the names that they have in the original."""
    if fair.named and source.named:
        by_text = {str(name): name for name in source.names}  # a file's names are all text
        return [by_text.get(str(name), name) for name in fair.names]
    for left_out in ([], sensitive, [*sensitive, *source.side_columns]):
        names = [name for name in source.names if name not in left_out]
        names = names if asked is None else [name for name in names if name in asked]
        if len(names) == len(fair.names):
            return names
    raise InputError(
        f"X has {len(source.names)} columns and the repaired table has {len(fair.names)}, and an "
        "array has no names to match them by. Name the `sensitive` columns that were left out, or "
        "the `columns` that the repaired table holds."
    )
