"""Write what a command makes: tables, models and reports."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from tvrepair.cli.inputs import is_private
from tvrepair.cli.options import Word, character
from tvrepair.cli.terminal import Printout, progress
from tvrepair.errors import InputError, listing
from tvrepair.io.atomic import check_writable
from tvrepair.io.source import FileSource, note
from tvrepair.io.views import SomeColumns
from tvrepair.io.write import output_form, write_repaired


def same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except OSError:
        return os.path.realpath(first) == os.path.realpath(second)


def check_paths(inputs: Iterable[Path | None], outputs: Iterable[Path | None]) -> None:
    """Refuse, before any work, an output that is an input, is named twice or cannot be written."""
    taken = [(path, "an input, which is never overwritten") for path in inputs if path]
    for output in filter(None, outputs):
        for path, role in taken:
            if same_file(output, path):
                raise InputError(f"{str(output)!r} is also {role}. Choose another path.")
        check_writable(output)
        taken.append((output, "another output"))


def save_model(printout: Printout, path: Path, repair: Any) -> None:
    repair.save(path)
    words = f"Saved the model to {str(path)!r}."
    if not is_private(repair) and repair.cells_.kind == "exact":
        words += " Its cells are exact, so it holds each distinct row of the table."
    printout.add(words, model=str(path))


def write_report(printout: Printout, path: Path, repair: Any, **parts: Any) -> None:
    from tvrepair import report

    progress.stage("Writing the report")
    report.write_report(path, repair, **parts)
    printout.add(f"Wrote the report to {str(path)!r}.", report=str(path))


class TableFile:
    """The repaired table's file. It is checked when it is named, before any work."""

    def __init__(self, path: Path, separator: Word) -> None:
        self.path, self.separator = path, character(separator)
        output_form(path)
        if self.separator is not None and not re.fullmatch(r"[\t !#-~]", self.separator):
            raise InputError(
                f"--output-separator takes one ASCII character or 'tab'; got {self.separator!r}."
            )

    def write(
        self,
        printout: Printout,
        repair: Any,
        source: FileSource,
        label: Word = None,
        weight: Word = None,
        row_id: Word = None,
        keep: Sequence[Word] = (),
        **drawing: bool,
    ) -> None:
        """Repair the rows and write them. `drawing` goes to `transform_batches`."""
        progress.stage("Writing")
        carry = [n for n in dict.fromkeys([label, *repair.roles_.keep, *keep]) if n]
        repaired = set(repair.get_feature_names_out()) - set(repair.roles_.keep)
        if both := [name for name in carry if name in repaired]:
            raise InputError(
                f"{listing(both)} cannot be carried along, since the repair writes a column of "
                "that name. Leave it out of --keep, or rename it."
            )
        if exposed := [name for name in keep if name in repair.roles_.sensitive]:
            note(f"--keep carries the sensitive {listing(exposed)} along. No model may read it.")
        # The library refuses columns that it does not know, and need not see those in `keep`.
        known = {*repair.roles_.names, label, weight, row_id}
        rows = source if known.issuperset(source.columns) else SomeColumns(source, known)
        for name in repair.roles_.keep:
            if name not in (label, weight, *repair.roles_.sensitive):
                source.kinds.setdefault(name, "text")  # what is only carried is never refused
        tables = repair.transform_batches(rows, label, weight, row_id, **drawing)
        names = write_repaired(self.path, source, tables, carry, separator=self.separator)
        carry += [name for name in source.index if name in names]
        outside = f" Unchanged, and outside the promise: {listing(carry)}." if carry else ""
        wrote = f"Wrote {source.rows:,} rows and {len(names)} columns to {str(self.path)!r}."
        printout.add(
            wrote + outside,
            rows=source.rows,
            output=str(self.path),
            columns=names,
            outside_promise=carry,
        )
