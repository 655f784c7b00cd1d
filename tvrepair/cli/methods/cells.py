"""`--method cells`"""

from dataclasses import fields, replace

import numpy as np

from tvrepair.bounds import Certificate
from tvrepair.cli.methods.base import FileFit
from tvrepair.cli.options import FitOptions, MoveOptions, TableOptions
from tvrepair.cli.terminal import progress
from tvrepair.discretize.fit import supported_exact_cells
from tvrepair.estimators.repair import TVRepair
from tvrepair.estimators.search import meet_bound
from tvrepair.fitted.cells.options import checked_options
from tvrepair.measure.certify.split import split
from tvrepair.measure.shift.shifts import compares_all
from tvrepair.table.batches import Source
from tvrepair.table.sample import Sample


class CellsFit(FileFit):
    """`certificate` and `held_out` are there if rows were kept out of the fit."""

    name, title = "cells", "a repair on cells"
    takes = frozenset(
        option.name for kind in (TableOptions, MoveOptions, FitOptions) for option in fields(kind)
    ) - {"score", "select"}
    draws_by_id = True

    certificate: Certificate | None = None
    held_out: Source | None = None

    def unfitted(self) -> TVRepair:
        return self.estimator(TVRepair, rho=self.options.rho or 0.0)

    def rows(self) -> Source:
        row_id = self.options.row_id if self.options.holdout else None
        return Source(self.source, self.data.label, self.data.weight, row_id)

    def has_exact_cells(self, drawn: Sample) -> bool:
        """Judged on the sample that was `drawn` for a swap, whose records hold the weight too."""
        options = checked_options(rows := self.rows(), **self.unfitted().get_params(deep=False))
        rows = rows.matched(options.roles, options.groups)
        sample = drawn.subset(np.arange(len(drawn)))
        sample.columns.pop(self.data.weight, None)
        return supported_exact_cells(rows, sample, options) is not None

    def fit(self) -> None:
        options, repair, rows = self.options, self.unfitted(), self.rows()
        if not options.holdout:
            self.repair = repair.fit(rows)
            return
        checked = checked_options(rows, **repair.get_params(deep=False))
        rows, held_out = split(rows, checked, options.holdout, options.seed)
        if options.bound is None and options.ratio is None:
            self.repair, self.held_out = repair.fit(rows), held_out
            progress.stage("Certifying")
            self.certificate = repair.certify(held_out, confidence=options.confidence)
            return
        choice = meet_bound(
            rows,
            None,
            held_out,
            bound=options.bound,
            ratio=options.ratio,
            selection_rate=options.selection_rate,
            confidence=options.confidence,
            **self.parameters,
        )
        self.printout.add(choice.verdict(), choice=choice.to_dict())
        self.repair, self.certificate = choice.repair, choice.certificate
        if self.limit is None:
            self.limit = choice.bound

    def describe(self) -> None:
        printout, rows = self.printout, self.source.rows
        summary = self.repair.summary()
        # A comparison tells of the losses, and of all the rows.
        told = (
            replace(summary, lost={}, constant=[], widest_column=None)
            if self.comparison
            else summary
        )
        printout.add(str(told), rows=rows, summary=summary.to_dict())
        if self.certificate:
            words = f"Some rows were kept out of the fit.\n{self.certificate}"
            printout.add(words, certificate=self.certificate.to_dict())
            printout.check("certified bound", self.certificate.bound_for_all, self.limit)
            return
        name, figure = "TV of the rows written", summary.tv_written
        if figure is None:
            name, figure = "planned TV", summary.tv_planned
        printout.check(name, figure if compares_all(self.repair.fitted_) else None, self.limit)

    def evidence(self) -> dict[str, object]:
        progress.stage("Tracing the frontier")
        frontier = self.repair.frontier(X=self.held_out, confidence=self.options.confidence)
        return {"certificate": self.certificate, "frontier": frontier}
