"""The page of a swap."""

from tvrepair.analysis.comparison import Comparison
from tvrepair.estimators.swap import SwapRepair
from tvrepair.report.pages.base import Page, examined
from tvrepair.report.pages.comparison import changes
from tvrepair.report.profiles import by_size


def describe(
    swap: SwapRepair, comparison: Comparison | None = None, confidence: float = 0.95
) -> Page:
    summary, roles, fitted = swap.summary(confidence), swap.roles_, swap.fitted_
    lines = examined(
        f"{sum(group.rows for group in summary.groups):,}",
        roles.sensitive,
        roles.features,
        label=fitted.label_column,
        favourable=comparison.outcome.favourable
        if comparison and comparison.outcome
        else swap.pos_label,
        weight=fitted.written_weight,
        weighted=fitted.written_weight is not None,
    )
    facts = {"summary": summary, "roles": roles} | by_size(summary.groups)
    return Page("swap", lines, facts | changes(comparison, roles.sensitive))
