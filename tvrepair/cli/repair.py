"""The commands that make or use a repair. Nothing heavy may be imported here."""

from pathlib import Path
from typing import Annotated

from tvrepair.cli import options as o


def repair(
    table: o.Table,
    question: o.Question,
    target: o.Target,
    method: o.Method,
    output: o.Output,
    reading: o.Reading,
    keep: o.Keep = None,
    row_id: o.Id = None,
    report: o.Report = None,
    save: Annotated[Path | None, o.general("FILE", "Save the model too, for `apply`.")] = None,
    separator_out: o.OutputSeparator = None,
    as_json: o.Json = False,
) -> None:
    """Write a repaired copy of a table.

    The output holds the repaired columns and the label. The sensitive columns are left out, and
    so are the weight and the id unless you --keep them.

    \b
    tvrepair repair in.csv --sensitive sex --label income --rho 0.05 --seed 0 \\
        -o out.csv --report report.html
    """
    from tvrepair.cli import files, repairing
    from tvrepair.cli.parameters import listed

    files.check_outputs([table], [output, report, save])
    destination = repairing.Destination(output, files.character(separator_out))
    kept = listed(keep)
    with files.open_for_question(table, reading, question, [*kept, row_id]) as source:
        fitted = repairing.fit(source, question, method, target, kept, row_id)
        written = destination.write(
            files.Fitted(fitted.repair, source, question.label, question.weight),
            row_id,
            measure=True,
        )
        fitted.describe(source, target)
        fitted.result.add(written.paragraphs[0], **written.facts)
        fitted.save(save)
        fitted.report(report, table, question, target)
    fitted.result.show(as_json)


def fit(
    table: o.Table,
    question: o.Question,
    target: o.Target,
    method: o.Method,
    output: Annotated[Path, o.general("FILE", "The model to write.", "--output", "-o")],
    reading: o.Reading,
    keep: o.Keep = None,
    row_id: Annotated[
        o.Text, o.column("COLUMN", "Each row's id, which is not to be repaired.", "--id")
    ] = None,
    report: o.Report = None,
    as_json: o.Json = False,
) -> None:
    """Learn a repair from a table, and save it as a model.

    \b
    tvrepair fit train.csv --sensitive sex --label income --rho 0.05 -o model.tvr
    """
    from tvrepair.cli import files, repairing
    from tvrepair.cli.parameters import listed

    files.check_outputs([table], [output, report])
    kept = listed(keep)
    with files.open_for_question(table, reading, question, [*kept, row_id]) as source:
        fitted = repairing.fit(source, question, method, target, kept, row_id)
        fitted.describe(source, target)
        fitted.save(output)
        fitted.report(report, table, question, target)
    fitted.result.show(as_json)


def apply(
    model: o.Model,
    table: o.Table,
    output: o.Output,
    reading: o.Reading,
    label: Annotated[
        o.Text,
        o.column("COLUMN", "The label to carry along: by default the fitted one, '' for none."),
    ] = None,
    keep: o.Keep = None,
    row_id: o.Id = None,
    seed: Annotated[
        int | None, o.general("N", "Draw with this seed instead of the model's.", min=0)
    ] = None,
    separator_out: o.OutputSeparator = None,
    as_json: o.Json = False,
) -> None:
    """Repair new rows with a saved model.

    Columns are matched by name, and those that the model does not know are left out. With --id, a
    row gets the same output in any file, order or run.

    \b
    tvrepair apply model.tvr new.csv --id customer --keep customer -o out.csv
    """
    from dataclasses import replace

    from tvrepair.cli import files, repairing
    from tvrepair.cli.parameters import listed

    files.check_outputs([model, table], [output])
    destination = repairing.Destination(output, files.character(separator_out))
    kept = listed(keep)
    fitted = files.open_for_model(model, table, reading, label, "", [*kept, row_id])
    if row_id:
        fitted.source.kinds.setdefault(row_id, "ids")
    if seed is not None:
        files.require_optimal(fitted.repair, "--seed")
        fitted.repair.set_params(random_state=seed)
    with fitted.source:
        # New rows are not measured, so their label is only carried and may be blank.
        carry = [name for name in (fitted.label, *kept) if name]
        result = destination.write(replace(fitted, label=None), row_id, carry)
    result.show(as_json)
