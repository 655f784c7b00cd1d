"""Proposition 6.5 against people who respond strategically to a threshold."""

import numpy as np

from tvrepair import transfer
from tvrepair.errors import InputError
from tvrepair.report.experiments.grids import crossed, grid_experiment, grid_table
from tvrepair.report.experiments.result import Experiment

_CELLS = 100


def strategic_experiment(reach: tuple[float, float] = (0.2, 0.05)) -> Experiment:
    """Two groups with uniform scores, which they can raise by `reach`, at each threshold."""
    if not all(0 <= each <= 0.49 for each in reach):
        raise InputError(f"Each reach must be from 0 to 0.49; got {reach}.")
    edges = np.arange(_CELLS) / _CELLS
    thresholds = edges[np.minimum(edges, 1 - edges) >= max(reach) - 1e-12]
    both = np.column_stack([thresholds, thresholds])
    variance = transfer.strategic_variance(0.5, reach)
    table = grid_table(
        "Demographic parity, variance budget",
        f"reach {reach[0]:g} and {reach[1]:g}",
        thresholds,
        before=1 - both,
        after=transfer.strategic_rates(both, reach),
        intervals=transfer.rate_intervals(
            np.ones((2, _CELLS)), edges >= both[..., None], variance, "variance"
        ),
        paper=transfer.strategic_bound(crossed(both), reach),
    )
    title = "Strategic response (Proposition 6.5)"
    return grid_experiment("strategic", title, ["first group", "second group"], [table])
