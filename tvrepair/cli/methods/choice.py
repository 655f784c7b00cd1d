"""Choose the method that repairs a file, and fit it."""

from tvrepair.cli.methods.base import FileFit
from tvrepair.cli.methods.cells import CellsFit
from tvrepair.cli.methods.labels import LabelsFit
from tvrepair.cli.methods.scores import ScoresFit
from tvrepair.cli.methods.swap import SwapFit
from tvrepair.cli.options import FitOptions, MoveOptions, TableOptions
from tvrepair.cli.terminal import progress
from tvrepair.errors import InputError, check_choice
from tvrepair.io.source import FileSource

METHODS: list[type[FileFit]] = [SwapFit, CellsFit, LabelsFit, ScoresFit]

_SWAP = "Method: swap, which keeps every record of the table."
_EXACT = (
    "Method: cells, one for each distinct row. The table has enough rows for that, so it keeps "
    "its detail and the fewest rows move."
)


def fit_file(
    source: FileSource, data: TableOptions, moves: MoveOptions, options: FitOptions, saves: bool
) -> FileFit:
    by_name = {method.name: method for method in METHODS}
    check_choice("method", options.method, ["auto", *by_name])
    progress.stage("Fitting")
    arguments = source, data, moves, options
    method = by_name.get(options.method, CellsFit)  # of the two for "auto", it takes more options
    if unusable := ", ".join(method.unusable(data, moves, options)):
        others = [other.name for other in METHODS if not other.unusable(data, moves, options)]
        instead = f", or pass --method {' or '.join(others)}" if others else ""
        raise InputError(
            f"{method.title.capitalize()} cannot use {unusable}. Leave that out{instead}."
        )
    if options.method != "auto":
        if saves and not method.has_model:
            raise InputError(
                f"{method.title.capitalize()} leaves no model to save, since new rows need no "
                "repair. Run `tvrepair repair` without --save, and train on what it writes."
            )
        return _fitted(
            method(*arguments), _SWAP if method is SwapFit else f"Method: {method.name}."
        )
    cells, swap = CellsFit(*arguments), SwapFit(*arguments)
    if needing := ", ".join(SwapFit.unusable(data, moves, options)):
        return _fitted(cells, f"Method: cells, since a swap cannot use {needing}.")
    if cells.has_exact_cells(swap.fitting.sample):
        return _fitted(cells, _EXACT)
    return _fitted(swap, _SWAP)


def _fitted(fit: FileFit, words: str) -> FileFit:
    fit.printout.add(words, method=fit.name)
    fit.fit()
    return fit
