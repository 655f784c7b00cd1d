"""`tvrepair apply`"""

from typing import Annotated

from tvrepair.cli import options as o
from tvrepair.cli.terminal import Printout
from tvrepair.errors import InputError


def apply(
    model: o.Model,
    table: o.Table,
    output: o.Output,
    reading: o.ReadingOptions,
    label: Annotated[
        o.Word,
        o.column("COLUMN", "The label to carry along: by default the fitted one, '' for none."),
    ] = None,
    keep: o.Keep = None,
    row_id: o.Id = None,
    seed: Annotated[
        int | None, o.general("N", "Draw with this seed instead of the model's.", min=0)
    ] = None,
    confidence: Annotated[float, o.general("P", "The confidence of a swap's bound.")] = 0.95,
    fail_above: Annotated[float | None, o.limit_on("a swap's bound for this table")] = None,
    report: o.Report = None,
    show_rows: o.ShowRows = 0,
    output_separator: o.OutputSeparator = None,
    shuffle: o.Shuffle = False,
) -> Printout:
    """Repair new rows with a saved model.

    Columns are matched by name, and those that the model does not know are left out. With --id, a
    row gets the same output in any file, order or run. A swap takes no --id: it trades records
    within the table, which must hold all the groups.

    \b
    tvrepair apply model.tvr new.csv --id customer --keep customer -o out.csv
    """
    from tvrepair.cli import inputs, outputs
    from tvrepair.estimators.saving import load

    outputs.check_paths([model, table], [output, report])
    table_file = outputs.TableFile(output, output_separator, shuffle, seed)
    repair, kept, printout = load(model), o.listed(keep), Printout()
    is_per_table = repair.fitted_.is_per_table
    if fail_above is not None and not is_per_table:
        raise InputError(f"--fail-above needs a swap. This is {repair.title}.")
    if repair.fitted_.is_private and (seed is not None or report or show_rows):
        raise InputError("A private repair takes no --seed, --report or --show-rows.")
    if seed is not None:
        repair.set_params(random_state=seed)
    source, label, _ = inputs.open_for_model(repair, table, reading, label, "", kept, row_id)
    weight = repair.fitted_.written_weight
    with source:
        comparer = None
        if is_per_table or report or show_rows:
            comparer = outputs.comparer(repair, source, label, weight, show_rows)
        # New rows are not measured on cells, so their label is only carried and may be blank.
        table_file.write(
            repair,
            source,
            row_id=row_id,
            keep=[label, *kept],
            comparer=comparer,
            measure=is_per_table,
        )
        if is_per_table:
            outputs.describe_promise(printout, repair, confidence, fail_above)
            table_file.check_carried(printout, repair, source, fail_above, label)
        comparison = comparer.result() if comparer else None
        if comparison:
            printout.add(str(comparison), comparison=comparison.to_dict())
    table_file.describe(printout)
    if report:
        settings = {"table": table.name, "model": model.name}
        evidence = {"comparison": comparison, "confidence": confidence if is_per_table else None}
        outputs.write_report(printout, report, repair, settings=settings, **evidence)
    return printout
