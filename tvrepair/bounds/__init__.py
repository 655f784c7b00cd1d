"""Disparate impact and utility: measured for one model, bounded for all, certified for new rows."""

from tvrepair.bounds.certificate import Certificate, certify
from tvrepair.bounds.impact import (
    adversary_accuracy,
    adversary_bound,
    cell_rates,
    disparate_impact,
    disparate_impact_bound,
    four_fifths_bound,
    four_fifths_ratio,
    row_rates,
    worst_policy,
)
from tvrepair.bounds.privacy import (
    PrivacyCurve,
    certify_private,
    epsilon_for_rho,
    privacy_curve,
    private_impact_bound,
    private_utility_bound,
)
from tvrepair.bounds.swap import swap_margins
from tvrepair.bounds.utility import (
    row_utility_degradation,
    utility_bound,
    utility_degradation,
    worst_loss,
)

__all__ = [
    "Certificate",
    "PrivacyCurve",
    "adversary_accuracy",
    "adversary_bound",
    "cell_rates",
    "certify",
    "certify_private",
    "disparate_impact",
    "disparate_impact_bound",
    "epsilon_for_rho",
    "four_fifths_bound",
    "four_fifths_ratio",
    "privacy_curve",
    "private_impact_bound",
    "private_utility_bound",
    "row_rates",
    "row_utility_degradation",
    "swap_margins",
    "utility_bound",
    "utility_degradation",
    "worst_loss",
    "worst_policy",
]
