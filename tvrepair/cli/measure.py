"""The commands that measure a table or a repair. Nothing heavy may be imported here."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from tvrepair.cli import options as o
from tvrepair.cli.terminal import Result, status
from tvrepair.errors import InputError

FittedLabel = Annotated[
    o.Text, o.column("COLUMN", "By default the fitted label; '' for none.", "--label")
]
FittedWeight = Annotated[
    o.Text, o.column("COLUMN", "By default the fitted weight; '' for none.", "--weight")
]


def audit(
    table: o.Table,
    question: o.Question,
    reading: o.Reading,
    predictions: Annotated[
        o.Text, o.column("COLUMN", "A model's decisions, to compare between the groups.")
    ] = None,
    sensitive_from: Annotated[
        Path | None,
        o.column("FILE", "Take the sensitive columns from this table of the same rows."),
    ] = None,
    fail_above: Annotated[
        float | None, o.limit_on("the TV (with --predictions, the decisions' gap)")
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Measure how far a table sets the groups apart.

    \b
    tvrepair audit in.csv --sensitive sex --label income
    tvrepair audit out.csv --sensitive sex --sensitive-from in.csv --label income
    """
    from tvrepair.analysis.audit import audit as audit_table
    from tvrepair.cli import files
    from tvrepair.cli.parameters import listed, question_parameters
    from tvrepair.io.views import SideBySide

    with ExitStack() as stack:
        source = groups = stack.enter_context(
            files.open_for_question(table, reading, question, [predictions], not sensitive_from)
        )
        rows: Any = source
        if sensitive_from:
            sensitive = listed(question.sensitive)
            groups = stack.enter_context(files.open_file(sensitive_from, reading, sensitive))
            groups.kinds.update(source.kinds)
            rows = SideBySide(source, groups, sensitive)
        status.stage("Auditing")
        found = audit_table(
            rows,
            question.label,
            predictions=predictions,
            sample_weight=question.weight,
            **question_parameters(question, source, groups),
        )
    result = Result([str(found)], {"rows": source.rows, "audit": found.to_dict()})
    if found.decisions:
        gap = question.constraint.replace("-", "_").removeprefix("demographic_") + "_gap"
        result.check(gap.replace("_", " "), getattr(found.decisions, gap), fail_above)
    else:
        result.check("TV", found.tv, fail_above)
    result.show(as_json)


def certify(
    model: o.Model,
    table: o.Table,
    reading: o.Reading,
    label: FittedLabel = None,
    weight: FittedWeight = None,
    confidence: o.Confidence = 0.95,
    fail_above: Annotated[float | None, o.limit_on("the certified bound")] = None,
    report: o.Report = None,
    as_json: o.Json = False,
) -> None:
    """Bound every model's gap on new rows, from rows that the fit has not seen.

    \b
    tvrepair certify model.tvr test.csv --fail-above 0.1
    """
    from tvrepair.cli import files, repairing

    files.check_outputs([model, table], [report])
    fitted = files.open_for_model(model, table, reading, label, weight)
    repair = fitted.repair
    with fitted.source as source:
        if report:
            files.require_optimal(repair, "--report")
        status.stage("Certifying")
        by_label = not files.is_private(repair) and repair.parity_.needs_labels
        needed = fitted.label if by_label else None
        certificate = repair.certify(source, needed, confidence, sample_weight=fitted.weight)
    facts = {"rows": source.rows, "certificate": certificate.to_dict()}
    result = Result([str(certificate)], facts)
    result.check("certified bound", certificate.bound, fail_above)
    if report:
        repairing.write_report(report, result, repair, certificate=certificate)
    result.show(as_json)


