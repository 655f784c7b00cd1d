"""The page of a comparison, and the part that it lends to a repair's page."""

from collections.abc import Sequence

from tvrepair.analysis.comparison import Comparison
from tvrepair.report.pages.base import Page, check_same
from tvrepair.report.profiles import largest_changes, profiles_of_tables
from tvrepair.table.adapter import Name


def describe(found: Comparison) -> Page:
    return "comparison", changes(found)


def changes(comparison: Comparison | None, sensitive: Sequence[Name] = ()) -> dict[str, object]:
    """The variables of `changes.html`, on a page about the groups of these columns."""
    if sensitive and comparison and comparison.sensitive:
        check_same("comparison", set(comparison.sensitive) == set(sensitive))
    return {
        "comparison": comparison,
        "profiles": profiles_of_tables(comparison) if comparison else [],
        "largest_changes": largest_changes(comparison) if comparison else [],
    }
