"""A repair on cells against the original table, from what the fit kept of it.

Exact cells are the table itself. A model of saved format 1 kept nothing, so less is known of it.
"""

from dataclasses import replace

import numpy as np

from tvrepair.discretize.rules import same
from tvrepair.discretize.sizing import sampling_error
from tvrepair.display import percent
from tvrepair.errors import listing, warn
from tvrepair.fitted.cells.original import Spread
from tvrepair.fitted.cells.repair import FittedRepair
from tvrepair.plot.bars import Lost
from tvrepair.repair.populations import Kernels, push
from tvrepair.table.adapter import Name
from tvrepair.table.values import Floats

COMMON_VALUE = 0.005  # the share of rows from which an erased value is worth a warning
SMALL_GROUP = 100  # rows, below which chance alone puts a gap of over 0.1 in most columns


def counts_through(fitted: FittedRepair, kernels: Kernels) -> Floats:
    """Array (groups, cells, labels), with one label if the promise needs none."""
    tally = fitted.tally
    counts = tally.counts if fitted.parity.needs_labels else tally.cell_counts[..., None]
    return push(counts, kernels)


def spreads(fitted: FittedRepair) -> dict[Name, Spread]:
    """Each column before the repair. One that the fit did not measure, such as a score, is shown
    as its cells have it."""
    cells, found = fitted.cells, dict(fitted.original.spreads) if fitted.original else {}
    if others := [name for name in cells.encoded if name not in found]:
        counts = counts_through(fitted, fitted.unmoved)
        rows = np.bincount(cells.homes, fitted.tally.rows.sum(axis=0))
        for name in others:
            found[name] = Spread.on_cells(cells.columns[name], cells.encoded[name], counts, rows)
    return found


def column_gap(fitted: FittedRepair, counts: Floats) -> float:
    """The largest TV on one column's bars, over all values of the given columns together. As in a
    comparison of tables, small groups are left out."""
    gaps = replace(fitted.parity, strata=None).gaps(counts)
    is_large = fitted.parity.pooled(fitted.tally.rows.sum(axis=1)) >= SMALL_GROUP
    compared = is_large[gaps.first] & is_large[gaps.second]
    return float(gaps.tv[compared].max()) if compared.any() else gaps.worst


def widest_column(fitted: FittedRepair, beyond: float) -> tuple[Name, float] | None:
    """The original column that sets the groups furthest apart, with its TV, if that is `beyond`."""
    if fitted.original is None:
        return None
    widest, sampled = None, fitted.original.sampled
    for name, spread in fitted.original.spreads.items():
        gap = column_gap(fitted, spread.counts)
        if name in fitted.roles.given or gap <= beyond:
            continue
        # In a sample, two groups that are alike differ by up to about three times the error.
        counts = fitted.parity.pooled(spread.counts.sum(axis=2))
        if sampled is None or gap > 3 * sampling_error(counts, fitted.parity.pooled(sampled)):
            widest, beyond = (name, gap), gap
    return widest


def lost_values(fitted: FittedRepair) -> dict[Name, Lost]:
    """The values that no representative has, by column."""
    lost = fitted.original.lost if fitted.original else {}
    return {name: values for name, values in lost.items() if values.count}


def made_constant(fitted: FittedRepair) -> list[Name]:
    """The columns that had several values, and come back with one."""
    is_written, lost = fitted.plan.repaired.any(axis=0), lost_values(fitted)
    written = fitted.outputs
    return [
        name
        for name, values in fitted.cells.encoded.items()
        if name in written
        and same(values[is_written], values[is_written][0]).all()
        and (name in lost or not same(values, values[0]).all())
    ]


def warn_if_emptied(fitted: FittedRepair) -> None:
    """The output should not lose a column's values, or all variety, without a word."""
    used = np.count_nonzero(fitted.plan.repaired.any(axis=0))
    if fitted.options.deterministic and used == 1 < len(fitted.cells):
        warn(
            "To meet `rho`, every row gets the same output. Add rows, pool small groups with "
            "`groups`, raise `rho`, or draw lots with deterministic=False."
        )
    elif emptied := fitted.emptied:
        warn(
            f"The cells keep no value of {listing(emptied)}, so every row gets a typical one. The "
            f"columns made constant are {listing(made_constant(fitted), len(fitted.columns))}. To "
            "keep more of them, use more cells or repair fewer `columns`."
        )


def warn_if_erased(fitted: FittedRepair) -> None:
    """Without a label the output is likely to be read by people, who would miss these values."""
    erased = {
        name: loss for name, loss in lost_values(fitted).items() if loss.largest >= COMMON_VALUE
    }
    if not erased:
        return
    examples = sorted(
        (value not in lost.commonest, -share, f"{value} in {name!r} ({percent(share)} of rows)")
        for name, lost in erased.items()
        for value, share in lost.examples
        if share >= COMMON_VALUE
    )
    such = f", such as {' and '.join(text for *_, text in examples[:2])}" if examples else ""
    warn(
        f"The {len(fitted.cells):,} cells erase values of {listing(erased, 6)}{such}. That suits a "
        "model's input, but not a table that people will read.",
        python="To keep every record, use SwapRepair.",
        shell="To keep every record, use --method swap (SwapRepair).",
    )
