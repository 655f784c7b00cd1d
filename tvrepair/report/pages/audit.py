"""The page of an audit."""

from tvrepair.analysis.audit import Audit
from tvrepair.analysis.comparison import Comparison
from tvrepair.report.pages.base import Page, examined
from tvrepair.report.pages.comparison import changes


def describe(found: Audit, comparison: Comparison | None = None) -> Page:
    rows = f"{sum(group.rows for group in found.groups):,}"
    lines = examined(
        f"{rows}; the group is unknown in {found.unknown:,}" if found.unknown else rows,
        found.sensitive,
        dict(found.columns),
        label=found.label,
        favourable=found.favourable,
        weight=found.weight,
        weighted=found.weighted,
    )
    lines |= {"Decisions or scores": found.predictions, "Periods by": found.by}
    return Page("audit", lines, changes(comparison) | {"audit": found})
