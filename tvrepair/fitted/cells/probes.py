"""What a fit keeps so that `certify` can recognize its rows."""

import numpy as np

from tvrepair.blocks import map_blocks
from tvrepair.bounds.overlap import Probes, plainly_repeated
from tvrepair.discretize.cells import Cells
from tvrepair.hashes import Hashes, rounded_hashes
from tvrepair.seeds import generator
from tvrepair.table.adapter import Table
from tvrepair.table.sample import Sample
from tvrepair.table.values import Floats, Rows

_MOST_ROWS = 100_000


def compared_columns(cells: Cells, table: Table, rows: Rows) -> list[Floats]:
    """The encoded features by which rows count as equal. Identifiers can be given anew."""
    data, skipped = cells.encode(table, rows), {*cells.hidden, *cells.derived}
    return [data[name] for name in cells.columns if name not in skipped]


def table_hashes(cells: Cells, table: Table) -> Hashes:
    """A number for each row, the same for equal rows."""

    def work(block: slice) -> Hashes:
        return rounded_hashes(compared_columns(cells, table, block), block.stop - block.start)

    return np.concatenate(map_blocks(work, table.n_rows))


def probes_of(sample: Sample, cells: Cells) -> Probes:
    """From a sample as it was drawn, with its equal rows not yet merged."""
    count = min(len(sample), _MOST_ROWS)
    rows = np.sort(generator("probed", 0).choice(len(sample), count, replace=False))
    columns, groups = compared_columns(cells, sample.data.table, rows), sample.group_codes[rows]
    hashes = rounded_hashes(columns, count)
    if plainly_repeated(columns, groups):  # a person's copies must not pass for chance meetings
        hashes, first = np.unique(hashes, return_index=True)
        groups = groups[first]
    return Probes.of(hashes, groups, len(sample.groups.names), int(sample.table_rows))
