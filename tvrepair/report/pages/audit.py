"""The page of an audit."""

from tvrepair.analysis.audit import Audit
from tvrepair.analysis.comparison import Comparison
from tvrepair.display import counted
from tvrepair.report.pages.base import Page, examined
from tvrepair.report.pages.comparison import changes


def describe(found: Audit, comparison: Comparison | None = None) -> Page:
    rows = counted(sum(group.rows for group in found.groups), "row")
    lines = examined(rows, [], dict(found.columns), favourable=found.favourable)
    return Page("audit", lines, changes(comparison) | {"audit": found})
