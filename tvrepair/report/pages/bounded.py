"""The pages of a swap and of a repaired score, whose summaries carry their own bounds."""

from tvrepair.analysis.comparison import Comparison
from tvrepair.estimators.scores import ScoreRepair
from tvrepair.estimators.swap import SwapRepair
from tvrepair.report.pages.base import Page
from tvrepair.report.pages.measured import changes
from tvrepair.report.profiles import by_size


def describe(
    repair: SwapRepair | ScoreRepair, comparison: Comparison | None = None, confidence: float = 0.95
) -> Page:
    summary, roles = repair.summary(confidence), repair.roles_
    facts = changes(comparison, roles.sensitive) | by_size(summary.groups)
    return repair.kind, facts | {"summary": summary, "roles": roles, "fitted": repair.fitted_}
