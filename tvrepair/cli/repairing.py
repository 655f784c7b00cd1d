"""The work of `repair`, `fit` and `apply`."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from tvrepair.cli.files import Fitted, is_private
from tvrepair.cli.options import Method, Question, Target, Text
from tvrepair.cli.parameters import repair_parameters
from tvrepair.cli.terminal import Result, status
from tvrepair.errors import InputError, listing
from tvrepair.estimators.repair import TVRepair
from tvrepair.io.source import FileSource, note
from tvrepair.io.views import Only, Part, first_rows
from tvrepair.io.write import output_form, write_repaired


def split(
    source: FileSource, share: float | None, seed: int | None, parameters: dict[str, Any]
) -> tuple[Any, Part | None]:
    """The rows to fit, and those held out. The fit gets a row of every group and `given` value."""
    if not share:
        return source, None
    if not 0 < share < 1:
        raise InputError(f"--holdout must be a share between 0 and 1; got {share:g}.")
    seed = secrets.randbits(64) if seed is None else seed
    binned = [name for name, rule in (parameters["groups"] or {}).items() if isinstance(rule, list)]
    keys = [name for name in parameters["sensitive"] if name not in binned]
    fitted = first_rows(source, list(dict.fromkeys([*keys, *(parameters["given"] or [])])))
    return Part(source, share, seed, False, fitted), Part(source, share, seed, True, fitted)


def write_report(path: Path, result: Result, repair: Any, **parts: Any) -> None:
    from tvrepair import report

    status.stage("Writing the report")
    report.write_report(path, repair, **parts)
    result.add(f"Wrote the report to {str(path)!r}.", report=str(path))


@dataclass
class Fit:
    """A repair fitted to a file, with its certificate if rows were held out."""

    repair: Any
    held: Part | None = None
    certificate: Any = None
    result: Result = field(default_factory=Result)

    def describe(self, source: FileSource, target: Target) -> None:
        limit = target.bound if target.fail_above is None else target.fail_above
        summary, certificate = self.repair.summary(), self.certificate
        self.result.add(str(summary), rows=source.rows, summary=summary.to_dict())
        if certificate:
            held = source.rows - sum(group.rows for group in summary.groups)
            words = f"Another {held:,} rows were kept out of the fit.\n{certificate}"
            self.result.add(words, certificate=certificate.to_dict())
            self.result.check("certified bound", certificate.bound, limit)
        elif summary.tv_written is None:
            self.result.check("planned TV", summary.tv_planned, limit)
        else:
            self.result.check("TV of the rows written", summary.tv_written, limit)

    def save(self, path: Path | None) -> None:
        if path:
            self.repair.save(path)
            exact = self.repair.cells_.kind == "exact"
            caution = " Its cells are exact, so it holds each distinct row of the table." * exact
            self.result.add(f"Saved the model to {str(path)!r}.{caution}", model=str(path))

    def report(self, path: Path | None, table: Path, question: Question, target: Target) -> None:
        if not path:
            return
        status.stage("Tracing the frontier")
        sides = {"y": question.label, "sample_weight": question.weight} if self.held else {}
        frontier = self.repair.frontier(X=self.held, confidence=target.confidence, **sides)
        settings = {"table": table.name, "label": question.label, "weight": question.weight}
        settings["holdout"] = f"{target.holdout:g}" if target.holdout else None
        write_report(
            path,
            self.result,
            self.repair,
            certificate=self.certificate,
            frontier=frontier,
            settings={name: value for name, value in settings.items() if value},
        )


def fit(
    source: FileSource,
    question: Question,
    method: Method,
    target: Target,
    keep: list[str],
    row_id: Text,
) -> Fit:
    label, weight = question.label, question.weight
    if row_id:
        source.kinds.setdefault(row_id, "ids")
    parameters = repair_parameters(question, method, source)
    parameters |= {"keep": keep or None, "random_state": target.seed}
    if row_id and not parameters["columns"]:
        taken = {*parameters["sensitive"], *keep, label, weight, row_id}
        parameters["columns"] = [name for name in source.columns if name not in taken]
    fitting, held = split(source, target.holdout, target.seed, parameters)
    status.stage("Fitting")
    if target.bound is not None:
        assert held is not None
        return _meet_bound(fitting, held, label, weight, target, parameters)
    repair = TVRepair(rho=target.rho or 0.0, **parameters).fit(fitting, label, weight)
    if held is None:
        return Fit(repair)
    status.stage("Certifying")
    return Fit(repair, held, repair.certify(held, label, target.confidence, sample_weight=weight))


def _meet_bound(
    fitting: Part, held: Part, label: Text, weight: Text, target: Target, parameters: dict[str, Any]
) -> Fit:
    from tvrepair.analysis.meet_bound import meet_bound

    choice = meet_bound(
        fitting,
        label,
        pa.concat_tables(held.batches(held.columns)),
        label,
        bound=target.bound or 0.0,
        confidence=target.confidence,
        sample_weight=weight,
        test_weight=weight,
        **parameters,
    )
    fitted = Fit(choice.repair, None, choice.certificate)
    fitted.result.add(str(choice).splitlines()[0], choice=choice.to_dict())
    return fitted


@dataclass(frozen=True)
class Destination:
    """The repaired table's file. It is checked when it is named, before any work."""

    path: Path
    separator: Text

    def __post_init__(self) -> None:
        output_form(self.path)
        if self.separator is not None and not re.fullmatch(r"[\t !#-~]", self.separator):
            raise InputError(
                f"--output-separator takes one ASCII character or 'tab'; got {self.separator!r}."
            )

    def write(
        self, fitted: Fitted, row_id: Text, keep: Sequence[str] = (), **drawing: bool
    ) -> Result:
        """Draw each row's cell and write the table. `drawing` goes to `draw_batches`."""
        repair, source = fitted.repair, fitted.source
        status.stage("Writing")
        # A private output may owe nothing to the private rows, not even a spelling or a type.
        as_read = not is_private(repair)
        like = source.head(repair.layout_.features)[:1] if as_read else pa.table({})
        cells = repair.representatives(like=like)
        carry = [n for n in dict.fromkeys([fitted.label, *repair.layout_.keep, *keep]) if n]
        if both := [name for name in carry if name in cells.column_names]:
            raise InputError(
                f"{listing(both)} cannot be carried along, since the repair writes a column of "
                "that name. Leave it out of --keep, or rename it."
            )
        if exposed := [name for name in keep if name in repair.layout_.sensitive]:
            note(f"--keep carries the sensitive {listing(exposed)} along. No model may read it.")
        # The library refuses columns that it does not know, and need not see those in `keep`.
        known = {*repair.layout_.names, fitted.label, fitted.weight, row_id}
        rows = source if known.issuperset(source.columns) else Only(source, known)
        drawn = repair.draw_batches(rows, fitted.label, fitted.weight, row_id, **drawing)
        names = write_repaired(
            self.path, source, cells, drawn, carry, separator=self.separator, as_read=as_read
        )
        outside = f" Unchanged, and outside the promise: {listing(carry)}." if carry else ""
        wrote = f"Wrote {source.rows:,} rows and {len(names)} columns to {str(self.path)!r}."
        facts = {"rows": source.rows, "output": str(self.path), "columns": names}
        return Result([wrote + outside], facts | {"outside_promise": carry})
