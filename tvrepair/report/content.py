"""Gather the facts that the report's templates put into words."""

from __future__ import annotations

import base64
import io
import platform
import reprlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from importlib.metadata import version

from sklearn.utils.validation import check_is_fitted

import tvrepair
from tvrepair.analysis.audit import Audit
from tvrepair.analysis.comparison import Comparison
from tvrepair.analysis.frontier import Frontier
from tvrepair.analysis.summary import summarize
from tvrepair.analysis.transfer_report import TransferCheck
from tvrepair.bounds import Certificate
from tvrepair.errors import InputError, listing
from tvrepair.estimators.repair import TVRepair
from tvrepair.estimators.swap import SwapRepair
from tvrepair.fitted.cells.repair import WRITTEN_SLACK
from tvrepair.plot.figures import PALETTE
from tvrepair.report.profiles import (
    Profile,
    largest_flows,
    profiles_of_repair,
    profiles_of_tables,
    widest_gaps,
)
from tvrepair.table.rare import FEWEST_ROWS

Facts = dict[str, object]

MOST_MOVES = 10
MOST_STRIPS = 600  # a strip is one group in one plot; more would make the page slow to open
_PACKAGES = ("numpy", "scipy", "pandas", "scikit-learn", "lightgbm", "highspy", "cvxpy", "pot")
_BRIEF = reprlib.Repr()
_BRIEF.maxlist = _BRIEF.maxtuple = _BRIEF.maxdict = 200
_BRIEF.maxstring = _BRIEF.maxother = 400


def gather(
    subject: object,
    certificate: Certificate | None,
    frontier: Frontier | None,
    transfer: object,
    audit: Audit | None,
    comparison: Comparison | None,
    settings: Mapping[str, object] | None,
) -> tuple[str, Facts]:
    """The name of the template, and its variables. The arguments are those of `write_report`."""
    _check_kind("audit", audit, Audit, "tvrepair.audit")
    _check_kind("comparison", comparison, Comparison, "tvrepair.compare")
    _check_kind("settings", settings, Mapping, "a dict")
    if isinstance(subject, TVRepair | SwapRepair):
        check_is_fitted(subject)
        _check_comparison(subject, comparison)
    checks = _titled(transfer)
    if isinstance(subject, TVRepair):
        template, facts = "cells.html", _of_cells(subject, certificate, frontier, checks)
    elif isinstance(subject, SwapRepair):
        template, facts = "swap.html", {"summary": subject.summary(), "roles": subject.roles_}
    elif isinstance(subject, Audit) and audit is None:
        template, facts, audit = "audit.html", {}, subject
    elif isinstance(subject, Comparison) and comparison is None:
        template, facts, comparison = "comparison.html", {}, subject
    else:
        raise InputError(
            "A report describes a fitted TVRepair or SwapRepair, or one result of `audit` or "
            f"`compare`; got {type(subject).__name__}."
        )
    if not isinstance(subject, TVRepair):
        if certificate is not None or frontier is not None or checks:
            raise InputError(
                "`certificate`, `frontier` and `transfer` are evidence about a TVRepair, and this "
                f"report describes a {type(subject).__name__}. Leave them out."
            )
        facts |= _plots(profiles_of_tables(comparison) if comparison else [])
    return template, facts | {
        "comparison": comparison,
        "audit": audit,
        "settings": _settings(subject, settings or {}),
        "versions": {"tvrepair": tvrepair.__version__, "Python": platform.python_version()}
        | {name: version(name) for name in _PACKAGES},
        "fewest_rows": FEWEST_ROWS,
        "palette": PALETTE,
        "replace": replace,
    }


def _of_cells(
    repair: TVRepair,
    certificate: Certificate | None,
    frontier: Frontier | None,
    checks: list[tuple[str, object]],
) -> Facts:
    _check_result(repair, "certificate", certificate, Certificate, "repair.certify")
    _check_result(repair, "frontier", frontier, Frontier, "repair.frontier")
    for _, check in checks:
        _check_result(repair, "transfer", check, TransferCheck, "repair.check_transfer")
    fitted, plan = repair.fitted_, repair.plan_
    summary, profiles = summarize(fitted, MOST_MOVES), profiles_of_repair(fitted)
    before, after = (
        widest_gaps(fitted.parity.gaps(fitted.tally.counts, kernels), len(summary.groups))
        for kernels in (fitted.unmoved, plan.kernels)
    )
    return _plots(profiles) | {
        "summary": summary,
        "groups": [
            {"own": group, "before": before[g], "after": after[g]}
            | {"flows": largest_flows(profiles, g)}
            for g, group in enumerate(summary.groups)
        ],
        "roles": fitted.roles,
        "cells": fitted.cells,
        "parity": fitted.parity,
        "classes": [str(label) for label in fitted.classes],
        "weighted": (fitted.tally.rows != fitted.tally.cell_counts).any(),
        "written_is_wide": (summary.tv_written or 0) > plan.rho + WRITTEN_SLACK,
        "certificate": certificate,
        "frontier": frontier,
        "frontier_picture": frontier and _picture(frontier, plan.rho),
        "checks": checks,
    }


def _plots(profiles: list[Profile]) -> Facts:
    varying = [profile for profile in profiles if profile.views and len(profile.labels) > 1]
    strips = sum(len(view.before) for view in varying[0].views) if varying else 1
    return {"profiles": profiles, "plotted": varying[: max(MOST_STRIPS // strips, 1)]}


def _check_comparison(repair: TVRepair | SwapRepair, comparison: Comparison | None) -> None:
    sensitive = repair.roles_.sensitive
    if comparison and comparison.sensitive and set(comparison.sensitive) != set(sensitive):
        raise InputError(
            f"`comparison` is by {listing(comparison.sensitive)}, and this repair is by "
            f"{listing(sensitive)}. Pass groups=repair.groups_ to `compare`."
        )


def _titled(transfer: object) -> list[tuple[str, object]]:
    if isinstance(transfer, Mapping):
        return [(str(title), check) for title, check in transfer.items() if check is not None]
    checks = transfer if isinstance(transfer, Iterable) else [transfer]
    return [(f"Check {n}", check) for n, check in enumerate(checks, 1) if check is not None]


def _check_kind(option: str, value: object, kind: type, origin: str) -> None:
    if value is not None and not isinstance(value, kind):
        raise InputError(
            f"`{option}` must be a {kind.__name__}; got {type(value).__name__}. Use {origin}."
        )


def _check_result(repair: TVRepair, option: str, value: object, kind: type, origin: str) -> None:
    """Refuse evidence about other groups or another promise, which would pass for this repair's."""
    _check_kind(option, value, kind, origin)
    if not isinstance(value, Certificate | Frontier | TransferCheck):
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


def _settings(subject: object, more: Mapping[str, object]) -> list[tuple[str, str]]:
    parameters: dict[str, object] = {}
    if isinstance(subject, TVRepair | SwapRepair):
        parameters = {"sensitive": None, "rho": None} | subject.get_params(deep=False)
    return [
        (str(name), _text(value))
        for name, value in (*more.items(), *parameters.items())
        if value is not None
    ]


def _text(value: object) -> str:
    text = _BRIEF.repr(value) if isinstance(value, list | tuple | dict) else str(value)
    return " ".join(text.split())
