"""The page of a swap."""

from tvrepair.analysis.comparison import Comparison
from tvrepair.estimators.swap import SwapRepair
from tvrepair.report.pages.base import Page
from tvrepair.report.pages.comparison import changes
from tvrepair.report.profiles import by_size


def describe(
    swap: SwapRepair, comparison: Comparison | None = None, confidence: float = 0.95
) -> Page:
    summary, roles = swap.summary(confidence), swap.roles_
    facts = changes(comparison, roles.sensitive) | by_size(summary.groups)
    return "swap", facts | {"summary": summary, "roles": roles, "fitted": swap.fitted_}
