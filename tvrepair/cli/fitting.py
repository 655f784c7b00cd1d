"""Fit a repair to a file: the work that `repair` and `fit` share."""

from pathlib import Path
from typing import Any

from tvrepair.analysis.holdout import split
from tvrepair.cli import inputs, outputs
from tvrepair.cli.options import FitOptions, MoveOptions, ReadingOptions, TableOptions, listed
from tvrepair.cli.parameters import repair_parameters
from tvrepair.cli.terminal import Printout, progress
from tvrepair.estimators.repair import TVRepair
from tvrepair.estimators.search import meet_bound
from tvrepair.fitted.repair import checked_options
from tvrepair.table.batches import Source


def fit_file(
    table: Path,
    reading: ReadingOptions,
    data: TableOptions,
    moves: MoveOptions,
    options: FitOptions,
    model: Path | None,
    report: Path | None,
    output: outputs.TableFile | None = None,
) -> Printout:
    """Fit, certify on any held-out rows, and write each of the files that is named."""
    label, weight, row_id, keep = data.label, data.weight, options.row_id, listed(options.keep)
    printout, written = Printout(), Printout()
    with inputs.open_for_fit(table, reading, data, [*keep, row_id]) as source:
        if row_id:
            source.kinds.setdefault(row_id, "ids")
        parameters = repair_parameters(data, moves, source)
        parameters |= {"keep": keep or None, "random_state": options.seed}
        if row_id and not parameters["columns"]:
            taken = {*parameters["sensitive"], *keep, label, weight, row_id}
            parameters["columns"] = [name for name in source.columns if name not in taken]
        repair = TVRepair(rho=options.rho or 0.0, **parameters)
        rows, held_out = Source(source, label, weight, row_id if options.holdout else None), None
        if options.holdout:
            checked = checked_options(rows, **repair.get_params(deep=False))
            rows, held_out = split(rows, checked, options.holdout, options.seed)

        progress.stage("Fitting")
        certificate = None
        if held_out and options.bound is not None:
            choice = meet_bound(
                rows,
                None,
                held_out,
                bound=options.bound,
                confidence=options.confidence,
                **parameters,
            )
            printout.add(choice.verdict(), choice=choice.to_dict())
            repair, certificate, held_out = choice.repair, choice.certificate, None
        else:
            repair.fit(rows)
        if held_out:
            progress.stage("Certifying")
            certificate = repair.certify(held_out, confidence=options.confidence)

        if output:
            output.write(written, repair, source, label, weight, row_id, measure=True)
        _describe(printout, repair, certificate, source.rows, options)
        printout.add(*written.paragraphs, **written.facts)
        if model:
            outputs.save_model(printout, model, repair)
        if report:
            progress.stage("Tracing the frontier")
            settings = {"table": table.name, "label": label, "weight": weight}
            settings["holdout"] = f"{options.holdout:g}" if options.holdout else None
            outputs.write_report(
                printout,
                report,
                repair,
                certificate=certificate,
                frontier=repair.frontier(X=held_out, confidence=options.confidence),
                settings={name: value for name, value in settings.items() if value},
            )
    return printout


def _describe(
    printout: Printout, repair: TVRepair, certificate: Any, rows: int, options: FitOptions
) -> None:
    limit = options.bound if options.fail_above is None else options.fail_above
    summary = repair.summary()
    printout.add(str(summary), rows=rows, summary=summary.to_dict())
    if certificate:
        held_out = rows - sum(group.rows for group in summary.groups)
        words = f"Another {held_out:,} rows were kept out of the fit.\n{certificate}"
        printout.add(words, certificate=certificate.to_dict())
        printout.check("certified bound", certificate.bound, limit)
    elif summary.tv_written is None:
        printout.check("planned TV", summary.tv_planned, limit)
    else:
        printout.check("TV of the rows written", summary.tv_written, limit)
