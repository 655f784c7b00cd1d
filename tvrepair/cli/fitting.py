"""Fit a repair to a file: the work that `repair` and `fit` share."""

import secrets
from pathlib import Path
from typing import Any

import pyarrow as pa

from tvrepair.cli import inputs, outputs
from tvrepair.cli.options import FitOptions, MoveOptions, ReadingOptions, TableOptions, listed
from tvrepair.cli.parameters import repair_parameters
from tvrepair.cli.terminal import Printout, progress
from tvrepair.errors import InputError
from tvrepair.estimators.repair import TVRepair
from tvrepair.estimators.search import meet_bound
from tvrepair.io.source import FileSource
from tvrepair.io.views import SomeRows, first_rows


def split(
    source: FileSource, share: float | None, seed: int | None, parameters: dict[str, Any]
) -> tuple[FileSource | SomeRows, SomeRows | None]:
    """The rows to fit, and those held out. The fit gets a row of every group and `given` value."""
    if not share:
        return source, None
    if not 0 < share < 1:
        raise InputError(f"--holdout must be a share between 0 and 1; got {share:g}.")
    seed = secrets.randbits(64) if seed is None else seed
    binned = [name for name, rule in (parameters["groups"] or {}).items() if isinstance(rule, list)]
    keys = [name for name in parameters["sensitive"] if name not in binned]
    fitted = first_rows(source, list(dict.fromkeys([*keys, *(parameters["given"] or [])])))
    return SomeRows(source, share, seed, False, fitted), SomeRows(source, share, seed, True, fitted)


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
        rows, held_out = split(source, options.holdout, options.seed, parameters)

        progress.stage("Fitting")
        certificate = None
        if held_out and options.bound is not None:
            choice = meet_bound(
                rows,
                label,
                pa.concat_tables(held_out.batches(held_out.columns)),
                label,
                bound=options.bound,
                confidence=options.confidence,
                sample_weight=weight,
                test_weight=weight,
                **parameters,
            )
            printout.add(str(choice).splitlines()[0], choice=choice.to_dict())
            repair, certificate, held_out = choice.repair, choice.certificate, None
        else:
            repair = TVRepair(rho=options.rho or 0.0, **parameters).fit(rows, label, weight)
        if held_out:
            progress.stage("Certifying")
            certificate = repair.certify(held_out, label, options.confidence, sample_weight=weight)

        if output:
            output.write(written, repair, source, label, weight, row_id, measure=True)
        _describe(printout, repair, certificate, source.rows, options)
        printout.add(*written.paragraphs, **written.facts)
        if model:
            outputs.save_model(printout, model, repair)
        if report:
            progress.stage("Tracing the frontier")
            sides = {"y": label, "sample_weight": weight} if held_out else {}
            settings = {"table": table.name, "label": label, "weight": weight}
            settings["holdout"] = f"{options.holdout:g}" if options.holdout else None
            outputs.write_report(
                printout,
                report,
                repair,
                certificate=certificate,
                frontier=repair.frontier(X=held_out, confidence=options.confidence, **sides),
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
