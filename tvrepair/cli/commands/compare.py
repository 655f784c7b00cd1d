"""`tvrepair compare`"""

from pathlib import Path
from typing import Annotated

import typer

from tvrepair.cli import options as o
from tvrepair.cli.terminal import Printout, progress


def compare(
    table: o.Table,
    repaired: Annotated[
        Path, typer.Argument(metavar="REPAIRED", help="Its repaired copy, with the rows in order.")
    ],
    reading: o.ReadingOptions,
    sensitive: Annotated[
        o.Words, o.column("COLUMNS", "Also show each group, and the gaps before and after.")
    ] = None,
    groups: o.Groups = None,
    label: Annotated[
        o.Word, o.column("COLUMN", "The outcome. Shows its rate by each column, and a model's gap.")
    ] = None,
    pos_label: Annotated[o.Word, o.column("VALUE", "The label whose rate is shown.")] = None,
    columns: Annotated[
        o.Words,
        o.column("COLUMNS", "Those to compare. By default, all that both have.", "--columns"),
    ] = None,
    drop: o.Drop = None,
    categorical: o.Categorical = None,
    weight: o.Weight = None,
    show_rows: o.ShowRows = 0,
    report: o.Report = None,
) -> Printout:
    """Show what a repair did to a table: what is unchanged, what shifted and what was lost.

    \b
    tvrepair compare in.csv out.csv --sensitive sex --label income
    """
    from tvrepair.analysis.comparer import compare as compare_tables
    from tvrepair.cli import inputs, outputs
    from tvrepair.cli.parameters import group_rules

    outputs.check_paths([table, repaired], [report])
    protected, chosen, codes = map(o.listed, (sensitive, columns, categorical))
    left_out = o.listed(drop)
    with (
        inputs.open_file(
            table, reading, [*protected, *chosen, *codes, *left_out, label, weight]
        ) as before,
        inputs.open_file(repaired, reading.of_an_output(), []) as after,
    ):
        for source in (before, after):
            source.kinds.update(dict.fromkeys(codes, "codes"))
            source.narrow(set(source.columns).difference(left_out))
        progress.stage("Comparing")
        comparison = compare_tables(
            before,
            after,
            sensitive=protected or None,
            groups=group_rules(before.head(protected).schema, groups) if groups else None,
            columns=chosen or None,
            categorical=codes or None,
            label=label,
            pos_label=pos_label,
            sample_weight=weight,
            people=show_rows,
        )
    printout = Printout()
    printout.add(str(comparison), rows=before.rows, comparison=comparison.to_dict())
    if report:
        settings = {"table": table.name, "repaired file": repaired.name, "label": label}
        outputs.write_report(printout, report, comparison, settings=settings | {"weight": weight})
    return printout
