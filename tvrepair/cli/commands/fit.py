"""`tvrepair fit`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from tvrepair.cli import options as o
from tvrepair.cli.terminal import Printout


def fit(
    table: o.Table,
    data: o.TableOptions,
    options: o.FitOptions,
    moves: o.MoveOptions,
    output: Annotated[Path, o.general("FILE", "The model to write.", "--output", "-o")],
    reading: o.ReadingOptions,
    report: o.Report = None,
) -> Printout:
    """Learn a repair from a table, and save it as a model.

    The model is on cells, unless you pass --method swap.

    \b
    tvrepair fit train.csv --sensitive sex --label income --rho 0.05 -o model.tvr
    """
    from tvrepair.cli import inputs, outputs
    from tvrepair.cli.methods.choice import fit_file

    outputs.check_paths([table], [output, report])
    if options.method == "auto":  # only cells serve single rows, and can be certified
        options = replace(options, method="cells")
    others = [*o.listed(options.keep), options.row_id]
    with inputs.open_for_fit(table, reading, data, others) as source:
        fit = fit_file(source, data, moves, options, saves=True)
        fit.describe()
        outputs.save_model(fit.printout, output, fit.repair)
        if report:
            fit.report(report, table)
    return fit.printout
