"""`tvrepair apply`"""

from typing import Annotated

from tvrepair.cli import options as o
from tvrepair.cli.terminal import Printout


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
    output_separator: o.OutputSeparator = None,
    as_json: o.Json = False,
) -> None:
    """Repair new rows with a saved model.

    Columns are matched by name, and those that the model does not know are left out. With --id, a
    row gets the same output in any file, order or run.

    \b
    tvrepair apply model.tvr new.csv --id customer --keep customer -o out.csv
    """
    from tvrepair.cli import inputs, outputs
    from tvrepair.estimators.saving import load

    outputs.check_paths([model, table], [output])
    table_file = outputs.TableFile(output, output_separator)
    repair, kept, printout = load(model), o.listed(keep), Printout()
    if seed is not None:
        inputs.refuse_private(repair, "--seed")
        repair.set_params(random_state=seed)
    source, label, _ = inputs.open_for_model(repair, table, reading, label, "", kept, row_id)
    with source:
        # New rows are not measured, so their label is only carried and may be blank.
        table_file.write(printout, repair, source, row_id=row_id, keep=[label, *kept])
    printout.show(as_json)
