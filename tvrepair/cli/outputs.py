"""Write what a command makes: tables, models and reports."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from tvrepair.analysis.comparer import Comparer
from tvrepair.analysis.swap_summary import giveaway_in_words
from tvrepair.cli.options import Word, character
from tvrepair.cli.terminal import Printout, progress
from tvrepair.display import counted
from tvrepair.errors import InputError, listing, warn
from tvrepair.estimators.base import BaseRepair
from tvrepair.fitted.swap.beside import ORDER, Beside
from tvrepair.io.atomic import check_writable
from tvrepair.io.shelves import shuffled
from tvrepair.io.source import FileSource
from tvrepair.io.views import SomeColumns
from tvrepair.io.write import output_form, write_repaired
from tvrepair.seeds import generator

_COMPARED_ROWS = 10_000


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


def comparer(
    repair: BaseRepair, source: FileSource, label: Word, weight: Word, people: int
) -> Comparer:
    """For the columns that `repair` changes, by its groups if the table has them. Only a table
    that is released whole is also compared by its label."""
    roles, label = repair.roles_, label if repair.fitted_.is_per_table else None
    has_groups = set(roles.sensitive) <= set(source.columns)
    return Comparer(
        SomeColumns(source, {*roles.sensitive, *roles.features, *roles.keep, label, weight}),
        groups=repair.fitted_.groups if has_groups else None,
        columns=roles.features,
        categorical=[name for name in roles.categorical if name in roles.features],
        label=label or None,
        pos_label=repair.get_params().get("pos_label"),
        sample_weight=weight,
        people=people,
    )


def only_carry(source: FileSource, names: Iterable[str], read: Collection[Word]) -> None:
    """What is carried along, and not `read`, stays text and so is never refused."""
    for name in set(names).difference(read):
        source.kinds.setdefault(name, "text")


def _without_copies(source: FileSource, sensitive: list[str]) -> list[str]:
    """A file's saved index, less any level that repeats a sensitive column."""
    present = [name for name in sensitive if name in source.columns]
    if not (source.index and present):
        return source.index
    first = next(source.tables([*source.index, *present])).slice(0, _COMPARED_ROWS).to_pydict()
    return [name for name in source.index if first[name] not in map(first.get, present)]


class TableFile:
    """The repaired table's file. It is checked when it is named, before any work."""

    def __init__(
        self, path: Path, separator: Word, shuffle: bool = False, seed: int | None = None
    ) -> None:
        self.path, self.separator = path, character(separator)
        self.shuffle, self.seed = shuffle, seed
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
        only_carry(source, repair.roles_.keep, [label, weight, *repair.roles_.sensitive])
        source.index = _without_copies(source, repair.roles_.sensitive)
        tables = repair.transform_batches(rows, label, weight, row_id, measure=measure)
        if comparer:
            tables = comparer.watch(tables)
        self.put(source, tables, carry)
        if self.shuffle:
            repair.fitted_.forget_order()
        self._carried = carry + [name for name in source.index if name in self._names]

    def put(self, source: FileSource, tables: Iterable[Any], carry: list[str]) -> None:
        """Write the rows in `tables`, beside the source's columns in `carry`."""
        progress.stage("Writing")
        mixed = partial(shuffled, n_rows=source.rows, random=generator("shuffle", self.seed))
        self._names = write_repaired(
            self.path,
            source,
            tables,
            carry,
            separator=self.separator,
            arrange=mixed if self.shuffle else iter,
        )
        self._rows, self._carried = source.rows, []

    def check_carried(
        self,
        printout: Printout,
        repair: BaseRepair,
        source: FileSource,
        limit: float | None,
        label: Word,
    ) -> None:
        """Name what was written unrepaired and gives the group away, and let it fail the check."""
        names = [name for name in self._carried if name != label]
        if limit is None and set(names) <= set(repair.roles_.keep):
            return
        found = Beside.in_file(source, repair.fitted_.groups, names).giveaways()
        if self.shuffle:
            found.pop(ORDER, None)
        printout.add(giveaways=found)
        for title, gap in sorted(found.items(), key=lambda item: item[1]):
            if not any(title[1:] in paragraph for paragraph in printout.paragraphs):
                printout.add(giveaway_in_words(title, gap))
            if limit is not None and gap > limit:
                printout.check(f"gap from {title}", gap, limit)

    def describe(self, printout: Printout) -> None:
        """Say what was written."""
        path, names, carried = str(self.path), self._names, self._carried
        words = (
            f"Wrote {counted(self._rows, 'row')} and {counted(len(names), 'column')} to {path!r}."
        )
        if self.shuffle:
            words += " The rows are in a random order."
        if carried:
            words += f" Unchanged, and outside the promise: {listing(carried)}."
        printout.add(words, rows=self._rows, output=path, columns=names, outside_promise=carried)
