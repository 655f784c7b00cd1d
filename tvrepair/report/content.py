"""Gather the facts that the report's template puts into words."""

from __future__ import annotations

import base64
import io
import platform
import reprlib
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from typing import Any

from sklearn.utils.validation import check_is_fitted

import tvrepair
from tvrepair.analysis.audit import Audit
from tvrepair.analysis.figures import PALETTE
from tvrepair.analysis.frontier import Frontier
from tvrepair.analysis.summary import summarize
from tvrepair.analysis.transfer_report import TransferCheck
from tvrepair.bounds import Certificate
from tvrepair.errors import InputError
from tvrepair.estimators.repair import TVRepair
from tvrepair.fitted.repair import WRITTEN_SLACK
from tvrepair.report.profiles import largest_flows, profile_columns, widest_gaps

MOST_MOVES = 10
MOST_STRIPS = 600  # a strip is one group in one plot; more would make the page slow to open
_PACKAGES = ("numpy", "scipy", "pandas", "scikit-learn", "highspy", "cvxpy", "pot")
_BRIEF = reprlib.Repr()
_BRIEF.maxlist = _BRIEF.maxtuple = _BRIEF.maxdict = 200
_BRIEF.maxstring = _BRIEF.maxother = 400


def gather(
    repair: TVRepair,
    certificate: Certificate | None,
    frontier: Frontier | None,
    transfer: Any,
    audit: Audit | None,
    settings: Mapping[str, Any] | None,
) -> dict[str, Any]:
    """The template's variables. The arguments are those of `write_report`."""
    if not isinstance(repair, TVRepair):
        raise InputError(f"A report describes a fitted TVRepair; got {type(repair).__name__}.")
    check_is_fitted(repair)
    checks = _titled(transfer)
    _check_result(repair, "certificate", certificate, Certificate, "repair.certify")
    _check_result(repair, "frontier", frontier, Frontier, "repair.frontier")
    for _, check in checks:
        _check_result(repair, "transfer", check, TransferCheck, "repair.check_transfer")
    _check_kind("audit", audit, Audit, "tvrepair.audit")
    _check_kind("settings", settings, Mapping, "a dict")

    fitted, plan, counts = repair.fitted_, repair.plan_, repair.histogram_.counts
    summary, profiles = summarize(fitted, MOST_MOVES), profile_columns(fitted)
    size = len(summary.groups)
    before, after = (
        widest_gaps(repair.parity_.gaps(counts, kernels), size)
        for kernels in (fitted.unmoved, plan.kernels)
    )
    varying = [profile for profile in profiles if len(profile.labels) > 1]
    strips = size * len(varying[0].views) if varying else 1
    classes = (repair.labels_ and repair.labels_.classes) or []
    return {
        "summary": summary,
        "groups": [
            {"own": group, "before": before[g], "after": after[g]}
            | {"flows": largest_flows(profiles, g)}
            for g, group in enumerate(summary.groups)
        ],
        "profiles": profiles,
        "plotted": varying[: max(MOST_STRIPS // strips, 1)],
        "roles": repair.roles_,
        "cells": repair.cells_,
        "parity": repair.parity_,
        "classes": [str(label) for label in classes],
        "weighted": (fitted.tally.rows != repair.histogram_.cell_counts).any(),
        "written_is_wide": (summary.tv_written or 0) > plan.rho + WRITTEN_SLACK,
        "certificate": certificate,
        "frontier": frontier,
        "frontier_picture": frontier and _picture(frontier, plan.rho),
        "checks": checks,
        "audit": audit,
        "settings": _settings(repair, settings or {}),
        "versions": {"tvrepair": tvrepair.__version__, "Python": platform.python_version()}
        | {name: version(name) for name in _PACKAGES},
        "palette": PALETTE,
    }


def _titled(transfer: Any) -> list[tuple[str, Any]]:
    if isinstance(transfer, Mapping):
        return [(str(title), check) for title, check in transfer.items() if check is not None]
    checks = transfer if isinstance(transfer, Iterable) else [transfer]
    return [(f"Check {n}", check) for n, check in enumerate(checks, 1) if check is not None]


def _check_kind(option: str, value: Any, kind: type, origin: str) -> None:
    if value is not None and not isinstance(value, kind):
        raise InputError(
            f"`{option}` must be a {kind.__name__}; got {type(value).__name__}. Use {origin}."
        )


def _check_result(repair: TVRepair, option: str, value: Any, kind: type, origin: str) -> None:
    """Refuse evidence about other groups or another promise, which would pass for this repair's."""
    _check_kind(option, value, kind, origin)
    if value is None:
        return
    if isinstance(value, Certificate):
        groups = repair.fitted_.compared.names
        fits = len(value.rows) == len(groups) and list(value.group_names or groups) == groups
    else:
        titles = value.fits[0].compared.titles if isinstance(value, Frontier) else value.groups
        fits = titles == repair.fitted_.compared.titles
    # A transfer check compares the groups at the target's base rates, so its promise is shorter.
    shorter = isinstance(value, TransferCheck) and repair.parity_.label_shift is not None
    if not fits or not (shorter or value.promise == repair.parity_.promise):
        raise InputError(
            f"`{option}` is about other groups or another constraint than this repair. Pass the "
            f"result of its own {origin}."
        )


def _picture(frontier: Frontier, rho: float) -> str:
    """The frontier's figure, as the address of an image that holds its own content."""
    drawn = io.BytesIO()
    blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    frontier.plot(rho).savefig(drawn, format="svg", metadata=blank)
    return "data:image/svg+xml;base64," + base64.b64encode(drawn.getvalue()).decode()


def _settings(repair: TVRepair, more: Mapping[str, Any]) -> list[tuple[str, str]]:
    own = {"sensitive": None, "rho": None} | repair.get_params(deep=False)
    return [
        (str(name), _text(value))
        for name, value in (*more.items(), *own.items())
        if value is not None
    ]


def _text(value: Any) -> str:
    text = _BRIEF.repr(value) if isinstance(value, list | tuple | dict) else str(value)
    return " ".join(text.split())
