"""Choose between the two repairs: the swap, which keeps a table's detail, and cells."""

from collections.abc import Iterator
from dataclasses import fields

from tvrepair.cli.options import FitOptions, MoveOptions, TableOptions, listed
from tvrepair.discretize.fit import sample_for_cells, supported_exact_cells
from tvrepair.errors import InputError, check_choice
from tvrepair.estimators.repair import TVRepair
from tvrepair.estimators.swap import SwapRepair
from tvrepair.fitted.repair import checked_options
from tvrepair.table.batches import Source

# Besides the swap's own parameters, these options mean something to it.
_FOR_BOTH = {"label", "drop", "weight", "row_id", "method", "confidence", "seed", "fail_above"}

SWAP = "Method: swap, which keeps every record of the table."
EXACT = (
    "Method: cells, one for each distinct row. The table has enough rows for that, so it keeps "
    "its detail and the fewest rows move."
)


def cells_because(reason: str) -> str:
    return f"Method: cells, {reason}. To keep every record of the table, use --method swap."


def _only_for_cells(data: TableOptions, moves: MoveOptions, options: FitOptions) -> Iterator[str]:
    known = _FOR_BOTH | set(SwapRepair().get_params())
    for chosen in (data, moves, options):
        for field in fields(chosen):
            if field.name not in known and getattr(chosen, field.name) != field.default:
                yield "--" + field.name.replace("_", "-")
    if data.missing_group == "skip":
        yield "--missing-group skip"


def _has_exact_cells(repair: TVRepair, rows: Source) -> bool:
    options = checked_options(rows, **repair.get_params(deep=False))
    rows = rows.matched(options.roles, options.groups)
    sample = sample_for_cells(rows, options).merged()
    return supported_exact_cells(rows, sample, options) is not None


def why_cells(
    repair: TVRepair,
    rows: Source,
    data: TableOptions,
    moves: MoveOptions,
    options: FitOptions,
    saves: bool,
) -> str | None:
    """A sentence that says why this fit uses cells, or None if it swaps."""
    check_choice("method", options.method, ["auto", "swap", "cells"])
    needing = ", ".join(_only_for_cells(data, moves, options))
    if options.method == "cells":
        return "Method: cells."
    if options.method == "swap":
        if needing:
            raise InputError(
                f"A swap cannot use {needing}. Leave that out, or pass --method cells."
            )
        return None
    if needing:
        return f"Method: cells, since a swap cannot use {needing}."
    # A swap can take these too, but would not do all that they promise.
    if saves:
        return cells_because("so that the saved model can serve single rows and be certified")
    if options.row_id:
        return cells_because("so that with --id a row's outcome depends on no other row")
    if data.weight in listed(options.keep):
        return cells_because("since --keep holds the weight, which a swap moves with its record")
    return EXACT if _has_exact_cells(repair, rows) else None
