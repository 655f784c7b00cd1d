"""The page of a repaired score."""

from tvrepair.analysis.comparison import Comparison
from tvrepair.estimators.scores import ScoreRepair
from tvrepair.report.pages.base import Page
from tvrepair.report.pages.comparison import changes
from tvrepair.report.profiles import by_size


def describe(
    repair: ScoreRepair, comparison: Comparison | None = None, confidence: float = 0.95
) -> Page:
    summary, roles = repair.summary(confidence), repair.roles_
    facts = changes(comparison, roles.sensitive) | by_size(summary.groups)
    return "scores", facts | {"summary": summary, "roles": roles}