def frontier(
    table: o.Table,
    question: o.Question,
    method: o.Method,
    reading: o.Reading,
    rhos: Annotated[
        o.Texts, o.promise("LIST", "Such as 0,0.05,0.1. By default, 11 up to the table's own TV.")
    ] = None,
    holdout: Annotated[
        float, o.general("SHARE", "The rows that measure accuracy and the bound; 0 for none.")
    ] = 0.25,
    confidence: o.Confidence = 0.95,
    seed: Annotated[int, o.general("N", "It chooses the held-out rows.", min=0)] = 0,
    output: Annotated[
        Path | None, o.general("FILE", "Write the figures as a table.", "--output", "-o")
    ] = None,
    plot: Annotated[Path | None, o.general("FILE", "Draw them, as .png, .svg or .pdf.")] = None,
    as_json: o.Json = False,
) -> None:
    """Show what each value of rho costs and buys.

    \b
    tvrepair frontier in.csv --sensitive sex --label income --plot frontier.png
    """
    import pyarrow as pa

    from tvrepair.analysis.figures import save_figure
    from tvrepair.analysis.frontier import frontier as trace
    from tvrepair.cli import files, repairing
    from tvrepair.cli.parameters import listed, number, repair_parameters
    from tvrepair.io.write import output_form, write_table

    files.check_outputs([table], [output, plot])
    if output:
        output_form(output)
    values = [number(word, "--rhos") for word in listed(rhos)] or None
    with files.open_for_question(table, reading, question) as source:
        parameters = repair_parameters(question, method, source)
        fitting, held = repairing.split(source, holdout, seed, parameters)
        status.stage("Tracing the frontier")
        found = trace(
            fitting,
            question.label,
            rhos=values,
            holdout=None,
            X_test=held,
            y_test=question.label,
            sample_weight=question.weight,
            test_weight=question.weight,
            confidence=confidence,
            **parameters,
        )
    result = Result([str(found).lstrip("\n")], {"rows": source.rows, "frontier": found.to_dict()})
    if plot:
        save_figure(found.plot(), plot)
        result.add(f"Wrote the plot to {str(plot)!r}.", plot=str(plot))
    if output:
        write_table(output, pa.Table.from_pandas(found.table))
        result.add(f"Wrote the figures to {str(output)!r}.", output=str(output))
    result.show(as_json)


def check_transfer(
    model: o.Model,
    reading: o.Reading,
    table: Annotated[
        Path | None,
        typer.Argument(metavar="[TABLE]", help="Rows from another place or time."),
    ] = None,
    label: FittedLabel = None,
    weight: FittedWeight = None,
    budget: Annotated[
        o.Texts,
        o.general("RULE", "Instead of a table: the most that any group shifts, or GROUP=AMOUNT."),
    ] = None,
    shift: Annotated[o.Text, o.general("KIND", "tv, variance or label.")] = None,
    gap: Annotated[float, o.general("TV", "Say how much shift keeps the gap within this.")] = 0.1,
    fail_above: Annotated[
        float | None, o.limit_on("the TV on the table (with --budget, the bound)")
    ] = None,
    report: o.Report = None,
    as_json: o.Json = False,
) -> None:
    """Check whether a repair survives a shift in the data.

    \b
    tvrepair check-transfer model.tvr next-year.csv --fail-above 0.1
    tvrepair check-transfer model.tvr --shift label --budget 0.05
    """
    from tvrepair.cli import files, repairing
    from tvrepair.cli.parameters import budgets
    from tvrepair.estimators.saving import load

    if table and budget:
        raise InputError("Give a table or --budget, not both: a table's shift is measured.")
    files.check_outputs(filter(None, [model, table]), [report])
    if table:
        fitted = files.open_for_model(model, table, reading, label, weight)
        with fitted.source as source:
            files.require_optimal(repair := fitted.repair, "check-transfer")
            status.stage("Measuring the shift")
            found = repair.check_transfer(
                source, fitted.label, sample_weight=fitted.weight, shift=shift, gap=gap
            )
        result = Result([str(found)], {"rows": source.rows, "transfer": found.to_dict()})
        result.check("TV on the table", found.observed, fail_above)
    else:
        files.require_optimal(repair := load(model), "check-transfer")
        found = repair.check_transfer(budget=budgets(budget, repair.groups_), shift=shift, gap=gap)
        result = Result([str(found)], {"transfer": found.to_dict()})
        result.check("bound", found.bound, fail_above)
    if report:
        repairing.write_report(report, result, repair, transfer=[found])
    result.show(as_json)
