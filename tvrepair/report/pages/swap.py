"""The page of a swap."""

from __future__ import annotations

from tvrepair.analysis.audit import Audit
from tvrepair.analysis.comparison import Comparison
from tvrepair.display import counted
from tvrepair.estimators.swap import SwapRepair
from tvrepair.report.pages.base import Page, check_same_groups, examined
from tvrepair.report.pages.comparison import changes
from tvrepair.report.profiles import are_large


def describe(
    swap: SwapRepair, comparison: Comparison | None = None, audit: Audit | None = None
) -> Page:
    summary, roles, fitted = swap.summary(), swap.roles_, swap.fitted_
    check_same_groups(comparison.sensitive if comparison else [], roles.sensitive)
    rows = [group.rows for group in summary.groups]
    large = [group for group, fits in zip(summary.groups, are_large(rows), strict=True) if fits]
    lines = examined(
        counted(sum(rows), "row"),
        roles.sensitive,
        roles.features,
        label=fitted.label_column,
        favourable=swap.pos_label,
        weight=fitted.written_weight,
        weighted=fitted.written_weight is not None,
    )
    facts = {
        "summary": summary,
        "roles": roles,
        "large": [group.name for group in large],
        "small": [group.name for group in summary.groups if group not in large],
        "bound": max(group.bound or summary.rho for group in large),
    }
    return Page("swap", lines, facts | changes(comparison))
