"""`tvrepair frontier`"""

from pathlib import Path
from typing import Annotated

from tvrepair.cli import options as o
from tvrepair.cli.terminal import Printout, progress


def frontier(
    table: o.Table,
    data: o.TableOptions,
    moves: o.MoveOptions,
    reading: o.ReadingOptions,
    rhos: Annotated[
        o.Words, o.promise("LIST", "Such as 0,0.05,0.1. By default, 11 up to the table's own TV.")
    ] = None,
    holdout: Annotated[
        float, o.general("SHARE", "The rows that measure accuracy and the bound; 0 for none.")
    ] = 0.25,
    row_id: o.PersonId = None,
    selection_rate: Annotated[
        float, o.promise("SHARE", "The share of rows accepted, for the impact ratio.")
    ] = 0.5,
    confidence: o.Confidence = 0.95,
    seed: Annotated[int, o.general("N", "It chooses the held-out rows.", min=0)] = 0,
    output: Annotated[
        Path | None, o.general("FILE", "Write the figures as a table.", "--output", "-o")
    ] = None,
    plot: Annotated[Path | None, o.general("FILE", "Draw them, as .png, .svg or .pdf.")] = None,
) -> Printout:
    """Show what each value of rho costs and buys.

    \b
    tvrepair frontier in.csv --sensitive sex --label income --plot frontier.png
    """
    import pyarrow as pa

    from tvrepair.cli import inputs, outputs
    from tvrepair.cli.parameters import number, repair_parameters
    from tvrepair.estimators.search import frontier as trace
    from tvrepair.io.write import output_form, write_table
    from tvrepair.plot.figures import save_figure

    outputs.check_paths([table], [output, plot])
    if output:
        output_form(output)
    values = [number(word, "--rhos") for word in o.listed(rhos)] or None
    with inputs.open_for_fit(table, reading, data, [row_id]) as source:
        parameters = repair_parameters(data, moves, source, row_id)
        progress.stage("Tracing the frontier")
        found = trace(
            source,
            data.label,
            rhos=values,
            holdout=holdout,
            sample_weight=data.weight,
            row_ids=row_id,
            selection_rate=selection_rate,
            random_state=seed,
            confidence=confidence,
            **parameters,
        )
    printout = Printout()
    printout.add(str(found).lstrip("\n"), rows=source.rows, frontier=found.to_dict())
    if plot:
        save_figure(found.plot(), plot)
        printout.add(f"Wrote the plot to {str(plot)!r}.", plot=str(plot))
    if output:
        write_table(output, pa.Table.from_pandas(found.table))
        printout.add(f"Wrote the figures to {str(output)!r}.", output=str(output))
    return printout
