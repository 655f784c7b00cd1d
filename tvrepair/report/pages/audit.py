"""The page of an audit."""

from tvrepair.analysis.audit import Audit
from tvrepair.analysis.comparison import Comparison
from tvrepair.report.pages.base import Page
from tvrepair.report.pages.comparison import changes


def describe(found: Audit, comparison: Comparison | None = None) -> Page:
    return "audit", changes(comparison) | {"audit": found}
