"""`tvrepair repair`"""

from pathlib import Path
from typing import Annotated

from tvrepair.cli import options as o


def repair(
    table: o.Table,
    data: o.TableOptions,
    options: o.FitOptions,
    moves: o.MoveOptions,
    output: o.Output,
    reading: o.ReadingOptions,
    report: o.Report = None,
    save: Annotated[Path | None, o.general("FILE", "Save the model too, for `apply`.")] = None,
    output_separator: o.OutputSeparator = None,
    as_json: o.Json = False,
) -> None:
    """Write a repaired copy of a table.

    The output holds the repaired columns and the label. The sensitive columns are left out, and
    so are the weight and the id unless you --keep them.

    \b
    tvrepair repair in.csv --sensitive sex --label income --rho 0.05 --seed 0 \\
        -o out.csv --report report.html
    """
    from tvrepair.cli import fitting, outputs

    outputs.check_paths([table], [output, report, save])
    table_file = outputs.TableFile(output, output_separator)
    printout = fitting.fit_file(table, reading, data, moves, options, save, report, table_file)
    printout.show(as_json)
