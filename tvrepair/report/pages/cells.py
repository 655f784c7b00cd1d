"""The page of a repair on cells, with its certificate, frontier and checks of a shift."""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from tvrepair.analysis.comparison import Comparison
from tvrepair.analysis.frontier import Frontier
from tvrepair.analysis.summary import summarize
from tvrepair.analysis.transfer_report import TransferCheck
from tvrepair.bounds import Certificate
from tvrepair.estimators.repair import TVRepair
from tvrepair.fitted.cells.repair import WRITTEN_SLACK, FittedRepair
from tvrepair.report.pages.base import Page, check_same, check_type
from tvrepair.report.pages.measured import changes
from tvrepair.report.profiles import are_large, by_size, profiles_of_plan, widest_gaps

_MOST_MOVES = 10


def describe(
    repair: TVRepair,
    certificate: Certificate | None = None,
    frontier: Frontier | None = None,
    transfer: object = (),
    comparison: Comparison | None = None,
) -> Page:
    """With checks of a shift and no other evidence, the page is about those checks."""
    fitted, checks = repair.fitted_, _titled(transfer)
    roles, parity, summary = fitted.roles, fitted.parity, summarize(fitted, _MOST_MOVES)
    _check_evidence(fitted, certificate, frontier, [check for _, check in checks])
    if checks and not (certificate or frontier or comparison):
        about = {"checks": checks, "fitted": fitted, "summary": summary}
        return "shift", {**about, **by_size(summary.groups)}

    is_large = are_large([group.rows for group in summary.groups])
    before, planned = (
        parity.gaps(fitted.tally.counts, kernels)
        for kernels in (fitted.unmoved, fitted.plan.kernels)
    )
    after = widest_gaps(fitted.written or planned, is_large)
    facts = {
        **changes(comparison, roles.sensitive),
        **by_size(summary.groups),
        "summary": summary,
        "fitted": fitted,
        "is_large": is_large,
        "before": widest_gaps(before, is_large),
        "after": after,
        "uncompared": [summary.groups[group].name for group in planned.uncompared(len(after))],
        "is_wide": after > summary.rho + WRITTEN_SLACK,
        "certificate": certificate,
        "certified": certificate and _bound_among(certificate, is_large),
        "frontier": frontier,
        "checks": checks,
    }
    if comparison is None:
        facts["profiles"] = profiles_of_plan(fitted)
    return "cells", facts


def _bound_among(certificate: Certificate, is_large: NDArray[np.bool_]) -> float:
    """The bounds of all pairs hold together, so those of some groups hold by themselves."""
    gaps = certificate.gaps
    unknown = [group for group, _ in certificate.lacking] + list(gaps.uncompared(len(is_large)))
    bounds = (gaps.tv + certificate.margins)[is_large[gaps.first] & is_large[gaps.second]]
    return min(float(bounds.max()), 1.0) if len(bounds) and not is_large[unknown].any() else 1.0


def _titled(transfer: object) -> list[tuple[str, object]]:
    if isinstance(transfer, Mapping):
        return [(str(title), check) for title, check in transfer.items() if check is not None]
    listed = transfer if isinstance(transfer, Iterable) else [transfer]
    checks = [check for check in listed if check is not None]
    return [(f"Check {n}" if checks[1:] else "", check) for n, check in enumerate(checks, 1)]


def _check_evidence(
    fitted: FittedRepair, certificate: Certificate | None, frontier: Frontier | None, checks: list
) -> None:
    groups, promise = fitted.compared, fitted.parity.promise
    check_type("certificate", certificate, Certificate, "repair.certify")
    check_type("frontier", frontier, Frontier, "repair.frontier")
    if certificate:
        found = len(certificate.rows), list(certificate.group_names or groups.names)
        check_same("certificate", found == (len(groups.names), groups.names))
        check_same("certificate", certificate.promise == promise)
    if frontier:
        titles = frontier.fits[0].compared.titles
        check_same("frontier", titles == groups.titles and frontier.promise == promise)
    for check in checks:
        check_type("transfer", check, TransferCheck, "repair.check_transfer")
        # A check compares the groups at the target's base rates, so its promise is then shorter.
        is_same = check.promise == promise or fitted.parity.label_shift is not None
        check_same("transfer", is_same and check.groups == groups.titles)
