"""Fit a repair to a file: the work that `repair` and `fit` share."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from tvrepair.analysis.holdout import split
from tvrepair.bounds import Certificate
from tvrepair.cli import method, outputs
from tvrepair.cli.options import FitOptions, MoveOptions, TableOptions, listed
from tvrepair.cli.parameters import repair_parameters
from tvrepair.cli.terminal import Printout, progress
from tvrepair.estimators.repair import TVRepair
from tvrepair.estimators.search import meet_bound
from tvrepair.estimators.swap import SwapRepair
from tvrepair.fitted.repair import checked_options
from tvrepair.io.source import FileSource
from tvrepair.table.batches import Source


class FileFit:
    """One fit to an open file, by whichever method suits it.

    `certificate` and `held_out` are there if rows were kept out of the fit.
    """

    repair: TVRepair | SwapRepair
    certificate: Certificate | None = None
    held_out: Source | None = None

    def __init__(
        self,
        source: FileSource,
        data: TableOptions,
        moves: MoveOptions,
        options: FitOptions,
        saves: bool,
    ) -> None:
        self.source, self.data, self.options = source, data, options
        self.printout, self.limit = Printout(), options.fail_above
        parameters = repair_parameters(data, moves, source, options.row_id, listed(options.keep))
        parameters |= {"keep": listed(options.keep) or None, "random_state": options.seed}
        on_cells = TVRepair(rho=options.rho or 0.0, **parameters)
        rows = Source(source, data.label, data.weight, options.row_id if options.holdout else None)
        progress.stage("Fitting")
        reason = method.why_cells(on_cells, rows, data, moves, options, saves)
        if reason is None:
            reason = self._fit_swap(on_cells.get_params(deep=False))
        if reason is None:
            self.printout.add(method.SWAP, method="swap")
        else:
            self.printout.add(reason, method="cells")
            self._fit_cells(on_cells, rows, parameters)

    def _fit_swap(self, parameters: dict[str, Any]) -> str | None:
        """Returns a reason to use cells after all, if the choice was ours."""
        swap = SwapRepair(**{name: parameters[name] for name in SwapRepair().get_params()})
        self.repair = swap.fit(self.source, self.data.label, self.data.weight)
        bound = swap.summary(self.options.confidence).bound
        if self.options.method == "auto" and self.limit is not None and bound > self.limit:
            return method.cells_because(f"since a swap's bound, {bound:.4f}, is past --fail-above")
        return None

    def _fit_cells(self, repair: TVRepair, rows: Source, parameters: dict[str, Any]) -> None:
        options = self.options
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
            **parameters,
        )
        self.printout.add(choice.verdict(), choice=choice.to_dict())
        self.repair, self.certificate = choice.repair, choice.certificate
        if self.limit is None:
            self.limit = choice.bound

    @property
    def row_id(self) -> str | None:
        """The column that fixes each row's draw. A swap only leaves it out of the records."""
        return self.options.row_id if isinstance(self.repair, TVRepair) else None

    def describe(self, is_compared: bool = False) -> None:
        """Add the summary, and check the figure that the user's limit is about."""
        printout, rows = self.printout, self.source.rows
        if isinstance(self.repair, SwapRepair):
            outputs.describe_swap(printout, self.repair, self.options.confidence, self.limit)
            printout.add(rows=rows)
            return
        summary = self.repair.summary()
        # A comparison tells of the losses, and of all the rows.
        told = replace(summary, lost={}, constant=[]) if is_compared else summary
        printout.add(str(told), rows=rows, summary=summary.to_dict())
        if self.certificate:
            words = f"Some rows were kept out of the fit.\n{self.certificate}"
            printout.add(words, certificate=self.certificate.to_dict())
            printout.check("certified bound", self.certificate.bound, self.limit)
        elif summary.tv_written is None:
            printout.check("planned TV", summary.tv_planned, self.limit)
        else:
            printout.check("TV of the rows written", summary.tv_written, self.limit)

    def report(self, path: Path, table: Path, **parts: object) -> None:
        data, options = self.data, self.options
        if isinstance(self.repair, TVRepair):
            progress.stage("Tracing the frontier")
            parts["certificate"] = self.certificate
            parts["frontier"] = self.repair.frontier(X=self.held_out, confidence=options.confidence)
        settings = {"table": table.name, "label": data.label, "weight": data.weight}
        settings["holdout"] = f"{options.holdout:g}" if options.holdout else None
        parts["settings"] = {name: value for name, value in settings.items() if value}
        outputs.write_report(self.printout, path, self.repair, **parts)
