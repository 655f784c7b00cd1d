"""Write what a command makes: tables, models and reports."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from tvrepair.analysis.comparer import Comparer
from tvrepair.analysis.comparison import Comparison
from tvrepair.cli.options import Word, character
from tvrepair.cli.terminal import Printout, progress
from tvrepair.display import counted
from tvrepair.errors import InputError, listing, warn
from tvrepair.estimators.base import BaseRepair
from tvrepair.io.atomic import check_writable
from tvrepair.io.source import FileSource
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
            if path.is_dir() and output.resolve().is_relative_to(path.resolve()):
                raise InputError(
                    f"{str(output)!r} would become a part of the input. "
                    f"Choose a path outside {str(path)!r}."
                )
        check_writable(output)
        taken.append((output, "another output"))


def save_model(printout: Printout, path: Path, repair: BaseRepair) -> None:
    repair.save(path)
    words = f"Saved the model to {str(path)!r}. {repair.fitted_.disclosure}".rstrip()
    printout.add(words, model=str(path))


def write_report(printout: Printout, path: Path, subject: Any, **parts: Any) -> None:
    from tvrepair import report

    progress.stage("Writing the report")
    report.write_report(path, subject, **parts)
    printout.add(f"Wrote the report to {str(path)!r}.", report=str(path))


def describe_promise(
    printout: Printout, repair: Any, confidence: float, limit: float | None
) -> None:
    """Add and check the bound of a repair whose promise is made for each table."""
    summary = repair.summary(confidence)
    printout.add(str(summary), summary=summary.to_dict())
    printout.check("bound on a model's gap", summary.bound, limit)


def comparer(repair: BaseRepair, source: FileSource, weight: Word, people: int) -> Comparer:
    """For the columns that `repair` changes, by its groups if the table has them."""
    roles = repair.roles_
    has_groups = set(roles.sensitive) <= set(source.columns)
    return Comparer(
        SomeColumns(source, {*roles.sensitive, *roles.features, *roles.keep, weight}),
        groups=repair.fitted_.groups if has_groups else None,
        columns=roles.features,
        categorical=[name for name in roles.categorical if name in roles.features],
        sample_weight=weight,
        people=people,
    )


def describe_changes(printout: Printout, comparison: Comparison) -> None:
    printout.add(str(comparison), comparison=comparison.to_dict())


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
        repair: BaseRepair,
        source: FileSource,
        label: Word = None,
        weight: Word = None,
        row_id: Word = None,
        keep: Sequence[Word] = (),
        comparer: Comparer | None = None,
        measure: bool = False,
    ) -> None:
        """Repair the rows and write them. With `measure`, the summary is then of these rows."""
        carry = [n for n in dict.fromkeys([label, *repair.roles_.keep, *keep]) if n]
        repaired = set(repair.get_feature_names_out()) - set(repair.roles_.keep)
        if both := [name for name in carry if name in repaired]:
            raise InputError(
                f"{listing(both)} cannot be carried along, since the repair writes a column of "
                "that name. Leave it out of --keep, or rename it."
            )
        if exposed := [name for name in keep if name in repair.roles_.sensitive]:
            warn(f"--keep carries the sensitive {listing(exposed)} along. No model may read it.")
        # The library refuses columns that it does not know, and need not see those in `keep`.
        known = {*repair.roles_.names, label, weight, row_id}
        rows = source if known.issuperset(source.columns) else SomeColumns(source, known)
        for name in repair.roles_.keep:
            if name not in (label, weight, *repair.roles_.sensitive):
                source.kinds.setdefault(name, "text")  # what is only carried is never refused
        tables = repair.transform_batches(rows, label, weight, row_id, measure=measure)
        if comparer:
            tables = comparer.watch(tables)
        self.put(source, tables, carry)
        self._carried = carry + [name for name in source.index if name in self._names]

    def put(self, source: FileSource, tables: Iterable[Any], carry: list[str]) -> None:
        """Write the rows in `tables`, beside the source's columns in `carry`."""
        progress.stage("Writing")
        self._names = write_repaired(self.path, source, tables, carry, separator=self.separator)
        self._rows, self._carried = source.rows, []

    def describe(self, printout: Printout) -> None:
        """Say what was written."""
        path, names, carried = str(self.path), self._names, self._carried
        words = (
            f"Wrote {counted(self._rows, 'row')} and {counted(len(names), 'column')} to {path!r}."
        )
        if carried:
            words += f" Unchanged, and outside the promise: {listing(carried)}."
        printout.add(words, rows=self._rows, output=path, columns=names, outside_promise=carried)
