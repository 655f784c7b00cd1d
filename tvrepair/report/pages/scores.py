"""The page of a repaired score."""

from tvrepair.estimators.scores import ScoreRepair
from tvrepair.report.pages.base import Page, examined
from tvrepair.report.profiles import by_size


def describe(repair: ScoreRepair, confidence: float = 0.95) -> Page:
    summary, roles = repair.summary(confidence), repair.roles_
    lines = examined(
        f"{summary.rows:,}",
        roles.sensitive,
        [summary.score],
        favourable=f"A {summary.select} score",
        weight=roles.weight,
        weighted=summary.approximate or roles.weight is not None,
    )
    return Page("scores", lines, {"summary": summary, **by_size(summary.groups)})
