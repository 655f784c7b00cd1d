"""Whether fairness survives a shift of the data, for any policy and any number of groups.

This implements Chen, Raab, Wang and Liu, *Fairness Transferability Subject to Bounded Distribution
Shift* (2022), with the corrections in docs/transfer.md, and adds the exact worst case.
"""

from tvrepair.transfer.bounds import (
    covariate_shift_bound,
    interval_bound,
    label_shift_bound,
    label_shift_slopes,
    tv_shift_bound,
)
from tvrepair.transfer.disparities import disparity, group_rates, largest_disparity
from tvrepair.transfer.general import lipschitz_bound, subadditive_bound
from tvrepair.transfer.geometric import geometric_bound, geometric_intervals
from tvrepair.transfer.repaired import RepairedShift
from tvrepair.transfer.replicator import replicator_bound, replicator_dynamics
from tvrepair.transfer.shifts import (
    covariate_shift_drift,
    label_shift_drift,
    measure_shift,
    sampling_noise,
)
from tvrepair.transfer.strategic import (
    strategic_bound,
    strategic_rates,
    strategic_ratio,
    strategic_response,
    strategic_variance,
)
from tvrepair.transfer.worst import WorstCase, rate_intervals, worst_case

__all__ = [
    "RepairedShift",
    "WorstCase",
    "covariate_shift_bound",
    "covariate_shift_drift",
    "disparity",
    "geometric_bound",
    "geometric_intervals",
    "group_rates",
    "interval_bound",
    "label_shift_bound",
    "label_shift_drift",
    "label_shift_slopes",
    "largest_disparity",
    "lipschitz_bound",
    "measure_shift",
    "rate_intervals",
    "replicator_bound",
    "replicator_dynamics",
    "sampling_noise",
    "strategic_bound",
    "strategic_rates",
    "strategic_ratio",
    "strategic_response",
    "strategic_variance",
    "subadditive_bound",
    "tv_shift_bound",
    "worst_case",
]
