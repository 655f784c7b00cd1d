"""`tvrepair check-transfer`"""

from pathlib import Path
from typing import Annotated

import typer

from tvrepair.cli import options as o
from tvrepair.cli.terminal import Printout, progress
from tvrepair.errors import InputError


def check_transfer(
    model: o.Model,
    reading: o.ReadingOptions,
    table: Annotated[
        Path | None,
        typer.Argument(metavar="[TABLE]", help="Rows from another place or time."),
    ] = None,
    label: o.FittedLabel = None,
    weight: o.FittedWeight = None,
    budget: Annotated[
        o.Words,
        o.general("RULE", "Instead of a table: the most that any group shifts, or GROUP=AMOUNT."),
    ] = None,
    shift: Annotated[o.Word, o.general("KIND", "tv, variance or label.")] = None,
    gap: Annotated[
        float | None,
        o.general("TV", "Say how much shift keeps the gap within this: --fail-above, or else 0.1."),
    ] = None,
    fail_above: Annotated[
        float | None, o.limit_on("the TV, allowing for chance (with --budget, the bound),")
    ] = None,
    report: o.Report = None,
) -> Printout:
    """Check whether a repair survives a shift in the data.

    \b
    tvrepair check-transfer model.tvr next-year.csv --fail-above 0.1
    tvrepair check-transfer model.tvr --shift label --budget 0.05
    """
    from tvrepair.cli import inputs, outputs
    from tvrepair.cli.parameters import budgets
    from tvrepair.measure.shift.shifts import compares_all

    if table and budget:
        raise InputError("Give a table or --budget, not both: a table's shift is measured.")
    if fail_above is not None and not (table or budget):
        raise InputError("--fail-above needs a shift to check. Give a table or --budget.")
    if table and None not in (gap, fail_above) and gap != fail_above:
        raise InputError("A table is held to one limit. Give --gap or --fail-above, not both.")
    gap = next(limit for limit in (gap, fail_above, 0.1) if limit is not None)
    outputs.check_paths([model, table], [report])
    repair, printout = inputs.load_for(model, "check_transfer", "check-transfer"), Printout()
    if table:
        source, label, weight = inputs.open_for_model(repair, table, reading, label, weight)
        with source:
            progress.stage("Measuring the shift")
            found = repair.check_transfer(source, label, sample_weight=weight, shift=shift, gap=gap)
        printout.add(str(found), rows=source.rows, transfer=found.to_dict())
        printout.check("TV beyond chance", found.at_least, fail_above)
    else:
        amounts = budgets(budget, repair.fitted_.compared)
        found = repair.check_transfer(budget=amounts, shift=shift, gap=gap)
        printout.add(str(found), transfer=found.to_dict())
        printout.check("bound", found.bound if compares_all(repair.fitted_) else None, fail_above)
    if report:
        settings = {"table": table and table.name, "model": model.name}
        outputs.write_report(printout, report, repair, transfer=[found], settings=settings)
    return printout
