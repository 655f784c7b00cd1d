"""A repair on cells against the original table, from what the fit kept of it.

Exact cells are the table itself. A model of saved format 1 kept nothing, so less is known of it.
"""

from __future__ import annotations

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
_TINY = np.finfo(float).tiny


def is_known(fitted: FittedRepair) -> bool:
    return fitted.original is not None or fitted.cells.kind == "exact"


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
    """The largest TV on one column's bars, over all values of the given columns together."""
    return replace(fitted.parity, strata=None).gaps(counts).worst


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
    kept = fitted.original.kept if fitted.original else {}
    return {name: column.lost for name, column in kept.items() if column.lost.count}


def made_constant(fitted: FittedRepair) -> list[Name]:
    """The columns that had several values, and come back with one."""
    is_written, lost = fitted.plan.repaired.any(axis=0), lost_values(fitted)
    return [
        name
        for name, values in fitted.cells.encoded.items()
        if same(values[is_written], values[is_written][0]).all()
        and (name in lost or not same(values, values[0]).all())
    ]


def unchanged(fitted: FittedRepair) -> tuple[float, dict[Name, float]]:
    """The expected share of rows that come back as they were, and that of each column's values.

    The counts do not say which of a cell's rows already have the value of the cell that they move
    to, so that part is estimated from how common the value is.
    """
    cells, original, pooled = fitted.cells, fitted.original, fitted.parity.pooled
    counted = pooled(counts_through(fitted, fitted.unmoved)).sum(axis=2)
    groups, sources, targets, moving = fitted.flows()
    chances = moving / counted[groups, sources].clip(_TINY)
    mass = pooled(original.mass) if original else counted

    def share(equal: Floats, altered: Floats, restored: Floats | float = 0) -> float:
        """`equal` rows have their cell's values. Each move alters those or not, and if it does,
        it happens to give a share of the other rows their own value."""
        losing = equal[groups, sources]
        gaining = (mass[groups, sources] - losing) * restored
        total = equal.sum() + (chances * altered) @ (gaining - losing)
        return float(np.clip(total / mass.sum(), 0, 1))

    columns = dict.fromkeys(fitted.roles.features, 0.0)
    for name in columns.keys() & cells.encoded.keys():
        altered = ~same(cells.encoded[name][sources], cells.encoded[name][targets])
        if original is None:
            columns[name] = share(mass, altered)
        else:
            kept = original.kept[name]
            restored = kept.common[targets] / (1 - kept.common[sources]).clip(_TINY)
            columns[name] = share(pooled(kept.same), altered, restored.clip(0, 1))
    whole = pooled(original.whole) if original else mass * (1 - fitted.rewritten)
    return share(whole, np.ones(len(sources))), columns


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
