"""The page of a repaired score."""

from tvrepair.analysis.comparison import Comparison
from tvrepair.estimators.scores import ScoreRepair
from tvrepair.report.pages.base import Page, examined
from tvrepair.report.pages.comparison import changes
from tvrepair.report.profiles import by_size


def describe(
    repair: ScoreRepair, comparison: Comparison | None = None, confidence: float = 0.95
) -> Page:
    summary, roles = repair.summary(confidence), repair.roles_
    lines = examined(
        f"The repair was fitted to {summary.rows:,}",
        roles.sensitive,
        [summary.score],
        favourable=f"A {summary.select} score",
        weight=roles.weight,
        weighted=summary.approximate or roles.weight is not None,
    )
    facts = changes(comparison, roles.sensitive) | by_size(summary.groups)
    return Page("scores", lines, facts | {"summary": summary})
