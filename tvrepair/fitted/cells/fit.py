"""Learn a table's cells, and count it on them."""

from tvrepair.discretize.fit import fit_cells, sample_for_cells
from tvrepair.fitted.cells.options import RepairOptions
from tvrepair.fitted.cells.original import measure_original
from tvrepair.fitted.cells.probes import probes_of
from tvrepair.fitted.cells.repair import FittedRepair
from tvrepair.repair.parity import Parity
from tvrepair.seeds import generator
from tvrepair.table.batches import Source
from tvrepair.table.kinds import warn_of_identifiers


def count_on_cells(source: Source, options: RepairOptions, seed: int | None) -> FittedRepair:
    """Learn the cells of a matched source, and count it on them. `solved` adds the plan."""
    drawn = sample_for_cells(source, options)
    warn_of_identifiers(drawn.columns.values())
    sample = drawn.merged()
    cells, tally = fit_cells(source, sample, options)
    options = options.on_cells(cells.kind, len(cells))
    key = int(generator("key", seed).integers(1 << 63))
    original, rewritten = None, 1.0 if cells.hidden else 0.0
    if cells.kind != "exact":
        parity = Parity(options.constraint, label_shift=options.label_shift)
        original, rewritten = measure_original(sample, cells, by_label=parity.needs_labels)
    # In a table of frequencies every row is different, and yet the next table has them all.
    is_summed = not options.survey_weights and source.sides["sample_weight"] is not None
    probes = None if is_summed else probes_of(drawn, cells)
    return FittedRepair(
        options.roles,
        sample.groups,
        cells,
        sample.labels,
        options,
        tally,
        rewritten,
        key,
        probes=probes,
        original=original,
    )
