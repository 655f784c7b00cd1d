"""Theorem 6.6 against base rates that follow replicator dynamics."""

import numpy as np
from scipy.special import ndtr

from tvrepair import transfer
from tvrepair.report.experiments.grids import crossed, grid_experiment, grid_table
from tvrepair.report.experiments.result import Experiment

# By label, then decision: acceptance is worth 2, and being qualified costs 0.7.
UTILITIES = ((1.0, 3.0), (0.3, 2.3))


def replicator_experiment(
    base_rates: tuple[float, float] = (0.3, 0.6), steps: int = 1
) -> Experiment:
    """Scores are normal with unit variance, about -1 for the label 0 and 1 for the label 1."""
    thresholds = np.linspace(-3, 3, 100)
    both = np.column_stack([thresholds, thresholds])
    tpr, fpr = ndtr(1 - both), ndtr(-1 - both)
    path = transfer.replicator_dynamics(tpr, fpr, base_rates, UTILITIES, steps)
    start, end = path[0], path[-1]

    def rates(base: np.ndarray) -> np.ndarray:
        return fpr + base.clip(0, 1) * (tpr - fpr)

    table = grid_table(
        "Demographic parity, label-shift budget",
        f"base rates {base_rates[0]:g} and {base_rates[1]:g}",
        thresholds,
        before=rates(start),
        after=rates(end),
        intervals=[rates(start + sign * np.abs(end - start)) for sign in (-1, 1)],
        paper=transfer.replicator_bound(crossed(tpr), crossed(fpr), base_rates, UTILITIES, steps),
    )
    title = f"Replicator dynamics, {steps} step{'s' * (steps != 1)} (Theorem 6.6)"
    return grid_experiment("replicator", title, ["first group", "second group"], [table])
