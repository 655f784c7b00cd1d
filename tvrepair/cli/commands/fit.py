"""`tvrepair fit`"""

from pathlib import Path
from typing import Annotated

from tvrepair.cli import options as o


def fit(
    table: o.Table,
    data: o.TableOptions,
    options: o.FitOptions,
    moves: o.MoveOptions,
    output: Annotated[Path, o.general("FILE", "The model to write.", "--output", "-o")],
    reading: o.ReadingOptions,
    report: o.Report = None,
    as_json: o.Json = False,
) -> None:
    """Learn a repair from a table, and save it as a model.

    \b
    tvrepair fit train.csv --sensitive sex --label income --rho 0.05 -o model.tvr
    """
    from tvrepair.cli import fitting, outputs

    outputs.check_paths([table], [output, report])
    fitting.fit_file(table, reading, data, moves, options, output, report).show(as_json)
