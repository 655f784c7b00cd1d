"""Open the files that a command names, and guard those that it will write."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from tvrepair.cli.options import Question, Reading, Text
from tvrepair.cli.parameters import listed
from tvrepair.cli.terminal import status
from tvrepair.errors import InputError
from tvrepair.estimators.saving import load
from tvrepair.io.atomic import check_writable
from tvrepair.io.read import open_table
from tvrepair.io.source import FileSource, Kind, ReadOptions, note

_SPELLED = {"tab": "\t", "\\t": "\t", "space": " ", "none": ""}


def character(word: Text) -> Text:
    """A character that may be typed by its name."""
    return word and _SPELLED.get(word, word)


def same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except OSError:
        return os.path.realpath(first) == os.path.realpath(second)


def check_outputs(inputs: Iterable[Path], outputs: Iterable[Path | None]) -> None:
    """Refuse, before any work, an output that is an input, is named twice or cannot be written."""
    taken = [(path, "an input, which is never overwritten") for path in inputs]
    for output in filter(None, outputs):
        for path, role in taken:
            if same_file(output, path):
                raise InputError(f"{str(output)!r} is also {role}. Choose another path.")
        check_writable(output)
        taken.append((output, "another output"))


def open_file(path: Path, reading: Reading, wanted: Iterable[Text]) -> FileSource:
    options = ReadOptions(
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
    return open_table(path, options, wanted=names, progress=status.rows)


def open_for_question(
    path: Path,
    reading: Reading,
    question: Question,
    others: Collection[Text] = (),
    has_groups: bool = True,
) -> FileSource:
    """The table without the columns that are left out. `others` have roles of their own."""
    sensitive = listed(question.sensitive)
    roles = [*sensitive * has_groups, question.label, question.weight, *others]
    given, chosen, dropped = map(listed, (question.given, question.columns, question.drop))
    codes = listed(question.categorical)
    for name in dropped:
        if name in (*roles, *given):
            raise InputError(f"--drop names {name!r}, which another option needs. Remove one.")
    own_codes = [name for name in codes if name not in sensitive]
    source = open_file(path, reading, [*roles, *given, *chosen, *dropped, *own_codes])
    source.kinds.update(dict.fromkeys(codes, "codes"))
    used = {*filter(None, roles), *given, *(chosen or source.columns)}
    source.narrow(used - set(dropped))
    return source


def _kind_of(values: Iterable[Any]) -> Kind:
    present = [value for value in values if value is not None]
    if any(isinstance(value, str) for value in present) or not present:
        return "text"
    return "date" if isinstance(present[0], date) else "number"


def fitted_kinds(repair: Any) -> dict[str, Kind]:
    """What each column held at fit. A small new file may not show that by itself."""
    kinds: dict[str, Kind] = {}
    for name, column in repair.cells_.columns.items():
        known: dict[str, Kind] = {"number": "number", "time": "date"}
        kinds[name] = known.get(column.kind) or _kind_of(column.categories)
    if (groups := getattr(repair, "groups_", None)) is None:
        return kinds
    for at, name in enumerate(groups.columns):
        values = [group[at] if len(groups.columns) > 1 else group for group in groups.names]
        kinds[name] = "number" if name in groups.cuts else _kind_of(groups.pools.get(name, values))
    return kinds


@dataclass(frozen=True)
class Fitted:
    """A saved repair with a table for it, and the table's label and weight columns."""

    repair: Any
    source: FileSource
    label: Text
    weight: Text


def is_private(repair: Any) -> bool:
    return hasattr(repair, "kernel_")


def require_optimal(repair: Any, work: str) -> None:
    if is_private(repair):
        raise InputError(f"{work} needs a model from `tvrepair fit`. This one is a private repair.")


def open_for_model(
    model: Path,
    path: Path,
    reading: Reading,
    label: Text = None,
    weight: Text = None,
    others: Collection[Text] = (),
) -> Fitted:
    """Columns that the model does not know are left out. The label and the weight are by
    default those that it was fitted with, if the table has them; "" means none."""
    repair = load(model)
    layout = repair.layout_
    if not all(isinstance(name, str) for name in layout.names):
        raise InputError(
            f"{str(model)!r} was fitted on columns without names, so it cannot be matched to a "
            "file. Fit it on a table with a header."
        )
    needed = [*layout.sensitive * (not layout.blind), *layout.features, *layout.keep, *others]
    source = open_file(path, reading, [*needed, label or None, weight or None])
    labels = getattr(repair, "labels_", None)
    roles = iter(layout.roles)
    fitted_label = next(roles, None) if labels or is_private(repair) else None
    fitted_weight = next(roles, None)
    if label is None and fitted_label in source.columns:
        label = fitted_label
    if weight is None and fitted_weight in source.columns:
        weight = fitted_weight
    elif weight is None and fitted_weight:
        note(
            f"The model was fitted with the weights in {fitted_weight!r}, which {source.shown} "
            "lacks, so its rows count equally. Name its weights with --weight."
        )
    source.kinds.update(fitted_kinds(repair))
    if label and labels:
        source.kinds[label] = _kind_of(labels.classes or [0.0])
    source.narrow({*filter(None, [*needed, *layout.sensitive, label, weight])})
    return Fitted(repair, source, label or None, weight or None)
