"""Choose the method that repairs a file, and fit it."""

from tvrepair.cli.methods.base import FileFit
from tvrepair.cli.methods.cells import CellsFit
from tvrepair.cli.methods.labels import LabelsFit
from tvrepair.cli.methods.scores import ScoresFit
from tvrepair.cli.methods.swap import SwapFit
from tvrepair.cli.options import FitOptions, MoveOptions, TableOptions, listed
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
    if options.method != "auto":
        method = by_name[options.method]
        if unusable := ", ".join(method.unusable(data, moves, options)):
            others = [other.name for other in METHODS if not other.unusable(data, moves, options)]
            instead = f", or pass --method {' or '.join(others)}" if others else ""
            raise InputError(
                f"{method.title.capitalize()} cannot use {unusable}. Leave that out{instead}."
            )
        if saves and not method.has_model:
            raise InputError(
                f"{method.title.capitalize()} leaves no model to save, since new rows need no "
                "repair. Run `tvrepair repair` without --save, and train on what it writes."
            )
        return _fitted(
            method(*arguments), _SWAP if method is SwapFit else f"Method: {method.name}."
        )
    cells = CellsFit(*arguments)
    if reason := _why_cells(cells, saves):
        return _fitted(cells, reason)
    swap = _fitted(SwapFit(*arguments), _SWAP)
    bound = swap.repair.summary(options.confidence).bound
    if options.fail_above is not None and bound > options.fail_above:
        return _fitted(
            cells, _cells_because(f"since a swap's bound, {bound:.4f}, is past --fail-above")
        )
    return swap


def _fitted(fit: FileFit, words: str) -> FileFit:
    fit.printout.add(words, method=fit.name)
    fit.fit()
    return fit


def _cells_because(reason: str) -> str:
    return f"Method: cells, {reason}. To keep every record of the table, use --method swap."


def _why_cells(cells: CellsFit, saves: bool) -> str | None:
    """A sentence that says why this fit uses cells, or None if it swaps."""
    data, options = cells.data, cells.options
    if needing := ", ".join(SwapFit.unusable(data, cells.moves, options)):
        return f"Method: cells, since a swap cannot use {needing}."
    # A swap can take these too, but would not do all that they promise.
    if saves:
        return _cells_because("so that the saved model can serve single rows and be certified")
    if options.row_id:
        return _cells_because("so that with --id a row's outcome depends on no other row")
    if data.weight in listed(options.keep):
        return _cells_because("since --keep holds the weight, which a swap moves with its record")
    return _EXACT if cells.has_exact_cells() else None
