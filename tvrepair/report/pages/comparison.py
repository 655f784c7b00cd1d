"""The page of a comparison, and the part that it lends to a repair's page."""

from tvrepair.analysis.comparison import Comparison
from tvrepair.report.pages.base import Page, examined
from tvrepair.report.profiles import largest_changes, profiles_of_tables


def describe(found: Comparison) -> Page:
    lines = examined(f"{found.rows:,}", found.sensitive, found.columns, weighted=found.weighted)
    return Page("comparison", lines, changes(found))


def changes(comparison: Comparison | None) -> dict[str, object]:
    """The variables of `changes.html`."""
    return {
        "comparison": comparison,
        "profiles": profiles_of_tables(comparison) if comparison else [],
        "largest_changes": largest_changes(comparison) if comparison else [],
    }
