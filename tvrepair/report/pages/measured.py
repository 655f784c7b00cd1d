"""The pages of a measurement by itself, and the part that a comparison lends to other pages."""

from collections.abc import Sequence

from tvrepair.analysis.audit import Audit
from tvrepair.analysis.comparison import Comparison
from tvrepair.analysis.transfer_report import TransferCheck
from tvrepair.report.pages.base import Page, check_same
from tvrepair.report.profiles import largest_changes, profiles_of_tables
from tvrepair.table.adapter import Name


def describe_audit(found: Audit, comparison: Comparison | None = None) -> Page:
    return "audit", changes(comparison) | {"audit": found}


def describe_shift(check: TransferCheck) -> Page:
    return "shift", {"checks": [("", check)]}


def describe_comparison(found: Comparison) -> Page:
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
