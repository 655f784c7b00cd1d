"""Open the files that a command names."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from tvrepair.cli.options import ReadingOptions, TableOptions, Word, character, listed
from tvrepair.cli.terminal import progress
from tvrepair.errors import InputError, warn
from tvrepair.estimators.base import BaseRepair
from tvrepair.estimators.saving import load
from tvrepair.io.read import open_table
from tvrepair.io.source import FileSource, ReadOptions
from tvrepair.table.columns import spelled_kind
from tvrepair.table.forms import Form
from tvrepair.table.spelling import Kind


def open_file(
    path: Path,
    reading: ReadingOptions,
    wanted: Iterable[Word],
    kinds: dict[str, Kind | Form] | None = None,
) -> FileSource:
    options = ReadOptions(
        sheet=reading.sheet,
        encoding=reading.encoding,
        separator=character(reading.separator) or None,
        quote='"' if reading.quote is None else character(reading.quote) or "",
        decimal=reading.decimal,
        date_format=reading.date_format,
        missing=tuple(marker.strip() for marker in reading.missing or ()),
        header=not reading.no_header,
        names=tuple(listed(reading.names)),
        skip=reading.skip,
        skip_last=reading.skip_last,
    )
    names = list(dict.fromkeys(name for name in wanted if name is not None))
    return open_table(path, options, wanted=names, kinds=kinds, progress=progress.rows)


def open_for_fit(
    path: Path,
    reading: ReadingOptions,
    data: TableOptions,
    others: Collection[Word] = (),
    has_groups: bool = True,
) -> FileSource:
    """The table without the columns that are left out. `others` have roles of their own."""
    sensitive = listed(data.sensitive)
    roles = [data.label, data.weight, *others]
    if has_groups:
        roles = sensitive + roles
    given, chosen, dropped = map(listed, (data.given, data.columns, data.drop))
    codes = listed(data.categorical)
    for name in dropped:
        if name in (*roles, *given):
            raise InputError(f"--drop names {name!r}, which another option needs. Remove one.")
    own_codes = [name for name in codes if name not in sensitive]
    source = open_file(path, reading, [*roles, *given, *chosen, *dropped, *own_codes])
    source.kinds.update(dict.fromkeys(codes, "codes"))
    used = {*filter(None, roles), *given, *(chosen or source.columns)}
    source.narrow(used - set(dropped))
    return source


def load_for(path: Path, method: str, work: str) -> Any:
    """A saved repair that has this `method`, which the command's `work` needs."""
    repair = load(path)
    if not hasattr(repair, method):
        raise InputError(f"{work} needs a model on cells. This is {repair.title}.")
    return repair


def fitted_kinds(repair: BaseRepair) -> dict[str, Kind | Form]:
    """What each column held at fit. A small new file may not show that by itself."""
    fitted = repair.fitted_
    kinds = {name: column.form or column.holds for name, column in fitted.columns.items()}
    if fitted.is_private:  # it has seen no group
        return kinds
    groups = fitted.groups
    for name, values in groups.values_of.items():
        kinds[name] = (
            "number" if name in groups.cuts else spelled_kind(groups.pools.get(name, values))
        )
    return kinds


def open_for_model(
    repair: BaseRepair,
    path: Path,
    reading: ReadingOptions,
    label: Word = None,
    weight: Word = None,
    keep: Collection[str] = (),
    row_id: Word = None,
) -> tuple[FileSource, Word, Word]:
    """The table for a saved repair, and its label and weight columns.

    Columns that the model does not know are left out. The label and the weight are by
    default those that it was fitted with, if the table has them; "" means none.
    """
    roles = repair.roles_
    if not all(isinstance(name, str) for name in roles.names):
        raise InputError(
            "The model was fitted on columns without names, so it cannot be matched to a "
            "file. Fit it on a table with a header."
        )
    needed = [*roles.features, *roles.keep, *keep, row_id]
    if not roles.blind:
        needed += roles.sensitive
    labels, fitted_label = repair.fitted_.fitted_labels, repair.fitted_.label_column
    fitted_weight = roles.weight
    kinds = fitted_kinds(repair)
    if labels and (name := fitted_label if label is None else label):
        kinds[name] = spelled_kind(labels.classes or [0.0])
    source = open_file(path, reading, [*needed, label or None, weight or None], kinds)
    if label is None and fitted_label in source.columns:
        label = fitted_label
    if weight is None and fitted_weight in source.columns:
        weight = fitted_weight
    elif weight is None and fitted_weight:
        warn(
            f"The model was fitted with the weights in {fitted_weight!r}, which {source.shown} "
            "lacks, so its rows count equally. Name its weights with --weight."
        )
    source.narrow({*filter(None, [*needed, *roles.sensitive, label, weight])})
    if row_id:
        source.kinds.setdefault(row_id, "ids")
    return source, label or None, weight or None
